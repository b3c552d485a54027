/* How a journal's files are laid out, for the code that writes them and the code that reads them.
 */
#ifndef SHARED_JOURNAL_BLOCK_H
#define SHARED_JOURNAL_BLOCK_H

#include <endian.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "journal.h"

enum {
    BLOCK_FORMAT = 1,
    BLOCK_BOUNDARY = 1 << 0,
    /* A message begins with a bit for each part that differs from the last one's, and this. */
    NEW_TAG = 1 << MESSAGE_PARTS,
    SEGMENT_NAME_SIZE = 64,
};

/* Little-endian on disk. */
struct block_header {
    uint64_t checksum; /* of all that follows it in the block */
    uint64_t first;
    uint32_t size; /* of the messages */
    uint32_t count;
    uint32_t format, flags;
};

/* From either order of bytes to the other. */
static inline struct block_header block_turned(struct block_header header) {
    return (struct block_header){htole64(header.checksum), htole64(header.first),
                                 htole32(header.size),     htole32(header.count),
                                 htole32(header.format),   htole32(header.flags)};
}

static inline uint64_t block_checksum(const char *block, size_t size) {
    return XXH3_64bits(block + sizeof(uint64_t),
                       sizeof(struct block_header) - sizeof(uint64_t) + size);
}

static inline weir_text *message_part(const struct message *message, size_t index) {
    const weir_text *parts[MESSAGE_PARTS] = {&message->body,     &message->topic,
                                             &message->key,      &message->headers,
                                             &message->preamble, &message->record};
    return (weir_text *)parts[index];
}

const char *segment_name(const struct journal *journal, uint64_t first,
                         char name[SEGMENT_NAME_SIZE]);
/* Halts the run with "cannot ACTION FILE: errno", and gives false. */
bool journal_failed(const struct journal *journal, const char *action, const char *file);

/* The block at an offset, for the caller to free. NULL with errno 0 if none is there whole. */
char *block_read(int file, uint64_t offset, uint64_t first, struct block_header *header);

#endif

/* Reading a journal. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bytes.h"
#include "journal_block.h"

char *block_read(int file, uint64_t offset, uint64_t first, struct block_header *header) {
    struct stat status;
    errno = 0;
    if (pread(file, header, sizeof *header, (off_t)offset) != sizeof *header ||
        fstat(file, &status) != 0)
        return NULL;
    *header = block_turned(*header);
    size_t size = sizeof *header + header->size;
    if (header->first != first || !header->count || offset + size > (uint64_t)status.st_size)
        return NULL;
    char *block = reallocate(NULL, size);
    errno = 0;
    if (pread(file, block, size, (off_t)offset) == (ssize_t)size &&
        block_checksum(block, header->size) == header->checksum) {
        if (header->format == BLOCK_FORMAT)
            return block;
        errno = ENOTSUP;
    }
    free(block);
    return NULL;
}

static bool cursor_failed(const struct cursor *cursor) {
    char name[SEGMENT_NAME_SIZE];
    return journal_failed(cursor->journal, "read",
                          segment_name(cursor->journal, cursor->segment.first, name));
}

static struct segment segment_of(struct journal *journal, uint64_t number) {
    pthread_mutex_lock(&journal->lock);
    size_t index = 0;
    while (index + 1 < journal->segment_count && journal->segments[index + 1].first <= number)
        index++;
    struct segment segment = journal->segments[index];
    pthread_mutex_unlock(&journal->lock);
    return segment;
}

static bool enter(struct cursor *cursor, struct segment segment) {
    char name[SEGMENT_NAME_SIZE];
    if (cursor->file >= 0)
        close(cursor->file);
    cursor->segment = segment;
    cursor->place = segment.start;
    cursor->file = openat(cursor->journal->folder,
                          segment_name(cursor->journal, segment.first, name), O_RDONLY | O_CLOEXEC);
    return cursor->file >= 0 || cursor_failed(cursor);
}

static bool next_block(struct cursor *cursor) {
    struct segment segment = segment_of(cursor->journal, cursor->next);
    if (segment.first != cursor->segment.first && !enter(cursor, segment))
        return false;
    struct block_header header;
    char *block = block_read(cursor->file, cursor->place - segment.start, cursor->next, &header);
    if (!block)
        return cursor_failed(cursor);
    bytes_add(&cursor->blocks, (weir_text){(const char *)&block, sizeof block});
    cursor->place += sizeof header + header.size;
    cursor->rest = (weir_text){block + sizeof header, header.size};
    cursor->left = header.count;
    cursor->flags = header.flags;
    cursor->message = (struct message){0};
    return true;
}

const struct message *cursor_next(struct cursor *cursor) {
    if (!cursor->left && !next_block(cursor))
        return NULL;
    struct message *message = &cursor->message;
    uint64_t changes = bytes_take_number(&cursor->rest);
    message->origin ^= bytes_take_number(&cursor->rest);
    if (changes & NEW_TAG)
        message->tag = bytes_take_number(&cursor->rest);
    for (size_t i = 0; i < MESSAGE_PARTS; i++)
        if (changes >> i & 1)
            *message_part(message, i) = bytes_take_sized(&cursor->rest);
    cursor->next++;
    cursor->boundary = !--cursor->left && cursor->flags & BLOCK_BOUNDARY;
    return message;
}

static size_t block_count(const struct cursor *cursor) {
    return cursor->blocks.size / sizeof(char *);
}

/* The last block may have more to give. */
size_t cursor_mark(const struct cursor *cursor) {
    return block_count(cursor) ? block_count(cursor) - 1 : 0;
}

void cursor_release_to(struct cursor *cursor, size_t mark) {
    char **blocks = (char **)cursor->blocks.data;
    if (!mark)
        return;
    for (size_t i = 0; i < mark; i++)
        free(blocks[i]);
    memmove(blocks, blocks + mark, cursor->blocks.size -= mark * sizeof *blocks);
}

void cursor_release(struct cursor *cursor) {
    cursor_release_to(cursor, cursor_mark(cursor));
}

void cursor_close(struct cursor *cursor) {
    if (cursor->journal && cursor->file >= 0)
        close(cursor->file);
    cursor_release_to(cursor, block_count(cursor));
    bytes_free(&cursor->blocks);
    *cursor = (struct cursor){0};
}

bool cursor_seek(struct cursor *cursor, struct journal *journal, uint64_t number) {
    if (cursor->journal && cursor->next == number)
        return true;
    cursor_close(cursor);
    struct segment segment = segment_of(journal, number);
    *cursor = (struct cursor){journal, segment.first, .file = -1};
    bool sound = enter(cursor, segment);
    while (sound && cursor->next < number) {
        sound = cursor_next(cursor);
        cursor_release(cursor);
    }
    return sound;
}

uint64_t journal_size(struct journal *journal) {
    pthread_mutex_lock(&journal->lock);
    uint64_t size = journal->size;
    pthread_mutex_unlock(&journal->lock);
    return size;
}

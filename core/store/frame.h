/* Frames, of which stored files are made: a body's size, its checksum, and the body. */
#ifndef STORE_FRAME_H
#define STORE_FRAME_H

#include "base/buffer.h"
#include "base/text.h"
#include "base/word.h"

enum {
    FRAME_HEADER = 16
};

/* Leaves room for a header, and returns where the body starts. */
static inline size_t frame_begin(weir_buffer *out) {
    buffer_room(out, FRAME_HEADER);
    return out->size += FRAME_HEADER;
}

static inline void frame_fill_header(weir_buffer *out, size_t start, uint64_t first,
                                     uint64_t second) {
    uint64_t header[] = {htole64(first), htole64(second)};
    memcpy(out->data + start - FRAME_HEADER, header, FRAME_HEADER);
}

static inline void frame_end(weir_buffer *out, size_t start) {
    weir_text body = {out->data + start, out->size - start};
    frame_fill_header(out, start, body.size, text_hash(body));
}

static inline uint64_t frame_size(const char *header) {
    return word_at(header);
}

static inline bool frame_is_sound(const char *header, weir_text body) {
    return text_hash(body) == word_at(header + 8);
}

#endif

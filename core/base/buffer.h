/* Bytes that grow at their end. Empty when zeroed; free `data`. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <weir/api.h>

#include "base/memory.h"

void buffer_grow(weir_buffer *buffer, size_t size);

/* Where `size` more bytes fit. They count once buffer_wrote() says so. */
static inline char *buffer_room(weir_buffer *buffer, size_t size) {
    if (buffer->capacity - buffer->size <= size)
        buffer_grow(buffer, size);
    return buffer->data + buffer->size;
}

static inline void buffer_wrote(weir_buffer *buffer, const char *end) {
    buffer->size = (size_t)(end - buffer->data);
}

/* memcpy() that returns the end, and needs no call for the short runs that records are made of. */
static inline char *put_bytes(char *out, const char *bytes, size_t size) {
    if (size > 16) {
        memcpy(out, bytes, size);
    } else if (size >= 8) {
        memcpy(out, bytes, 8);
        memcpy(out + size - 8, bytes + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, bytes, 4);
        memcpy(out + size - 4, bytes + size - 4, 4);
    } else if (size) {
        out[0] = bytes[0];
        out[size / 2] = bytes[size / 2];
        out[size - 1] = bytes[size - 1];
    }
    return out + size;
}

static inline void buffer_add(weir_buffer *buffer, weir_text bytes) {
    buffer_wrote(buffer, put_bytes(buffer_room(buffer, bytes.size), bytes.data, bytes.size));
}

static inline void buffer_add_byte(weir_buffer *buffer, char byte) {
    *buffer_room(buffer, 1) = byte;
    buffer->size++;
}

static inline weir_text buffer_text(const weir_buffer *buffer) {
    return (weir_text){buffer->data ? buffer->data : "", buffer->size};
}

/* The bytes with a NUL behind them, which does not count. */
static inline const char *buffer_string(weir_buffer *buffer) {
    *buffer_room(buffer, 1) = '\0';
    return buffer->data;
}

__attribute__((format(printf, 2, 3))) void buffer_printf(weir_buffer *buffer, const char *format,
                                                         ...);

#endif

/* Growing buffers, for any thread. Like the host, they end the process when memory runs out. */
#ifndef SHARED_BYTES_H
#define SHARED_BYTES_H

#include <weir.h>

/* realloc() that never gives NULL. */
void *reallocate(void *memory, size_t size);

void bytes_grow(weir_buffer *buffer, size_t room);

/* Room for `size` more bytes. The caller adds what it uses to the buffer's size. */
static inline char *bytes_room(weir_buffer *buffer, size_t size) {
    if (buffer->capacity - buffer->size < size || !buffer->data)
        bytes_grow(buffer, size);
    return buffer->data + buffer->size;
}

static inline void bytes_add(weir_buffer *buffer, weir_text text) {
    char *room = bytes_room(buffer, text.size);
    if (text.size)
        memcpy(room, text.data, text.size);
    buffer->size += text.size;
}

static inline weir_text bytes_text(const weir_buffer *buffer) {
    return (weir_text){buffer->data, buffer->size};
}

/* Replaces the contents with `text`, and gives them with a NUL after them. */
const char *bytes_string(weir_buffer *buffer, weir_text text);

void bytes_free(weir_buffer *buffer);

/* Seven bits a byte, lowest first. */
static inline void bytes_add_number(weir_buffer *buffer, uint64_t number) {
    char *at = bytes_room(buffer, 10);
    for (; number > 0x7F; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    buffer->size = (size_t)(at - buffer->data);
}

/* Takes such a number off the front. */
static inline uint64_t bytes_take_number(weir_text *rest) {
    uint64_t number = 0;
    for (unsigned shift = 0; rest->size && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*rest->data++;
        rest->size--;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* Text after its size. It may be NULL. */
static inline void bytes_add_sized(weir_buffer *buffer, weir_text text) {
    bytes_add_number(buffer, text.data ? text.size + 1 : 0);
    if (text.data)
        bytes_add(buffer, text);
}

static inline weir_text bytes_take_sized(weir_text *rest) {
    uint64_t size = bytes_take_number(rest);
    if (!size || --size > rest->size)
        return (weir_text){0};
    rest->data += size;
    rest->size -= size;
    return (weir_text){rest->data - size, size};
}

#endif

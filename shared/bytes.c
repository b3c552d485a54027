#include "bytes.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *reallocate(void *memory, size_t size) {
    memory = realloc(memory, size ? size : 1);
    if (!memory) {
        (void)fputs("weir: out of memory; the next run resumes from the last checkpoint\n", stderr);
        _exit(1);
    }
    return memory;
}

void bytes_grow(weir_buffer *buffer, size_t room) {
    size_t needed = buffer->size + room;
    buffer->capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
    buffer->data = reallocate(buffer->data, buffer->capacity);
}

const char *bytes_string(weir_buffer *buffer, weir_text text) {
    buffer->size = 0;
    bytes_add(buffer, text);
    *bytes_room(buffer, 1) = '\0';
    return buffer->data;
}

void bytes_free(weir_buffer *buffer) {
    free(buffer->data);
    *buffer = (weir_buffer){0};
}

#include "base/buffer.h"

#include "base/arena.h"

void buffer_grow(weir_buffer *buffer, size_t size) {
    buffer->data = vector_grow(buffer->data, &buffer->capacity, buffer->size + size + 64, 1);
}

void buffer_printf(weir_buffer *buffer, const char *format, ...) {
    struct arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_add(buffer, weir_str(arena_vprintf(&arena, format, arguments)));
    va_end(arguments);
    arena_free(&arena);
}

#include "base/arena.h"

#include <stdio.h>
#include <weir/plugin.h>

/* Blocks grow with the arena, so that a batch of one record stays small. */
enum {
    SMALLEST_BLOCK = 896,
    LARGEST_BLOCK = 48 * 1024
};

struct arena_block {
    struct arena_block *next;
    char bytes[];
};

void *arena_extend(struct arena *arena, size_t size) {
    size_t usual = LESSER(GREATER(4 * arena->size, (size_t)SMALLEST_BLOCK), (size_t)LARGEST_BLOCK);
    size_t capacity = size > usual / 2 ? size : usual;
    struct arena_block *block = allocated(malloc(sizeof *block + capacity + WEIR_PADDING));
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size += capacity;
    if (capacity - size > arena->room) {
        arena->next = block->bytes + size;
        arena->room = capacity - size;
    }
    return block->bytes;
}

void arena_borrow(struct arena *arena, char *memory, size_t size) {
    arena->next = memory;
    arena->room = size - WEIR_PADDING;
}

void arena_free(struct arena *arena) {
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

char *arena_string(struct arena *arena, weir_text text) {
    char *copy = arena_take(arena, text.size + 1);
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) {
    char *text = NULL;
    int size = vasprintf(&text, format, arguments);
    char *copy = arena_string(arena, (weir_text){allocated(size < 0 ? NULL : text), (size_t)size});
    free(text);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

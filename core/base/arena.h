/* Memory that is handed out piece by piece and freed all at once. Empty when zeroed. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <weir/value.h>

#include "base/memory.h"

struct arena {
    char *next;
    size_t room;
    struct arena_block *blocks;
    size_t size; /* of all blocks */
};

void *arena_extend(struct arena *arena, size_t size);
/* Has an arena go on in memory that outlasts it, and is aligned to 8. */
void arena_borrow(struct arena *arena, char *memory, size_t size);
void arena_free(struct arena *arena);

/* Uninitialised, aligned to 8, and followed by WEIR_PADDING readable bytes. */
static inline void *arena_take(struct arena *arena, size_t size) {
    size = aligned8(size);
    if (size >= arena->room)
        return arena_extend(arena, size);
    char *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

static inline void *arena_zeroed(struct arena *arena, size_t size) {
    return memset(arena_take(arena, size), 0, size);
}

#define ARENA_NEW(arena, type, count) ((type *)arena_zeroed(arena, (count) * sizeof(type)))

/* A copy with a NUL behind it. */
char *arena_string(struct arena *arena, weir_text text);
__attribute__((format(printf, 2, 3))) char *arena_printf(struct arena *arena, const char *format,
                                                         ...);
__attribute__((format(printf, 2, 0))) char *arena_vprintf(struct arena *arena, const char *format,
                                                          va_list arguments);

static inline weir_text arena_text(struct arena *arena, weir_text text) {
    return (weir_text){arena_string(arena, text), text.size};
}

#endif

/* Allocation that cannot fail: without memory weir exits, and the next run resumes from the last
 * checkpoint, as after any other crash. cli/allocator.c does the same for libraries. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

enum {
    CACHE_LINE = 64
};

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Passes on what an allocating function returned, unless it is NULL. */
__attribute__((returns_nonnull)) void *allocated(void *memory);

#define NEW(type) ((type *)allocated(calloc(1, sizeof(type))))
#define NEW_ARRAY(type, count) ((type *)allocated(calloc((count) + 1, sizeof(type))))

/* As realloc() for a larger size, of which the first `used` bytes matter. */
__attribute__((returns_nonnull)) void *memory_grow(void *memory, size_t used, size_t size);

/* A string for the caller to free. */
__attribute__((format(printf, 1, 2))) char *formatted(const char *format, ...);

/* Asks for a line as its only holder. On x86 a compiler's prefetch leaves it shared with any core
 * that has read it, unless the whole program is built for newer processors. */
static inline void prefetch_to_write(const void *memory) {
#if defined __x86_64__ && !defined WEIR_PORTABLE
    __asm__ volatile("prefetchw (%0)" : : "r"(memory));
#else
    __builtin_prefetch(memory, 1);
#endif
}

static inline size_t aligned8(size_t size) {
    return (size + 7) & ~(size_t)7;
}

/* A growing array, empty when zeroed. Free `items`. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

#define VECTOR_RESERVE(vector, wanted)                                                             \
    ((void)((wanted) > (vector).capacity &&                                                        \
            ((vector).items = vector_grow((vector).items, &(vector).capacity, (wanted),            \
                                          sizeof(__typeof__(*(vector).items))))))

/* The new last item, to assign to. */
#define VECTOR_PUSH(vector)                                                                        \
    (*(VECTOR_RESERVE(vector, (vector).count + 1), &(vector).items[(vector).count++]))

#endif

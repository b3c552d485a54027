/* Small blocks that the collector has freed, kept for the next allocations. It frees thousands at a
 * time, which is more than malloc's own cache holds. Empty when zeroed. */
#ifndef WEIR_LUA_SPARES_H
#define WEIR_LUA_SPARES_H

#include <stdlib.h>

enum {
    SPARE_STEP = 16,
    SPARE_CLASSES = 32,
#ifdef __SANITIZE_ADDRESS__
    SPARE_BYTES = 0, /* so that the sanitizer sees every block freed */
#else
    SPARE_BYTES = 512 << 10,
#endif
};

typedef struct spares {
    void *lists[SPARE_CLASSES];
    size_t bytes;
} spares;

/* Classes end 8 short of a step, as malloc's sizes do, so rounding up costs nothing. */
static inline size_t spare_class(size_t size) {
    return (size + 7) / SPARE_STEP;
}

/* The size to ask malloc or realloc for, so that the block can serve its whole class. */
static inline size_t spare_size(size_t size) {
    return spare_class(size) < SPARE_CLASSES ? spare_class(size) * SPARE_STEP + 8 : size;
}

/* As malloc(). */
static inline void *spares_take(spares *kept, size_t size) {
    void **block = spare_class(size) < SPARE_CLASSES ? kept->lists[spare_class(size)] : NULL;
    if (!block)
        return malloc(spare_size(size));
    kept->lists[spare_class(size)] = *block;
    kept->bytes -= spare_size(size);
    return block;
}

static inline void spares_give(spares *kept, void *block, size_t size) {
    if (spare_class(size) >= SPARE_CLASSES || kept->bytes + size > SPARE_BYTES) {
        free(block);
        return;
    }
    *(void **)block = kept->lists[spare_class(size)];
    kept->lists[spare_class(size)] = block;
    kept->bytes += spare_size(size);
}

static inline void spares_free(spares *kept) {
    for (size_t i = 0; i < SPARE_CLASSES; i++) {
        for (void **block; (block = kept->lists[i]); free(block))
            kept->lists[i] = *block;
    }
    kept->bytes = 0;
}

#endif

/* The allocator for state: no header per piece, an exact total, and one call that frees it all.
 * For one thread at a time. Empty when zeroed. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include "base/arena.h"

enum {
    POOL_LARGEST_PIECE = 512
};

struct pool {
    struct arena pieces;
    void *spare[POOL_LARGEST_PIECE / 8 + 1]; /* a list for each size, in steps of 8 */
    struct pool_block *blocks;               /* whatever is larger, and huge pages of pieces */
    size_t block_bytes;
};

/* Uninitialised and aligned to 8. */
void *pool_take(struct pool *pool, size_t size);
void pool_give(struct pool *pool, void *memory, size_t size);
/* As weir_resize(). */
void *pool_resize(struct pool *pool, void *memory, size_t old_size, size_t new_size);
void pool_free(struct pool *pool);

/* What the pool has taken from the system. */
static inline size_t pool_size(const struct pool *pool) {
    return pool->pieces.size + pool->block_bytes;
}

#endif

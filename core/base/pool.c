#include "base/pool.h"

#include <sys/mman.h>

/* Large state is read all over, and with small pages most reads would first miss the TLB. */
enum {
    HUGE_PAGE = 2 << 20,
    HUGE_FROM = 4 * HUGE_PAGE,
};

struct pool_block {
    struct pool_block *next, **link;
    char bytes[];
};

static bool is_piece(size_t size) {
#ifdef __SANITIZE_ADDRESS__
    return false; /* so that the sanitizer sees every allocation */
#else
    return size <= POOL_LARGEST_PIECE;
#endif
}

static size_t size_class(size_t size) {
    return size ? (size + 7) / 8 : 1;
}

static void *link_block(struct pool *pool, struct pool_block *block, size_t size) {
    block->next = pool->blocks;
    block->link = &pool->blocks;
    if (block->next)
        block->next->link = &block->next;
    pool->blocks = block;
    pool->block_bytes += size;
    return block->bytes;
}

static struct pool_block *unlink_block(struct pool *pool, void *memory, size_t size) {
    struct pool_block *block = CONTAINER_OF(memory, struct pool_block, bytes);
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    pool->block_bytes -= size;
    return block;
}

static void *new_piece(struct pool *pool, size_t size) {
    if (size >= pool->pieces.room && pool_size(pool) >= HUGE_FROM) {
        struct pool_block *block = allocated(aligned_alloc(HUGE_PAGE, HUGE_PAGE));
        madvise(block, HUGE_PAGE, MADV_HUGEPAGE); /* only a hint */
        arena_borrow(&pool->pieces, link_block(pool, block, HUGE_PAGE), HUGE_PAGE - sizeof *block);
    }
    return arena_take(&pool->pieces, size);
}

void *pool_take(struct pool *pool, size_t size) {
    if (!is_piece(size))
        return link_block(pool, allocated(malloc(sizeof(struct pool_block) + size)), size);
    void **spare = &pool->spare[size_class(size)], *piece = *spare;
    if (!piece)
        return new_piece(pool, size_class(size) * 8);
    *spare = *(void **)piece;
    __builtin_prefetch(*spare);
    return piece;
}

void pool_give(struct pool *pool, void *memory, size_t size) {
    if (!is_piece(size)) {
        free(unlink_block(pool, memory, size));
        return;
    }
    void **spare = &pool->spare[size_class(size)];
    *(void **)memory = *spare;
    *spare = memory;
}

void *pool_resize(struct pool *pool, void *memory, size_t old_size, size_t new_size) {
    if (memory && new_size && !is_piece(old_size) && !is_piece(new_size)) {
        struct pool_block *block = unlink_block(pool, memory, old_size);
        return link_block(pool, allocated(realloc(block, sizeof *block + new_size)), new_size);
    }
    void *resized = new_size ? pool_take(pool, new_size) : NULL;
    if (memory && resized)
        memcpy(resized, memory, LESSER(old_size, new_size));
    if (memory)
        pool_give(pool, memory, old_size);
    return resized;
}

void pool_free(struct pool *pool) {
    for (struct pool_block *block = pool->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    arena_free(&pool->pieces);
    *pool = (struct pool){0};
}

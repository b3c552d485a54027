/* Arenas, pools, heaps and copies of values. */
#include "base/heap.h"
#include "record/value.h"
#include "unit.h"

struct piece {
    unsigned char *bytes;
    size_t size;
};

static bool is_filled(struct piece piece, size_t mark) {
    for (size_t i = 0; i < piece.size; i++)
        if (piece.bytes[i] != (unsigned char)mark)
            return false;
    return (uintptr_t)piece.bytes % 8 == 0;
}

static void pieces_of_an_arena_do_not_overlap(void) {
    struct piece pieces[500];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        size_t size = random_below(i % 50 ? 300 : 100000);
        pieces[i] = (struct piece){memset(arena_take(&arena, size), (int)i, size), size};
    }
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        CU_ASSERT(is_filled(pieces[i], i));
}

static void a_pool_keeps_contents_and_reuses_memory(void) {
    struct pool pool = {0};
    struct piece pieces[64] = {{0}};
    for (int round = 0; round < 20000; round++) {
        size_t i = random_below(COUNT_OF(pieces)), size = random_below(8) ? random_below(1000) : 0;
        unsigned char *bytes = pool_resize(&pool, pieces[i].bytes, pieces[i].size, size);
        if (!CHECK(is_filled((struct piece){bytes, LESSER(size, pieces[i].size)}, i), "%d", round))
            break;
        pieces[i] = (struct piece){size ? memset(bytes, (int)i, size) : NULL, size};
    }
    CU_ASSERT(pool_size(&pool) < 300000);
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        pool_resize(&pool, pieces[i].bytes, pieces[i].size, 0);
    CU_ASSERT_EQUAL(pool.block_bytes, 0);
    pool_free(&pool);
}

static void pieces_of_a_large_pool_do_not_overlap(void) {
    enum {
        COUNT = 60000
    };
    struct pool pool = {0};
    struct piece *pieces = ARENA_NEW(&arena, struct piece, COUNT);
    size_t total = 0, intact = 0;
    for (size_t i = 0; i < COUNT; i++) {
        size_t size = 1 + random_below(POOL_LARGEST_PIECE);
        pieces[i] = (struct piece){memset(pool_take(&pool, size), (int)i, size), size};
        total += size;
    }
    for (size_t i = 0; i < COUNT; i++)
        intact += is_filled(pieces[i], i);
    CU_ASSERT_EQUAL(intact, COUNT);
    CU_ASSERT(pool_size(&pool) >= total && pool_size(&pool) < total / 4 * 5);
    pool_free(&pool);
}

#define IS_LESS(a, b) (*(a) < *(b))
DEFINE_HEAP(least, size_t, IS_LESS)

static void a_heap_gives_the_least_first(void) {
    size_t items[1000];
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        items[i] = i * 387 % COUNT_OF(items);
        least_rise(items, i + 1);
    }
    for (size_t count = COUNT_OF(items); count; count--) {
        CU_ASSERT_EQUAL(items[0], COUNT_OF(items) - count);
        items[0] = items[count - 1];
        least_sink(items, count - 1);
    }
}

static void a_kept_value_outlives_its_original(void) {
    static const char *const values[] = {"''", "1.50", "[]", "{}",
                                         "{'a':['text',{'b':null},[]],'c':'\\n','d':{'e':1.0}}"};
    struct pool pool = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        weir_value kept = value_keep(&pool, value_from(values[i]));
        arena_free(&arena);
        CHECK_TEXT(value_shown(kept), values[i]);
        value_discard(&pool, kept);
    }
    CU_ASSERT_EQUAL(pool.block_bytes, 0);
    pool_free(&pool);
}

static void a_shape_too_large_to_last_is_copied_with_its_record(void) {
    const char *json = arena_printf(&arena, "{'%0*d':1,'b':'two'}", 1 << 20, 0);
    weir_value original = value_from(json);
    CU_ASSERT_FALSE(original.record->shape->lasting);
    struct arena other = {0};
    weir_value copy = value_copy(&other, original);
    CU_ASSERT(strcmp(value_shown(copy), json) == 0);
    arena_free(&arena);
    CHECK_TEXT(value_shown(value_member(copy, "b")), "'two'");
    arena_free(&other);
}

CU_TestInfo memory_tests[] = {
    TEST(pieces_of_an_arena_do_not_overlap),
    TEST(a_pool_keeps_contents_and_reuses_memory),
    TEST(pieces_of_a_large_pool_do_not_overlap),
    TEST(a_heap_gives_the_least_first),
    TEST(a_kept_value_outlives_its_original),
    TEST(a_shape_too_large_to_last_is_copied_with_its_record),
    CU_TEST_INFO_NULL,
};

/* Values as bytes for checkpoints. */
#include <math.h>

#include "record/pack.h"
#include "unit.h"

#define SAMPLE "{'a':1.50,'b':['x\\n','',null,true,{'a':false}],'c':{'a':{}},'d':[]}"

static struct unpacker unpacker_of(const struct packer *packer, size_t size) {
    return (struct unpacker){{packer->out.data, size}, &shaper, &arena};
}

static void numbers_keep_every_bit(void) {
    static const int64_t integers[] = {0, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
    static const double reals[] = {-0.0, 5e-324, INFINITY, NAN};
    struct packer packer = {0};
    pack_unsigned(&packer, UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        pack_signed(&packer, integers[i]);
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        pack_value(&packer, weir_float(reals[i]));

    struct unpacker unpacker = unpacker_of(&packer, packer.out.size);
    CU_ASSERT_EQUAL(unpack_unsigned(&unpacker), UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        CU_ASSERT_EQUAL(unpack_signed(&unpacker), integers[i]);
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        CU_ASSERT_EQUAL(unpack_value(&unpacker).integer, weir_float(reals[i]).integer);
    CU_ASSERT(!unpacker.damaged && !unpacker.rest.size);
    free(packer.out.data);
}

static void more_shapes_than_places_come_back(void) {
    const char *texts[1000];
    struct packer packer = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        texts[i] = arena_printf(&arena, "{'f%zu':{'f%zu':%s},'last':%zu}", random_below(70),
                                random_below(70), SAMPLE, i);
        pack_value(&packer, value_from(texts[i]));
    }
    struct unpacker unpacker = unpacker_of(&packer, packer.out.size);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!CHECK_TEXT(value_shown(unpack_value(&unpacker)), texts[i]))
            break;
    free(packer.out.data);
}

static void names_are_written_once(void) {
    struct packer packer = {0};
    for (int i = 0; i < 100; i++)
        pack_value(&packer, value_from("{'a long name that repeats':null}"));
    CU_ASSERT(packer.out.size < 250);
    free(packer.out.data);
}

static void bytes_cut_short_are_noticed(void) {
    struct packer packer = {0};
    pack_value(&packer, value_from(SAMPLE));
    for (size_t size = 0; size <= packer.out.size; size++) {
        struct unpacker unpacker = unpacker_of(&packer, size);
        unpack_value(&unpacker);
        CU_ASSERT_EQUAL(unpacker.damaged, size < packer.out.size);
    }
    free(packer.out.data);
}

static void absurd_counts_and_depths_are_noticed(void) {
    static const uint64_t counts[] = {1, UINT32_MAX, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct packer packer = {0};
        for (int depth = 0; depth < 100000; depth++) {
            pack_unsigned(&packer, WEIR_ARRAY);
            pack_unsigned(&packer, counts[i]);
        }
        pack_value(&packer, weir_null());
        struct unpacker unpacker = unpacker_of(&packer, packer.out.size);
        unpack_value(&unpacker);
        CU_ASSERT(unpacker.damaged && arena.size < 1000000);
        free(packer.out.data);
    }
}

CU_TestInfo pack_tests[] = {
    TEST(numbers_keep_every_bit),
    TEST(more_shapes_than_places_come_back),
    TEST(names_are_written_once),
    TEST(bytes_cut_short_are_noticed),
    TEST(absurd_counts_and_depths_are_noticed),
    CU_TEST_INFO_NULL,
};

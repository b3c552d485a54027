/* The names by which errors say where a record came from. */
#include "engine/labels.h"
#include "unit.h"

static void only_the_latest_and_those_in_use_are_kept(void) {
    struct labels labels, restored;
    labels_init(&labels, weir_null());
    uint64_t open = labels_origin(&labels, "open"), closed = labels_origin(&labels, "closed");
    uint64_t latest = 0;
    for (int i = 0; i < 5000; i++) {
        latest = labels_origin(&labels, arena_printf(&arena, "log-%d", i));
        labels_use(&labels, open);
        labels_thin_out(&labels);
    }
    CU_ASSERT_EQUAL(labels_origin(&labels, "log-4999"), latest);
    labels_init(&restored, labels_save(&labels, &arena));
    CU_ASSERT_EQUAL(restored.all.count, 1001);
    CHECK_TEXT(labels_where(&restored, &arena, open + 16, true), "open:17");
    CHECK_TEXT(labels_where(&restored, &arena, latest, false), "log-4999");
    CHECK_TEXT(labels_where(&restored, &arena, closed, true), "");
    CU_ASSERT(labels_origin(&restored, "new") > latest);
    labels_free(&labels);
    labels_free(&restored);
}

CU_TestInfo labels_tests[] = {
    TEST(only_the_latest_and_those_in_use_are_kept),
    CU_TEST_INFO_NULL,
};

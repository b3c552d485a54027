#include "cluster/demand.h"
#include "cluster/roster.h"
#include "unit.h"

#define CHECK_WANTS(count, ...)                                                                    \
    CHECK(demand_workers(&(struct demand){12, __VA_ARGS__}) == (count), "%zu, not %d",             \
          demand_workers(&(struct demand){12, __VA_ARGS__}), count)

static void no_work_calls_for_no_worker(void) {
    CHECK_WANTS(0, .workers = 0);
    CHECK_WANTS(0, .workers = 3);
    CHECK_WANTS(1, .pending = 1);
    CHECK_WANTS(1, .pending = 1000000);
    CHECK_WANTS(1, .is_restless = true);
    CHECK_WANTS(1, .workers = 3, .is_restless = true);
    CHECK_WANTS(1, .workers = 3, .rate = 0.01);
}

static void a_backlog_calls_for_enough_to_work_it_off(void) {
    CHECK_WANTS(1, .workers = 1, .pending = 2000, .rate = 100);
    CHECK_WANTS(2, .workers = 1, .pending = 2001, .rate = 100);
    CHECK_WANTS(5, .workers = 1, .pending = 10000, .rate = 100);
    CHECK_WANTS(5, .workers = 5, .pending = 10000, .rate = 500);
    CHECK_WANTS(2, .workers = 5, .pending = 4000, .rate = 500);
    CHECK_WANTS(12, .workers = 1, .pending = UINT64_MAX, .rate = 1e-9);
    CHECK_WANTS(4, .workers = 3, .rate = 100, .is_behind = true);
    CHECK_WANTS(12, .workers = 12, .rate = 100, .is_behind = true);
}

static void no_more_are_wanted_where_they_would_not_help(void) {
    CHECK_WANTS(2, .workers = 2, .pending = 90000, .rate = 1, .is_behind = true,
                .is_held_up = true);
    CHECK_WANTS(2, .workers = 2, .pending = 90000, .is_behind = true);
    CHECK_WANTS(2, .workers = 2, .is_behind = true);
}

enum {
    SHARDS = 12,
    MOST_WORKERS = 14,
    TRIALS = 200,
};

static struct roster random_roster(void) {
    struct roster roster = {.workers = ARENA_NEW(&arena, struct colleague, MOST_WORKERS)};
    for (size_t i = 0; i < MOST_WORKERS; i++)
        roster.workers[i] = (struct colleague){
            arena_printf(&arena, "%02zu-%zx", i, random_below(SIZE_MAX)), "here", "v1", ""};
    return roster;
}

/* Among the first `count` workers. */
static const struct colleague **assign(struct roster roster, size_t count, weir_kind kind) {
    struct cluster_part part = {&(struct stage){.name = "stops", .kind = kind}, NULL, 0, SHARDS};
    const struct colleague **owners = ARENA_NEW(&arena, const struct colleague *, SHARDS);
    roster.count = count;
    roster_assign(&roster, "v1",
                  &(struct layout){.parts = &part, .part_count = 1, .task_count = SHARDS}, owners);
    return owners;
}

static bool is_even(const struct colleague **owners, size_t tasks, struct roster roster,
                    size_t count) {
    size_t total = 0;
    for (size_t worker = 0; worker < count; worker++) {
        size_t share = 0;
        for (size_t i = 0; i < tasks; i++)
            share += owners[i] == &roster.workers[worker];
        if (share < tasks / count || share > (tasks + count - 1) / count)
            return false;
        total += share;
    }
    return total == tasks;
}

static void shards_are_spread_evenly_and_few_move(void) {
    for (size_t count = 2; count <= MOST_WORKERS; count++) {
        size_t moved = 0;
        for (size_t trial = 0; trial < TRIALS; trial++) {
            struct roster roster = random_roster();
            const struct colleague **before = assign(roster, count - 1, WEIR_TRANSFORM),
                                   **after = assign(roster, count, WEIR_TRANSFORM);
            if (!CHECK(is_even(after, SHARDS, roster, count), "uneven among %zu", count))
                return;
            for (size_t i = 0; i < SHARDS; i++)
                moved += before[i] != after[i];
        }
        /* The newcomer's share must move. */
        double needless = (double)moved / TRIALS - (double)SHARDS / (double)count;
        CHECK(needless < 2, "worker %zu moves %.2f more than its share", count, needless);
    }
}

static void any_first_shards_of_a_source_are_spread_evenly(void) {
    for (size_t count = 1; count <= MOST_WORKERS; count++) {
        struct roster roster = random_roster();
        const struct colleague **owners = assign(roster, count, WEIR_SOURCE);
        for (size_t used = 1; used <= SHARDS; used++)
            CHECK(is_even(owners, used, roster, count), "%zu among %zu", used, count);
    }
}

static void a_task_goes_only_to_a_worker_that_may_take_it(void) {
    struct colleague workers[] = {
        {"a", "east", "v0", ""}, {"b", "west", "v1", "one,two"}, {"c", "east", "v1", "three,four"}};
    struct cluster_part parts[] = {{&(struct stage){.name = "two"}, NULL, 0, 1},
                                   {&(struct stage){.name = "three"}, "east", 1, 1},
                                   {&(struct stage){.name = "four"}, "west", 2, 1}};
    const struct colleague *owners[3];
    roster_assign(&(struct roster){.workers = workers, .count = 3}, "v1",
                  &(struct layout){.parts = parts, .part_count = 3, .task_count = 3}, owners);
    CHECK(owners[0] == &workers[1] && owners[1] == &workers[2] && !owners[2], "wrong owners");
}

static void parts_of_one_task_are_spread_too(void) {
    struct cluster_part parts[6];
    const struct colleague *owners[COUNT_OF(parts)];
    struct stage *heads = ARENA_NEW(&arena, struct stage, COUNT_OF(parts));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        heads[i].name = arena_printf(&arena, "part%zu", i);
        parts[i] = (struct cluster_part){&heads[i], NULL, i, 1};
    }
    struct layout layout = {
        .parts = parts, .part_count = COUNT_OF(parts), .task_count = COUNT_OF(parts)};
    struct roster roster = random_roster();
    for (roster.count = 1; roster.count <= MOST_WORKERS; roster.count++) {
        roster_assign(&roster, "v1", &layout, owners);
        CHECK(is_even(owners, COUNT_OF(parts), roster, roster.count), "among %zu", roster.count);
    }
}

CU_TestInfo cluster_tests[] = {
    TEST(no_work_calls_for_no_worker),
    TEST(a_backlog_calls_for_enough_to_work_it_off),
    TEST(no_more_are_wanted_where_they_would_not_help),
    TEST(shards_are_spread_evenly_and_few_move),
    TEST(any_first_shards_of_a_source_are_spread_evenly),
    TEST(a_task_goes_only_to_a_worker_that_may_take_it),
    TEST(parts_of_one_task_are_spread_too),
    CU_TEST_INFO_NULL,
};

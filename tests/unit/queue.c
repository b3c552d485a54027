/* The queue of timers and held rows. */
#include "state/queue.h"

#include "state/store.h"
#include "unit.h"

enum {
    KEY_SIZE = 8
};

/* Each of the time, the ranks and the key is one of so many, or of any value if that is 0. */
struct variety {
    uint64_t times, ranks, keys;
};

static uint64_t one_of(uint64_t count) {
    return count ? random_bits() % count : random_bits();
}

static struct appointment random_appointment(struct variety variety) {
    char *key = arena_take(&arena, KEY_SIZE + sizeof(struct entry));
    struct entry *entry = (struct entry *)(key + KEY_SIZE);
    memcpy(key, &(uint64_t){one_of(variety.keys)}, KEY_SIZE);
    *entry = (struct entry){.key_size = KEY_SIZE};
    return (struct appointment){(int64_t)(one_of(variety.times) - variety.times / 2),
                                {one_of(variety.ranks), one_of(variety.ranks)},
                                {entry}};
}

static int compare(const struct appointment *a, const struct appointment *b) {
    if (a->time != b->time)
        return ORDER_OF(a->time, b->time);
    for (size_t i = 0; i < COUNT_OF(a->rank); i++)
        if (a->rank[i] != b->rank[i])
            return ORDER_OF(a->rank[i], b->rank[i]);
    return text_compare(entry_key(a->entry), entry_key(b->entry));
}

/* A queue, and the same appointments in no order. */
struct pair {
    struct queue queue;
    VECTOR(struct appointment) model;
};

static void add(struct pair *pair, struct variety variety, size_t count) {
    for (; count; count--) {
        struct appointment appointment = random_appointment(variety);
        VECTOR_PUSH(pair->model) = appointment;
        queue_add(&pair->queue, appointment);
    }
}

static bool drop_first(struct pair *pair) {
    struct appointment *first = pair->model.items, *end = first + pair->model.count;
    for (struct appointment *other = first; other < end; other++)
        first = compare(other, first) < 0 ? other : first;
    if (!CHECK(pair->queue.first && !compare(pair->queue.first, first), "%zu", pair->model.count))
        return false;
    *first = pair->model.items[--pair->model.count];
    queue_drop_first(&pair->queue);
    return true;
}

/* Gives how often it saw a run. */
static size_t churn(struct variety variety) {
    struct pair pair = {0};
    size_t in_runs = 0;
    bool right = true;
    for (int round = 8; right && round >= 0; round--) {
        add(&pair, variety, random_below(600));
        int64_t time = round ? random_appointment(variety).time : WEIR_TIME_END;
        while (right && pair.queue.first && pair.queue.first->time <= time) {
            queue_expect(&pair.queue, time);
            in_runs += queue_ahead(&pair.queue, 0) != NULL;
            right = drop_first(&pair);
            add(&pair, variety, !random_below(10));
        }
    }
    CU_ASSERT_EQUAL(pair.model.count, 0);
    queue_free(&pair.queue);
    free(pair.model.items);
    return in_runs;
}

static void the_earliest_comes_first_with_and_without_runs(void) {
    static const struct variety varieties[] = {{0, 0, 0}, {1000, 0, 0}, {5, 0, 0}, {1, 300, 0},
                                               {3, 2, 0}, {1, 1, 0},    {2, 1, 3}};
    for (size_t i = 0; i < COUNT_OF(varieties); i++)
        CHECK(churn(varieties[i]) > 0, "variety %zu made no run", i);
}

static void a_few_that_are_due_make_no_run(void) {
    struct pair pair = {0};
    add(&pair, (struct variety){100000}, 3000);
    queue_expect(&pair.queue, -49000);
    CU_ASSERT_PTR_NULL(queue_ahead(&pair.queue, 0));
    while (pair.queue.first->time <= -49000 && drop_first(&pair))
        continue;
    queue_expect(&pair.queue, 0);
    CU_ASSERT_PTR_NOT_NULL(queue_ahead(&pair.queue, 1000));
    queue_free(&pair.queue);
    free(pair.model.items);
}

CU_TestInfo queue_tests[] = {
    TEST(the_earliest_comes_first_with_and_without_runs),
    TEST(a_few_that_are_due_make_no_run),
    CU_TEST_INFO_NULL,
};

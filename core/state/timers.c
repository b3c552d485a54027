#include "state/timers.h"

#include <endian.h>

#include "base/heap.h"
#include "state/store.h"

/* A new timer is looked for among so many of its key's, which catches most repeats. */
enum {
    RECENT = 8
};

static bool timer_before(const struct timer *a, const struct timer *b) {
    if (a->time != b->time)
        return a->time < b->time;
    return a->member != b->member ? a->member < b->member : a->tag < b->tag;
}

static bool timer_equal(const struct timer *a, const struct timer *b) {
    return a->time == b->time && a->member == b->member && a->tag == b->tag;
}

DEFINE_HEAP(list, struct timer, timer_before)

/* An entry has an appointment for its first timer, and may have ones for later timers too. */
static void appoint(struct store *store, struct entry *entry, weir_clock clock,
                    struct timer *timer) {
    timer->appointed = true;
    weir_text key = entry_key(entry);
    uint64_t prefix[2] = {0};
    put_bytes((char *)prefix, key.data, LESSER(key.size, sizeof prefix));
    queue_add(&store->timers.queues[clock],
              (struct appointment){timer->time, {be64toh(prefix[0]), be64toh(prefix[1])}, {entry}});
    entry_agenda(store, entry)->pins++;
}

static void resize(struct store *store, struct timer_list *list, uint32_t capacity) {
    list->items =
        pool_resize(&store->context->pool, list->items, list->capacity * sizeof(struct timer),
                    capacity * sizeof(struct timer));
    list->capacity = capacity;
}

static int compare_timers(const void *a, const void *b) {
    return timer_before(b, a) - timer_before(a, b);
}

/* A sorted list is still a heap. */
static void drop_repeats(struct timer_list *list) {
    qsort(list->items, list->count, sizeof *list->items, compare_timers);
    struct timer *last = list->items;
    for (const struct timer *timer = last + 1; timer < list->items + list->count; timer++) {
        if (timer_equal(last, timer))
            last->appointed |= timer->appointed;
        else
            *++last = *timer;
    }
    list->count = (uint32_t)(last + 1 - list->items);
}

static void make_room(struct store *store, struct timer_list *list) {
    if (list->count > RECENT)
        drop_repeats(list);
    if (2 * list->count >= list->capacity)
        resize(store, list, GREATER(2 * list->capacity, 1U));
}

void timers_set(struct store *store, struct entry *entry, weir_clock clock, struct timer timer) {
    struct timer_list *list = &store_agenda(store, entry)->timers[clock];
    for (uint32_t i = list->count; i > 0 && i + RECENT > list->count; i--)
        if (timer_equal(&list->items[i - 1], &timer))
            return;
    if (!list->count || timer.time < list->items->time)
        appoint(store, entry, clock, &timer);
    if (list->count == list->capacity)
        make_room(store, list);
    list->items[list->count++] = timer;
    list_rise(list->items, list->count);
    store_change(store, entry);
}

void timers_set_for_all(struct store *store, weir_clock clock, int64_t time) {
    for (const struct group *group = store->groups; group < store->groups + GROUP_COUNT; group++)
        for (size_t i = 0; group->slots && i <= group->mask; i++)
            if (group->slots[i].entry && group->slots[i].entry->live & 1)
                timers_set(store, group->slots[i].entry, clock, (struct timer){time});
}

/* Leaves an appointment first that is for its entry's first timer. */
static void drop_stale(struct store *store, weir_clock clock) {
    struct queue *queue = &store->timers.queues[clock];
    while (queue->first) {
        struct entry *entry = queue->first->entry;
        struct agenda *agenda = entry_agenda(store, entry);
        const struct timer_list *list = &agenda->timers[clock];
        if (list->count && list->items->time == queue->first->time)
            return;
        queue_drop_first(queue);
        agenda->pins--;
        store_tidy(store, entry);
    }
}

/* First an entry and what was allocated with it, and later what it points to. */
__attribute__((always_inline)) static inline void prefetch(const struct store *store,
                                                           const struct queue *queue) {
    const struct appointment *far = queue_ahead(queue, 8), *near = queue_ahead(queue, 4);
    if (!far)
        return;
    for (int line = -1; line < 6; line++)
        __builtin_prefetch((const char *)far->entry + line * CACHE_LINE);
    const struct group *group = &store->groups[near->entry->group];
    __builtin_prefetch(entry_agenda(store, near->entry));
    __builtin_prefetch(&group->slots[near->entry->hash & group->mask]);
    if (near->entry->change)
        __builtin_prefetch(&group->changes.items[near->entry->change - 1]);
}

struct timer timers_take(struct store *store, weir_clock clock, int64_t now) {
    struct queue *queue = &store->timers.queues[clock];
    queue_expect(queue, now);
    prefetch(store, queue);
    struct entry *entry = queue->first->entry;
    store_enter(store, entry);
    store_change(store, entry);
    struct timer_list *list = &entry_agenda(store, entry)->timers[clock];
    struct timer timer = *list->items;
    while (list->count && timer_equal(list->items, &timer)) {
        *list->items = list->items[--list->count];
        list_sink(list->items, list->count);
    }
    if (!list->count)
        resize(store, list, 0);
    else if (list->items->time != timer.time && !list->items->appointed)
        appoint(store, entry, clock, list->items);
    drop_stale(store, clock);
    return timer;
}

void timers_clear(struct store *store, struct entry *entry) {
    struct agenda *agenda = entry_agenda(store, entry);
    for (int clock = 0; agenda && clock < CLOCK_COUNT; clock++) {
        agenda->timers[clock].count = 0;
        resize(store, &agenda->timers[clock], 0);
    }
}

void timers_settle(struct store *store) {
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        drop_stale(store, (weir_clock)clock);
}

size_t timers_size(const struct timers *timers) {
    size_t size = 0;
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        size += queue_size(&timers->queues[clock]);
    return size;
}

void timers_free(struct timers *timers) {
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        queue_free(&timers->queues[clock]);
}

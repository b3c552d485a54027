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

static inline bool appointment_before(const struct appointment *a, const struct appointment *b) {
    if (a->time != b->time)
        return a->time < b->time;
    if (a->prefix[0] != b->prefix[0])
        return a->prefix[0] < b->prefix[0];
    if (a->prefix[1] != b->prefix[1])
        return a->prefix[1] < b->prefix[1];
    return text_compare(entry_key(a->entry), entry_key(b->entry)) < 0;
}

DEFINE_HEAP(list, struct timer, timer_before)
DEFINE_HEAP(queue, struct appointment, appointment_before)

/* An entry has an appointment for its first timer, and may have ones for later timers too. */
static void appoint(struct store *store, struct entry *entry, weir_clock clock,
                    struct timer *timer) {
    timer->appointed = true;
    weir_text key = entry_key(entry);
    uint64_t prefix[2] = {0};
    put_bytes((char *)prefix, key.data, LESSER(key.size, sizeof prefix));
    __auto_type queue = &store->timers.queues[clock];
    VECTOR_PUSH(*queue) =
        (struct appointment){timer->time, {be64toh(prefix[0]), be64toh(prefix[1])}, entry};
    queue_rise(queue->items, queue->count);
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
    __auto_type queue = &store->timers.queues[clock];
    while (queue->count) {
        struct entry *entry = queue->items->entry;
        struct agenda *agenda = entry_agenda(store, entry);
        const struct timer_list *list = &agenda->timers[clock];
        if (list->count && list->items->time == queue->items->time)
            return;
        *queue->items = queue->items[--queue->count];
        queue_sink(queue->items, queue->count);
        agenda->pins--;
        store_tidy(store, entry);
    }
}

struct timer timers_take(struct store *store, weir_clock clock) {
    struct entry *entry = store->timers.queues[clock].items->entry;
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
    size_t count = 0;
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        count += timers->queues[clock].capacity;
    return count * sizeof(struct appointment);
}

void timers_free(struct timers *timers) {
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        free(timers->queues[clock].items);
}

#include "state/reorder.h"

#include "io/clock.h"
#include "record/value.h"
#include "state/spill.h"

enum {
    WORD_BITS = 64,
    WIDEST_WHEEL = 1 << 16,
};

static inline bool comes_before(const struct appointment *a, const struct appointment *b) {
    return a->time < b->time || (a->time == b->time && a->rank[0] < b->rank[0]);
}

/* Loading a checkpoint can leave a withdrawn row with the sequence of one that is held. */
static struct appointment appointment_of(struct held *held) {
    return (struct appointment){
        held->public.row.time, {held->sequence, (uintptr_t)held}, .held = held};
}

void reorder_init(struct reorder *reorder, int64_t out_of_order) {
    *reorder = (struct reorder){WEIR_TIME_END, .span = 1024, .wheel_first = WEIR_TIME_END};
    while (reorder->span < WIDEST_WHEEL && (int64_t)reorder->span < out_of_order * 3 / 2)
        reorder->span *= 2;
}

void reorder_free(struct reorder *reorder) {
    free(reorder->wheel);
    free(reorder->occupied);
    queue_free(&reorder->far);
    spill_free(reorder->spill);
}

size_t reorder_size(const struct reorder *reorder) {
    return queue_size(&reorder->far);
}

static size_t slot_of(const struct reorder *reorder, int64_t time) {
    return (size_t)((uint64_t)time & (reorder->span - 1));
}

static void wheel_add(struct reorder *reorder, struct held *held) {
    if (!reorder->wheel) {
        reorder->wheel = NEW_ARRAY(struct held *, reorder->span);
        reorder->occupied = NEW_ARRAY(uint64_t, reorder->span / WORD_BITS);
    }
    size_t slot = slot_of(reorder, held->public.row.time);
    struct held *last = reorder->wheel[slot];
    held->next = last ? last->next : held;
    if (last)
        last->next = held;
    reorder->wheel[slot] = held;
    reorder->occupied[slot / WORD_BITS] |= UINT64_C(1) << slot % WORD_BITS;
    reorder->wheel_first = LESSER(reorder->wheel_first, held->public.row.time);
    reorder->wheel_count++;
}

static struct held *wheel_peek(const struct reorder *reorder) {
    return reorder->wheel[slot_of(reorder, reorder->wheel_first)]->next;
}

/* The time of the first slot in use, from `time` on. */
static int64_t wheel_search(const struct reorder *reorder, int64_t time) {
    for (;;) {
        size_t slot = slot_of(reorder, time);
        uint64_t ahead = reorder->occupied[slot / WORD_BITS] >> slot % WORD_BITS;
        if (ahead)
            return time + __builtin_ctzll(ahead);
        time += (int64_t)(WORD_BITS - slot % WORD_BITS);
    }
}

static struct held *wheel_take(struct reorder *reorder) {
    size_t slot = slot_of(reorder, reorder->wheel_first);
    struct held *last = reorder->wheel[slot], *held = last->next;
    reorder->wheel_count--;
    last->next = held->next;
    if (held == last) {
        reorder->wheel[slot] = NULL;
        reorder->occupied[slot / WORD_BITS] &= ~(UINT64_C(1) << slot % WORD_BITS);
        reorder->wheel_first =
            reorder->wheel_count ? wheel_search(reorder, reorder->wheel_first) : WEIR_TIME_END;
    }
    return held;
}

/* First a row, and later what it points to. */
__attribute__((always_inline)) static inline void prefetch(const struct queue *queue) {
    const struct appointment *far = queue_ahead(queue, 8), *near = queue_ahead(queue, 4);
    if (!far) {
        __builtin_prefetch(queue->first ? queue->first->held : NULL);
        return;
    }
    for (size_t line = 0; line < 6; line++)
        __builtin_prefetch((const char *)far->held + line * CACHE_LINE);
    __builtin_prefetch(near->held->entry);
    __builtin_prefetch(near->held->earlier);
    __builtin_prefetch(near->held->later);
}

static struct held *far_take(struct reorder *reorder, int64_t until) {
    queue_expect(&reorder->far, until);
    struct held *held = reorder->far.first->held;
    queue_drop_first(&reorder->far);
    prefetch(&reorder->far);
    reorder->far_size -= held->size;
    return held;
}

static inline struct held *held_new(struct store *store, const weir_held *row, uint64_t sequence) {
    weir_value record = weir_nested(row->row.record);
    size_t size = sizeof(struct held) + value_size(record);
    struct held *held = pool_take(&store->context->pool, size);
    *held = (struct held){*row, sequence, .size = size};
    held->public.row.record = value_copy_to(held + 1, record).record;
    held->public.row.position = 0;
    return held;
}

void reorder_hold(struct store *store, const weir_held *row, uint64_t sequence, int64_t watermark) {
    struct reorder *reorder = &store->reorder;
    struct agenda *agenda = store_agenda(store, store->current);
    struct held *held = held_new(store, row, sequence);
    held->entry = store->current;
    held->earlier = agenda->held;
    if (agenda->held)
        agenda->held->later = held;
    agenda->held = held;
    store_change(store, store->current);

    int64_t time = row->row.time;
    if ((uint64_t)time - (uint64_t)watermark < reorder->span) {
        wheel_add(reorder, held);
    } else {
        queue_add(&reorder->far, appointment_of(held));
        reorder->far_size += held->size;
    }
    reorder->first = LESSER(reorder->first, time);
}

void reorder_withdraw(struct store *store, struct held *held) {
    *(held->later ? &held->later->earlier : &entry_agenda(store, held->entry)->held) =
        held->earlier;
    if (held->earlier)
        held->earlier->later = held->later;
    store_change(store, held->entry);
    held->entry = NULL;
}

void reorder_find_first(struct reorder *reorder) {
    const struct spilled_row *spilled = reorder->spill ? spill_peek(reorder->spill) : NULL;
    reorder->first = reorder->wheel_first;
    if (reorder->far.first)
        reorder->first = LESSER(reorder->first, reorder->far.first->time);
    if (spilled)
        reorder->first = LESSER(reorder->first, spilled->saved.held.row.time);
}

void reorder_spill(struct store *store) {
    struct reorder *reorder = &store->reorder;
    spill_begin_run(reorder->spill);
    while (reorder->far.first) {
        struct held *held = far_take(reorder, WEIR_TIME_END);
        struct entry *entry = held->entry;
        if (entry) {
            spill_add(reorder->spill, entry_key(entry), held);
            reorder_withdraw(store, held);
            store_tidy(store, entry);
        }
        reorder_discard(store, held);
    }
    spill_end_run(reorder->spill);
    reorder_find_first(reorder);
}

static struct held *take_spilled(struct store *store, const struct spilled_row *spilled) {
    struct held *held = held_new(store, &spilled->saved.held, spilled->saved.sequence);
    store_enter(store, store_entry(store, spilled->key));
    spill_advance(store->reorder.spill);
    reorder_find_first(&store->reorder);
    return held;
}

struct held *reorder_take(struct store *store, int64_t watermark) {
    struct reorder *reorder = &store->reorder;
    struct appointment near = reorder->wheel_count ? appointment_of(wheel_peek(reorder))
                                                   : (struct appointment){WEIR_TIME_END};
    bool is_far = reorder->far.first && comes_before(reorder->far.first, &near);
    const struct spilled_row *spilled = reorder->spill ? spill_peek(reorder->spill) : NULL;
    if (spilled &&
        comes_before(&(struct appointment){spilled->saved.held.row.time, {spilled->saved.sequence}},
                     is_far ? reorder->far.first : &near))
        return take_spilled(store, spilled);

    struct held *held = is_far ? far_take(reorder, time_plus(watermark, 1)) : wheel_take(reorder);
    reorder_find_first(reorder);
    if (!held->entry) {
        reorder_discard(store, held);
        return NULL;
    }
    store_enter(store, held->entry);
    reorder_withdraw(store, held);
    return held;
}

void reorder_discard(struct store *store, struct held *held) {
    pool_give(&store->context->pool, held, held->size);
}

static int compare_rows(const void *a, const void *b) {
    struct appointment left = appointment_of(*(struct held *const *)a);
    struct appointment right = appointment_of(*(struct held *const *)b);
    return comes_before(&right, &left) - comes_before(&left, &right);
}

struct held **reorder_rows(struct store *store, size_t *count) {
    const struct agenda *agenda = entry_agenda(store, store->current);
    struct held *latest = agenda ? agenda->held : NULL;
    *count = 0;
    for (const struct held *held = latest; held; held = held->earlier)
        ++*count;
    struct held **rows = ARENA_NEW(store->context->scratch, struct held *, *count);
    size_t at = *count;
    for (struct held *held = latest; held; held = held->earlier)
        rows[--at] = held;
    qsort(rows, *count, sizeof(struct held *), compare_rows);
    return rows;
}

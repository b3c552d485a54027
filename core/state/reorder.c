#include "state/reorder.h"

#include "base/heap.h"
#include "record/value.h"
#include "state/spill.h"

enum {
    WORD_BITS = 64,
    WIDEST_WHEEL = 1 << 16,
};

static inline bool far_before(const struct far_row *a, const struct far_row *b) {
    return a->time < b->time || (a->time == b->time && a->sequence < b->sequence);
}

DEFINE_HEAP(far, struct far_row, far_before)

static struct far_row far_row_of(struct held *held) {
    return (struct far_row){held->public.row.time, held->sequence, held};
}

void reorder_init(struct reorder *reorder, int64_t out_of_order) {
    *reorder = (struct reorder){WEIR_TIME_END, .span = 1024, .wheel_first = WEIR_TIME_END};
    while (reorder->span < WIDEST_WHEEL && (int64_t)reorder->span < out_of_order * 3 / 2)
        reorder->span *= 2;
}

void reorder_free(struct reorder *reorder) {
    free(reorder->wheel);
    free(reorder->occupied);
    free(reorder->far.items);
    spill_free(reorder->spill);
}

size_t reorder_size(const struct reorder *reorder) {
    return reorder->far.capacity * sizeof(struct far_row);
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

static struct held *far_take(struct reorder *reorder) {
    struct held *held = reorder->far.items->held;
    *reorder->far.items = reorder->far.items[--reorder->far.count];
    far_sink(reorder->far.items, reorder->far.count);
    __builtin_prefetch(reorder->far.items->held);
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
        VECTOR_PUSH(reorder->far) = far_row_of(held);
        far_rise(reorder->far.items, reorder->far.count);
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
    if (reorder->far.count)
        reorder->first = LESSER(reorder->first, reorder->far.items->time);
    if (spilled)
        reorder->first = LESSER(reorder->first, spilled->saved.held.row.time);
}

void reorder_spill(struct store *store) {
    struct reorder *reorder = &store->reorder;
    spill_begin_run(reorder->spill);
    while (reorder->far.count) {
        struct held *held = far_take(reorder);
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

struct held *reorder_take(struct store *store) {
    struct reorder *reorder = &store->reorder;
    struct far_row near =
        reorder->wheel_count ? far_row_of(wheel_peek(reorder)) : (struct far_row){WEIR_TIME_END};
    bool is_far = reorder->far.count && far_before(reorder->far.items, &near);
    const struct spilled_row *spilled = reorder->spill ? spill_peek(reorder->spill) : NULL;
    if (spilled &&
        far_before(&(struct far_row){spilled->saved.held.row.time, spilled->saved.sequence},
                   is_far ? reorder->far.items : &near))
        return take_spilled(store, spilled);

    struct held *held = is_far ? far_take(reorder) : wheel_take(reorder);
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
    struct far_row left = far_row_of(*(struct held *const *)a);
    struct far_row right = far_row_of(*(struct held *const *)b);
    return far_before(&right, &left) - far_before(&left, &right);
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

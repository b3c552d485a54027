/* The aggregate functions that keep many values. The cell of each is a struct list. */
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "function.h"
#include "list.h"

/* distinct: the list's memory is an open-addressed table of the values' text. */
struct member {
    uint64_t hash;
    weir_value text; /* WEIR_ABSENT in a free slot */
};

static struct member *slot_for(const struct list *set, struct member wanted) {
    for (size_t at = wanted.hash;; at++) {
        struct member *slot = (struct member *)set->items + (at & (set->capacity - 1));
        if (slot->text.type == WEIR_ABSENT ||
            (slot->hash == wanted.hash &&
             weir_text_equal(weir_bytes(slot->text), weir_bytes(wanted.text))))
            return slot;
    }
}

/* The member in the next used slot from `*at` on, or NULL. */
static const struct member *next_member(const struct list *set, size_t *at) {
    const struct member *slots = set->items;
    while (*at < set->capacity)
        if (slots[(*at)++].text.type != WEIR_ABSENT)
            return &slots[*at - 1];
    return NULL;
}

static void set_grow(weir_host *host, struct list *set) {
    struct list old = *set;
    set->capacity = old.capacity ? 2 * old.capacity : 4;
    set->items = weir_allocate(host, set->capacity * sizeof(struct member));
    const struct member *member;
    for (size_t at = 0; (member = next_member(&old, &at));)
        *slot_for(set, *member) = *member;
    list_free(host, &old, sizeof *member);
}

static void set_add(weir_host *host, struct list *set, struct member member) {
    if (4 * set->count >= 3 * set->capacity)
        set_grow(host, set);
    struct member *slot = slot_for(set, member);
    if (slot->text.type == WEIR_ABSENT) {
        *slot = (struct member){member.hash, weir_keep(host, member.text)};
        set->count++;
    }
}

static void distinct_add(weir_host *host, void *cell, const struct sample *sample) {
    weir_text text = weir_to_text(host, sample->value);
    set_add(host, cell, (struct member){XXH3_64bits(text.data, text.size), weir_string(text)});
}

/* Members come in the order of their hashes, which would pile them up in a smaller table. */
static void set_reserve(weir_host *host, struct list *set, size_t count) {
    while (4 * count > 3 * set->capacity)
        set_grow(host, set);
}

static void distinct_merge(weir_host *host, void *into, const void *from) {
    set_reserve(host, into, ((const struct list *)from)->count);
    const struct member *member;
    for (size_t at = 0; (member = next_member(from, &at));)
        set_add(host, into, *member);
}

static void distinct_save(struct tape_writer *tape, const void *cell) {
    tape_put_int(tape, (int64_t)((const struct list *)cell)->count);
    const struct member *member;
    for (size_t at = 0; (member = next_member(cell, &at));)
        tape_put(tape, member->text);
}

static void distinct_load(struct tape_reader *tape, void *cell) {
    size_t count = tape_get_count(tape);
    set_reserve(tape->host, cell, count);
    while (count--)
        distinct_add(tape->host, cell, &(struct sample){.value = tape_get(tape)});
}

static void distinct_drop(weir_host *host, void *cell) {
    const struct member *member;
    for (size_t at = 0; (member = next_member(cell, &at));)
        weir_discard(host, member->text);
    list_free(host, cell, sizeof *member);
}

static weir_value distinct_result(weir_host *host, void *cell, const struct firing *firing) {
    return weir_int((int64_t)((struct list *)cell)->count);
}

static const struct cell_type distinct_cell = {
    sizeof(struct list), distinct_add,  distinct_merge, distinct_save,
    distinct_load,       distinct_drop, .grows = true,
};
const struct function distinct_function = {"distinct", TAKES_ANY, &distinct_cell, distinct_result};

struct collected {
    weir_value value;
    int64_t time;
    size_t arrival;
};

static void collect_add(weir_host *host, void *cell, const struct sample *sample) {
    struct list *list = cell;
    struct collected item = {weir_keep(host, sample->value), sample->time, list->count};
    *(struct collected *)list_add(host, list, sizeof item) = item;
}

static void collect_merge(weir_host *host, void *into, const void *from) {
    const struct list *list = from;
    const struct collected *items = list->items;
    for (size_t i = 0; i < list->count; i++)
        collect_add(host, into, &(struct sample){items[i].value, .time = items[i].time});
}

static void collect_save(struct tape_writer *tape, const void *cell) {
    const struct list *list = cell;
    const struct collected *items = list->items;
    tape_put_int(tape, (int64_t)list->count);
    for (size_t i = 0; i < list->count; i++) {
        tape_put(tape, items[i].value);
        tape_put_int(tape, items[i].time);
    }
}

static void collect_load(struct tape_reader *tape, void *cell) {
    for (size_t left = tape_get_count(tape); left > 0; left--) {
        struct sample sample = {.value = tape_get(tape)};
        sample.time = tape_get_int(tape);
        collect_add(tape->host, cell, &sample);
    }
}

static void collect_drop(weir_host *host, void *cell) {
    struct list *list = cell;
    const struct collected *items = list->items;
    for (size_t i = 0; i < list->count; i++)
        weir_discard(host, items[i].value);
    list_free(host, list, sizeof *items);
}

static int by_time(const void *left, const void *right) {
    const struct collected *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->arrival, b->arrival);
}

static weir_value collect_result(weir_host *host, void *cell, const struct firing *firing) {
    struct list *list = cell;
    struct collected *items = list->items;
    weir_value *values = weir_scratch(host, list->count * sizeof *values);
    if (list->count)
        qsort(items, list->count, sizeof *items, by_time);
    for (size_t i = 0; i < list->count; i++)
        values[i] = weir_copy(host, items[i].value);
    return weir_array(values, list->count);
}

static const struct cell_type collect_cell = {
    sizeof(struct list), collect_add,  collect_merge, collect_save,
    collect_load,        collect_drop, .grows = true,
};
const struct function collect_function = {"collect", TAKES_ANY, &collect_cell, collect_result};

/* percentile: a list of doubles. */
static void reals_append(weir_host *host, struct list *list, double real) {
    *(double *)list_add(host, list, sizeof real) = real;
}

static void percentile_add(weir_host *host, void *cell, const struct sample *sample) {
    reals_append(host, cell, weir_real(sample->number));
}

static void percentile_merge(weir_host *host, void *into, const void *from) {
    const struct list *list = from;
    for (size_t i = 0; i < list->count; i++)
        reals_append(host, into, ((const double *)list->items)[i]);
}

static void percentile_save(struct tape_writer *tape, const void *cell) {
    const struct list *list = cell;
    tape_put_int(tape, (int64_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        tape_put(tape, weir_float(((const double *)list->items)[i]));
}

static void percentile_load(struct tape_reader *tape, void *cell) {
    for (size_t left = tape_get_count(tape); left > 0; left--)
        reals_append(tape->host, cell, tape_get(tape).real);
}

static void percentile_drop(weir_host *host, void *cell) {
    list_free(host, cell, sizeof(double));
}

static int by_size(const void *left, const void *right) {
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Interpolates between the two nearest ranks, as SQL's percentile_cont does. */
static weir_value percentile_result(weir_host *host, void *cell, const struct firing *firing) {
    struct list *list = cell;
    double *reals = list->items;
    if (!list->count)
        return weir_null();
    qsort(reals, list->count, sizeof *reals, by_size);
    double hundredths = firing->parameter * (double)(list->count - 1);
    size_t below = (size_t)(hundredths / 100);
    double beyond = hundredths - 100 * (double)below;
    if (beyond <= 0)
        return weir_float(reals[below]);
    return weir_float(reals[below] + (reals[below + 1] - reals[below]) * beyond / 100);
}

static const struct cell_type percentile_cell = {
    sizeof(struct list), percentile_add,  percentile_merge, percentile_save,
    percentile_load,     percentile_drop, .grows = true,
};
const struct function percentile_function = {"percentile", TAKES_NUMBER, &percentile_cell,
                                             percentile_result};

#include "engine/merge.h"

struct input {
    size_t row, mark; /* the next of its current batch */
    struct mark latest;
    bool ended;
};

struct merge {
    struct step step;
    bool of_lanes, wants_marks;
    struct mark passed;
    struct wave wave;
    size_t rows_taken;
    struct input inputs[];
};

/* What an input has next: twice the position, and 1 more for a mark. */
#define EXHAUSTED UINT64_MAX

static uint64_t next_rank(struct merge *merge, size_t index) {
    const struct inlet *inlet = &merge->step.inlets[index];
    const struct batch *batch = inlet->current;
    struct input *input = &merge->inputs[index];
    if (!batch)
        return EXHAUSTED;
    if (!batch->has_side_rows && inlet->port != WEIR_MAIN_PORT && inlet->port != ANY_PORT)
        input->row = batch->rows.count;
    while (input->row < batch->rows.count && inlet->port != ANY_PORT &&
           batch->rows.items[input->row].port != inlet->port)
        input->row++;
    uint64_t rank = EXHAUSTED;
    if (input->row < batch->rows.count)
        rank = 2 * (uint64_t)batch->rows.items[input->row].position;
    if (merge->wants_marks && input->mark < batch->marks.count)
        rank = LESSER(rank, 2 * (uint64_t)batch->marks.items[input->mark].position + 1);
    return rank;
}

static struct mark combined_mark(const struct merge *merge) {
    struct least_mark least = least_mark_of_none();
    for (size_t i = 0; i < merge->step.inlet_count; i++)
        least_mark_add(&least, merge->inputs[i].latest);
    return least_mark_after(least, merge->passed);
}

static void take_mark(struct merge *merge, size_t index, struct batch *out) {
    struct input *input = &merge->inputs[index];
    input->latest = merge->step.inlets[index].current->marks.items[input->mark++];
    struct mark mark = merge->of_lanes ? input->latest : combined_mark(merge);
    if (!mark_equal(mark, merge->passed)) {
        mark.position = input->latest.position;
        VECTOR_PUSH(out->marks) = merge->passed = mark;
    }
}

/* A lane's results may be on another core, and the next step is going to read them on this one. */
__attribute__((always_inline)) static inline void prefetch(const struct batch *batch, size_t row) {
    enum {
        AHEAD = 6
    };
    if (row + AHEAD >= batch->moments.count)
        return;
    __builtin_prefetch(batch->rows.items + row + 4 * AHEAD);
    __builtin_prefetch(batch->moments.items + row + 6 * AHEAD);
    __builtin_prefetch(batch->moments.items[row + AHEAD]);
    const char *record = (const char *)batch->rows.items[row + AHEAD].record;
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch(record + line * CACHE_LINE);
}

static void take_row(struct merge *merge, size_t index, struct batch *out) {
    const struct batch *batch = merge->step.inlets[index].current;
    weir_row row = batch->rows.items[merge->inputs[index].row++];
    if (merge->of_lanes) {
        prefetch(batch, merge->inputs[index].row);
        batch_add(out, row);
    } else {
        row.port = (uint32_t)index;
        VECTOR_PUSH(out->rows) = row;
    }
}

/* Lets go of an input's batch. False if more of the wave is to come there. */
static bool finish_batch(struct merge *merge, size_t index) {
    struct inlet *inlet = &merge->step.inlets[index];
    struct input *input = &merge->inputs[index];
    inlet->wave_done = !inlet->current->partial;
    input->ended = inlet->current->wave.ended;
    input->row = input->mark = 0;
    merge->rows_taken += inlet->current->rows_taken;
    batch_release(inlet->current);
    inlet->current = NULL;
    return inlet->wave_done;
}

static const struct moment *next_moment(const struct merge *merge, size_t index) {
    return merge->step.inlets[index].current->moments.items[merge->inputs[index].row];
}

struct head {
    uint64_t rank;
    size_t index;
};

static bool comes_before(const struct merge *merge, struct head a, struct head b) {
    if (a.rank != b.rank || !merge->of_lanes || a.rank % 2)
        return a.rank < b.rank;
    return moment_compare(next_moment(merge, a.index), next_moment(merge, b.index)) < 0;
}

/* True once the wave is through. */
static bool interleave(struct merge *merge, struct batch *out) {
    struct head *heads = ARENA_NEW(&out->arena, struct head, merge->step.inlet_count);
    size_t count = 0;
    bool all_here = true;
    for (size_t i = 0; i < merge->step.inlet_count; i++) {
        heads[count] = (struct head){next_rank(merge, i), i};
        if (heads[count].rank != EXHAUSTED)
            batch_depend(out, merge->step.inlets[heads[count++].index].current);
        else if (merge->step.inlets[i].current)
            all_here &= finish_batch(merge, i);
        else
            all_here &= merge->step.inlets[i].wave_done;
    }
    if (!all_here)
        return false;
    while (count) {
        struct head *first = heads;
        for (struct head *head = heads + 1; head < heads + count; head++)
            if (comes_before(merge, *head, *first))
                first = head;
        (first->rank % 2 ? take_mark : take_row)(merge, first->index, out);
        if ((first->rank = next_rank(merge, first->index)) != EXHAUSTED)
            continue;
        if (!finish_batch(merge, first->index))
            return false;
        memmove(first, first + 1, (size_t)(heads + --count - first) * sizeof *first);
    }
    return true;
}

static struct batch *run(struct step *step, struct context *context, struct batch *none) {
    struct merge *merge = (struct merge *)step;
    size_t home = ANY_WORKER;
    for (size_t i = 0; i < step->inlet_count; i++) {
        const struct batch *batch = step->inlets[i].current;
        if (batch) {
            int64_t horizon = GREATER(merge->wave.horizon, batch->wave.horizon);
            merge->wave = batch->wave;
            merge->wave.horizon = horizon;
            home = home == ANY_WORKER ? batch->home : home;
        }
    }
    struct batch *out = batch_new();
    out->home = home;
    out->partial = !interleave(merge, out);
    out->wave = merge->wave;
    out->wave.ended = !out->partial;
    for (size_t i = 0; !out->partial && i < step->inlet_count; i++)
        out->wave.ended &= merge->inputs[i].ended;
    for (size_t i = 0; !out->partial && i < step->inlet_count; i++)
        step->inlets[i].wave_done = false;
    if (out->partial && !out->rows.count && !out->marks.count) {
        batch_release(out);
        return NULL;
    }
    out->rows_taken = merge->rows_taken;
    merge->rows_taken = 0;
    return out;
}

/* A partial batch is looked at without waiting for the other inputs. Most have nothing for the
 * port, and would otherwise pile up behind an input that is silent until the end of the wave. */
static bool ready(const struct step *step) {
    bool all_here = true;
    for (const struct inlet *inlet = step->inlets; inlet < step->inlets + step->inlet_count;
         inlet++) {
        if (inlet->current || inlet->wave_done)
            continue;
        if (inlet->count && inlet->queue[inlet->first]->partial)
            return true;
        all_here &= inlet->count > 0;
    }
    return all_here;
}

static const struct step_type merge_type = {run, .resumable = true, .ready = ready};

static struct merge *merge_new(struct engine *engine, struct account *account, size_t count) {
    struct merge *merge = step_new(engine, account, &merge_type,
                                   sizeof *merge + count * sizeof(struct input), count, 1);
    merge->passed.watermark = merge->wave.horizon = WEIR_TIME_START;
    for (size_t i = 0; i < count; i++)
        merge->inputs[i].latest.watermark = WEIR_TIME_START;
    return merge;
}

struct outlet merge_inputs(struct engine *engine, const struct outlet *inputs, size_t count,
                           bool marks) {
    if (count == 1)
        return *inputs;
    struct merge *merge = merge_new(engine, NULL, count);
    merge->wants_marks = marks;
    for (size_t i = 0; i < count; i++)
        step_connect(&merge->step, i, inputs[i]);
    return (struct outlet){&merge->step, ANY_PORT};
}

struct step *merge_lanes(struct account *account) {
    if (account->keepers.count == 1)
        return account->keepers.items[0];
    struct merge *merge = merge_new(account->engine, account, account->keepers.count);
    merge->of_lanes = merge->wants_marks = true;
    for (size_t i = 0; i < account->keepers.count; i++)
        step_connect(&merge->step, i, (struct outlet){account->keepers.items[i], ANY_PORT});
    return &merge->step;
}

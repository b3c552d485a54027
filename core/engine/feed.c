#include "engine/feed.h"

#include "engine/barrier.h"
#include "engine/division.h"

void feed_init(struct feed *feed, struct reader *reader) {
    const struct stage *stage = reader->step.account->stage;
    const struct rules *rules = &stage->rules;
    *feed =
        (struct feed){reader, reader->step.account, stage_has(stage, WEIR_ENDLESS),
                      rules->time || stage->crosses, rules->time && rules->out_of_order != NEVER};
    feed->horizon = WEIR_TIME_START;
    watermark_init(&feed->watermark, stage->facts.out_of_order, rules->idle, feed->live);
}

void feed_push(struct feed *feed, struct batch *batch) {
    *(feed->first ? &feed->last->next : &feed->first) = batch;
    feed->last = batch;
    feed->length++;
}

static void unlink_batch(struct feed *feed, struct batch *before) {
    struct batch **link = before ? &before->next : &feed->first, *batch = *link;
    *link = batch->next;
    if (feed->last == batch)
        feed->last = before;
    feed->length--;
    feed->used_up++;
    batch_release(batch);
}

static void feed_pop(struct feed *feed) {
    unlink_batch(feed, NULL);
    feed->next_row = 0;
    feed->entered = false;
}

void feed_free(struct feed *feed) {
    while (feed->first)
        feed_pop(feed);
    watermark_free(&feed->watermark);
}

/* A mark shares a position only with the row that causes it. The row before may be in another wave,
 * and the order of results must not depend on that. */
static inline void add_mark(struct feed *feed, uint32_t position) {
    struct mark mark = feed->done ? (struct mark){WEIR_TIME_END} : feed->watermark.mark;
    mark.position = position;
    VECTOR_PUSH(feed->out->marks) = mark;
}

void feed_begin(struct feed *feed, const struct swell *swell) {
    feed->out = batch_new();
    bool moved = !feed->done && watermark_pass_time(&feed->watermark, swell->wave.quiet);
    if (!feed->done && !feed->timed && !feed->watermark.is_aside)
        moved |= watermark_raise(&feed->watermark, swell->wave.wall);
    /* After a restart, stages learn anew where each source stands. */
    if (moved || !feed->announced)
        add_mark(feed, 0);
    feed->announced = true;
}

static void enter_batch(struct feed *feed, struct swell *swell) {
    const struct batch *batch = feed->first;
    for (size_t i = 0; i < batch->reading.opened.count; i++)
        if (watermark_open(&feed->watermark, batch->reading.opened.items[i], batch->wave.quiet))
            add_mark(feed, ++swell->position);
    feed->entered = swell->has_news = true;
}

static void leave_batch(struct feed *feed, struct swell *swell) {
    const struct reading *reading = &feed->first->reading;
    bool moved = reading->closed && watermark_close(&feed->watermark, reading->partition);
    moved |= reading->stands_aside && watermark_stand_aside(&feed->watermark);
    if (reading->done && !feed->done) {
        moved = feed->done = true;
        feed->draining = feed->first->wave.draining;
    }
    if (moved)
        add_mark(feed, ++swell->position);
    feed_pop(feed);
}

const weir_row *feed_peek(struct feed *feed, struct swell *swell) {
    while (feed->first && !feed->first->wave.barrier) {
        if (!feed->entered)
            enter_batch(feed, swell);
        if (feed->next_row < feed->first->rows.count)
            return &feed->first->rows.items[feed->next_row];
        leave_batch(feed, swell);
    }
    return NULL;
}

/* Returns how many rows it has taken. */
static size_t take_rows(struct feed *feed, struct swell *swell, const weir_row *rows, size_t count,
                        int64_t latest) {
    struct watermark *watermark = &feed->watermark;
    struct batch *out = feed->out;
    int64_t horizon = feed->horizon;
    size_t taken = 0;
    for (; taken < count; taken++) {
        weir_row row = rows[taken];
        bool has_time = feed->timed && row.port == WEIR_MAIN_PORT;
        if (has_time && row.time > latest)
            break;
        bool marks = has_time && feed->marking;
        if (marks && watermark->current->greatest == WEIR_TIME_START &&
            watermark_confirm_first(watermark, row.time))
            add_mark(feed, ++swell->position);
        row.position = ++swell->position;
        if (!has_time)
            row.time = feed->timed && horizon != WEIR_TIME_START ? horizon : swell->wave.wall;
        if (row.port == WEIR_MAIN_PORT)
            horizon = GREATER(horizon, row.time);
        batch_add(out, row);
        if (marks && watermark_see(watermark, row.time))
            add_mark(feed, row.position);
    }
    feed->horizon = horizon;
    return taken;
}

static size_t relay_rows(struct feed *feed, struct swell *swell, const weir_row *rows,
                         size_t count) {
    for (size_t i = 0; i < count; i++) {
        weir_row row = rows[i];
        if (row.port == WEIR_MAIN_PORT) {
            row.position = ++swell->position;
            batch_add(feed->out, row);
        } else if (row.port == RELAYED_HORIZON) {
            feed->horizon = GREATER(feed->horizon, row.time);
        } else {
            feed->watermark.mark = (struct mark){row.time, .idle = row.port == RELAYED_IDLE_MARK};
            add_mark(feed, ++swell->position);
        }
    }
    return count;
}

bool feed_take(struct feed *feed, struct swell *swell, int64_t latest) {
    struct batch *batch = feed->first, *out = feed->out;
    size_t count = LESSER(batch->rows.count - feed->next_row, swell->room);
    bool relays = feed->account->stage->crosses;
    if (!out->rows.count) {
        if (!relays &&
            watermark_hear(&feed->watermark, batch->reading.partition, swell->wave.quiet))
            add_mark(feed, ++swell->position);
        VECTOR_RESERVE(out->rows, count);
        batch_depend(out, batch);
        out->home = batch->home;
    }
    const weir_row *rows = batch->rows.items + feed->next_row;
    size_t taken =
        relays ? relay_rows(feed, swell, rows, count) : take_rows(feed, swell, rows, count, latest);
    feed->next_row += taken;
    swell->room -= taken;
    swell->has_news = true;
    if (feed->next_row < batch->rows.count)
        return !swell->room;
    leave_batch(feed, swell);
    return true;
}

struct batch *feed_barrier(const struct feed *feed) {
    struct batch *batch = feed->first;
    while (batch && !batch->wave.barrier)
        batch = batch->next;
    return batch;
}

static weir_value batch_to_value(struct arena *arena, const struct batch *batch, size_t first_row,
                                 bool entered) {
    const struct reading *reading = &batch->reading;
    size_t opened_count = entered ? 0 : reading->opened.count;
    weir_value *opened = ARENA_NEW(arena, weir_value, opened_count);
    for (size_t i = 0; i < opened_count; i++)
        opened[i] = weir_int(reading->opened.items[i]);
    weir_value *rows = ARENA_NEW(arena, weir_value, batch->rows.count);
    for (size_t i = first_row; i < batch->rows.count; i++)
        rows[i] = row_to_value(arena, &batch->rows.items[i]);
    return RECORD(arena, {"partition", weir_int(reading->partition)},
                  {"opened", weir_array(opened, opened_count)},
                  {"closed", weir_bool(reading->closed)},
                  {"rows", weir_array(rows + first_row, batch->rows.count - first_row)});
}

void feed_save(struct feed *feed, struct barrier *barrier) {
    struct arena arena = {0};
    weir_value *waiting = ARENA_NEW(&arena, weir_value, feed->length);
    size_t count = 0;
    struct batch *carrier = feed_barrier(feed), *before = NULL;
    /* The barrier's batch may bring partitions from the source's open(). Then it stays. */
    bool stays = carrier->reading.opened.count;
    const struct batch *end = stays ? carrier->next : carrier;
    for (struct batch *batch = feed->first; batch != end; batch = batch->next) {
        waiting[count++] =
            batch_to_value(&arena, batch, before ? 0 : feed->next_row, !before && feed->entered);
        before = batch;
    }
    barrier_note(barrier, feed->account->stage->name, "feed",
                 RECORD(&arena, {"watermark", watermark_save(&feed->watermark, &arena)},
                        {"horizon", weir_int(feed->horizon)},
                        {"done", weir_bool(feed->done && !feed->draining)},
                        {"waiting", weir_array(waiting, count)}));
    arena_free(&arena);
    if (stays)
        carrier->wave.barrier = NULL;
    else
        unlink_batch(feed, before);
}

static void restore(struct feed *feed, weir_value notes) {
    watermark_restore(&feed->watermark, value_member(notes, "watermark"));
    feed->horizon = value_member(notes, "horizon").integer;
    feed->done = value_member(notes, "done").integer;
    weir_value waiting = value_member(notes, "waiting");
    for (const weir_value *item = waiting.items; item < waiting.items + waiting.size; item++) {
        struct batch *batch = batch_new();
        weir_value opened = value_member(*item, "opened"), rows = value_member(*item, "rows");
        batch->wave.quiet = feed->watermark.heard;
        batch->reading.partition = (uint32_t)value_member(*item, "partition").integer;
        batch->reading.closed = value_member(*item, "closed").integer;
        for (size_t i = 0; i < opened.size; i++)
            VECTOR_PUSH(batch->reading.opened) = (uint32_t)opened.items[i].integer;
        for (size_t i = 0; i < rows.size; i++)
            batch_add(batch, row_from_value(&batch->arena, rows.items[i]));
        feed_push(feed, batch);
        feed->reader->unsequenced++;
    }
}

void feed_restore(struct feed *feed, weir_value notes) {
    struct arena arena = {0};
    notes = value_member(division_cede(&arena, notes, step_context(&feed->reader->step)), "feed");
    if (notes.type == WEIR_RECORD)
        restore(feed, notes);
    arena_free(&arena);
}

#include "engine/lane.h"

#include "engine/barrier.h"
#include "engine/budget.h"
#include "engine/calls.h"

enum {
    PREFETCH_DISTANCE = 8,
    /* A table with fewer bytes than this is in the cache anyway. */
    LARGE_TABLE = 256 * 1024,
};

static inline bool may_go_on(const struct lane *lane) {
    return lane->out->rows.count < FULL_BATCH && lane->context->status == WEIR_OK &&
           !(lane->calls && calls_are_full(lane->calls));
}

void lane_pass_mark(struct lane *lane, int64_t watermark) {
    bool holds = lane->hold != WEIR_TIME_END && !lane->input->wave.draining;
    if (holds)
        watermark = LESSER(watermark, time_plus(lane->hold, -1));
    struct mark mark = {GREATER(watermark, lane->passed.watermark), lane->context->turn.position,
                        lane->idle && watermark == lane->watermark};
    if (mark.watermark == lane->passed.watermark && mark.idle == lane->passed.idle)
        return;
    lane->passed = mark;
    if (lane->index == 0 && lane->step.account->marks_wanted)
        VECTOR_PUSH(lane->out->marks) = mark;
}

static inline void set_position(struct lane *lane, uint32_t position) {
    struct turn *turn = &lane->context->turn;
    turn->position = turn->last_position = GREATER(position, turn->position);
}

/* Moments never go back, so a timer that was set in the past shares that of its cause. */
static void set_moment(struct lane *lane, int64_t time, uint64_t sequence, weir_text key) {
    struct moment moment = {lane->events, time, sequence, key};
    if (moment_compare(&moment, &lane->moment) <= 0)
        return;
    lane->moment_key.size = 0;
    buffer_add(&lane->moment_key, key);
    lane->moment = moment;
    lane->moment.key = buffer_text(&lane->moment_key);
}

static void note_moment(struct lane *lane) {
    struct batch *out = lane->out;
    struct moment *moment = arena_take(&out->arena, sizeof *moment);
    *moment = lane->moment.event == lane->events ? lane->moment
                                                 : (struct moment){lane->events, WEIR_TIME_START};
    if (moment->key.size)
        moment->key = arena_text(&out->arena, moment->key);
    while (out->moments.count < out->rows.count)
        VECTOR_PUSH(out->moments) = moment;
}

static inline void end_turn(struct lane *lane) {
    if (lane->count > 1 && lane->out->moments.count < lane->out->rows.count)
        note_moment(lane);
    if (lane->calls)
        calls_advance(lane->calls);
}

void lane_call(struct lane *lane, const weir_row *row, const weir_timer *timer) {
    struct instance *instance = lane->instance;
    const weir_plugin *plugin = instance->plugin;
    context_check(lane->context, row ? plugin->process(instance->self, &instance->host, row, 1)
                                     : plugin->on_timer(instance->self, &instance->host, timer));
}

static inline void dispatch(struct lane *lane, const weir_row *row, const weir_timer *timer) {
    if (lane->store->ttl)
        store_note_use(lane->store, lane->context->turn.time);
    if (lane->calls)
        calls_submit(lane->calls, row, timer);
    else
        lane_call(lane, row, timer);
}

void lane_release(struct lane *lane, const weir_held *held) {
    struct batch *out = lane->context->out;
    size_t first = out->rows.count;
    lane->context->turn.time = held->row.time;
    lane->context->turn.arrived = held->arrived;
    dispatch(lane, &held->row, NULL);
    /* What was emitted may point into the held row. */
    for (weir_row *row = out->rows.items + first; first < out->rows.count; first++, row++)
        row->record = value_copy(&out->arena, weir_nested(row->record)).record;
}

static void release_next(struct lane *lane) {
    struct store *store = lane->store;
    struct held *held = reorder_take(store);
    if (!held)
        return;
    if (lane->count > 1)
        set_moment(lane, held->public.row.time, held->sequence, (weir_text){0});
    if (store->ttl)
        store_pass_time(store, held->public.row.time - 1);
    lane_release(lane, &held->public);
    reorder_discard(store, held);
    end_turn(lane);
}

static void fire_next(struct lane *lane, weir_clock clock) {
    struct store *store = lane->store;
    struct turn *turn = &lane->context->turn;
    struct timer timer = timers_take(store, clock);
    bool event = clock == WEIR_EVENT_CLOCK;
    if (lane->count > 1)
        set_moment(lane, time_plus(timer.time, event ? lane->yield : 0), UINT64_MAX,
                   entry_key(store, store->current));
    int64_t seen = turn->watermark, horizon = lane->input->wave.horizon;
    turn->arrived = lane->input->wave.quiet;
    turn->time = event ? timer.time : seen == WEIR_TIME_START ? horizon : seen + 1;
    if (event)
        turn->watermark = GREATER(seen, timer.time);
    const struct instance *owner = lane->context->family.items[timer.member];
    dispatch(lane, NULL,
             &(weir_timer){timer.time, clock, timer.tag, timer.member ? &owner->as_child : NULL,
                           turn->ending && (!event || timer.time > horizon)});
    turn->watermark = seen;
    lane->fired = true;
    end_turn(lane);
}

static inline bool is_caught_up(const struct lane *lane) {
    const struct store *store = lane->store;
    return (store->reorder.first == WEIR_TIME_END || store->reorder.first - 1 > lane->watermark) &&
           !timers_due(&store->timers, WEIR_EVENT_CLOCK, lane->watermark);
}

/* Gives held rows and timers their turns, up to the watermark. False if it had to stop. */
static bool catch_up(struct lane *lane) {
    const struct store *store = lane->store;
    while (!is_caught_up(lane)) {
        if (!may_go_on(lane))
            return false;
        int64_t row = store->reorder.first;
        if (row != WEIR_TIME_END && row - 1 <= lane->watermark &&
            row - lane->yield <= timers_next(&store->timers, WEIR_EVENT_CLOCK))
            release_next(lane);
        else
            fire_next(lane, WEIR_EVENT_CLOCK);
    }
    return true;
}

/* Wall timers come before quiet ones, in an event each. */
static bool fire_clock_timers(struct lane *lane, int64_t wall, int64_t quiet) {
    uint64_t events = lane->events;
    for (bool wall_due; (wall_due = timers_due(&lane->store->timers, WEIR_WALL_CLOCK, wall)) ||
                        timers_due(&lane->store->timers, WEIR_QUIET_CLOCK, quiet) ||
                        !is_caught_up(lane);) {
        lane->events = GREATER(lane->moment.event, events + (wall_due ? 1 : 2));
        bool going = may_go_on(lane);
        if (going && is_caught_up(lane))
            fire_next(lane, wall_due ? WEIR_WALL_CLOCK : WEIR_QUIET_CLOCK);
        going = going && catch_up(lane);
        lane->events = events;
        if (!going)
            return false;
    }
    lane->events = events + 2;
    return true;
}

static inline void take_row(struct lane *lane, const weir_row *row) {
    struct turn *turn = &lane->context->turn;
    struct instance *instance = lane->instance;
    set_position(lane, row->position);
    turn->time = row->time;
    turn->arrived = lane->input->wave.quiet;
    if (!lane->ordered) {
        dispatch(lane, row, NULL);
    } else if (!instance->plugin->admit ||
               instance->plugin->admit(instance->self, &instance->host, row)) {
        if (row->time - 1 <= lane->watermark) {
            dispatch(lane, row, NULL);
        } else {
            weir_held held = {*row, turn->arrived};
            held.row.record = projection_apply(&lane->projection, row->record);
            reorder_hold(lane->store, &held, lane->events, lane->watermark);
        }
    }
    end_turn(lane);
}

static inline void prefetch(const struct lane *lane, size_t row) {
    for (size_t steps = 1; steps <= 2; steps++) {
        size_t ahead = row + steps * PREFETCH_DISTANCE;
        if (ahead < lane->input->rows.count)
            store_prefetch(lane->store, lane->input->keys[ahead], steps == 1);
    }
}

/* Takes the rows before `end`. False if it had to stop. */
static bool take_rows(struct lane *lane, size_t end) {
    const struct batch *input = lane->input;
    struct store *store = lane->store;
    while (lane->next_row < end) {
        if (!may_go_on(lane))
            return false;
        size_t row = lane->next_row++;
        lane->events++;
        if (!lane->keyed) {
            store_select_whole(store);
        } else {
            if (store->table_size > LARGE_TABLE)
                prefetch(lane, row);
            if (!lane->owns[key_group(input->keys[row])])
                continue;
            store_select(store, input->keys[row]);
        }
        take_row(lane, &input->rows.items[row]);
        if (!is_caught_up(lane) && !catch_up(lane))
            return false;
    }
    return true;
}

static bool take_rows_at_once(struct lane *lane, size_t end) {
    if (lane->next_row == end)
        return true;
    const weir_row *rows = lane->input->rows.items + lane->next_row;
    struct instance *instance = lane->instance;
    struct turn *turn = &lane->context->turn;
    size_t count = end - lane->next_row;
    set_position(lane, rows->position);
    turn->last_position = rows[count - 1].position;
    turn->time = rows->time;
    lane->next_row = end;
    lane->events += count;
    store_select_whole(lane->store);
    return context_check(lane->context,
                         instance->plugin->process(instance->self, &instance->host, rows, count));
}

/* Once all that was due has had its turn. The end is passed on by finish(). */
static inline void settle(struct lane *lane) {
    if (lane->watermark != WEIR_TIME_END) {
        lane->context->turn.watermark = lane->watermark;
        lane->store->now = GREATER(lane->store->now, lane->watermark);
    }
    int64_t seen = lane->context->turn.watermark;
    if (lane->step.account->marks_wanted)
        lane_pass_mark(lane, lane->calls ? calls_watermark(lane->calls, seen) : seen);
}

static bool take_events(struct lane *lane) {
    const struct batch *input = lane->input;
    size_t mark_count = lane->step.account->wants_marks ? input->marks.count : 0;
    for (;;) {
        if (!is_caught_up(lane) && !catch_up(lane))
            return false;
        settle(lane);
        const struct mark *mark =
            lane->next_mark < mark_count ? &input->marks.items[lane->next_mark] : NULL;
        size_t end = mark ? lane->next_row : input->rows.count;
        while (end < input->rows.count && input->rows.items[end].position <= mark->position)
            end++;
        if (!(lane->one_by_one ? take_rows(lane, end) : take_rows_at_once(lane, end)))
            return false;
        if (!mark)
            return true;
        lane->next_mark++;
        lane->events++;
        set_position(lane, mark->position);
        lane->idle = mark->idle;
        lane->watermark = GREATER(lane->watermark, mark->watermark);
        lane->context->turn.ending = lane->watermark == WEIR_TIME_END;
    }
}

static void save(struct lane *lane, struct barrier *barrier) {
    struct arena *arena = &lane->out->arena;
    barrier_pass(barrier, lane->context);
    if (lane->index == 0)
        barrier_note(barrier, lane->context->facts.stage, "lane",
                     RECORD(arena, {"watermark", weir_int(lane->context->turn.watermark)},
                            {"events", weir_int((int64_t)lane->events)},
                            {"calls", lane->calls ? calls_save(lane->calls, arena) : weir_null()}));
}

static void restore(struct step *step, weir_value notes) {
    struct lane *lane = (struct lane *)step;
    notes = value_member(notes, "lane");
    if (notes.type != WEIR_RECORD)
        return;
    lane->watermark = value_member(notes, "watermark").integer;
    lane->context->turn.watermark = lane->store->now = lane->watermark;
    lane->events = (uint64_t)value_member(notes, "events").integer;
    weir_value calls = value_member(notes, "calls");
    if (lane->calls)
        calls_restore(lane->calls, calls);
    else if (calls.size)
        context_fail(lane->context, "it holds calls that were waiting, and can no longer wait");
}

/* What follows a batch's rows: the end of the input, and a barrier. False if it had to stop. */
static bool finish(struct lane *lane) {
    const struct wave *wave = &lane->input->wave;
    if (lane->input->partial)
        return true;
    bool ends = wave->ended && (lane->hold == WEIR_TIME_END || wave->draining);
    if (lane->place == AT_ROWS) {
        lane->context->turn.ending = ends;
        if (ends && !fire_clock_timers(lane, WEIR_TIME_END, WEIR_TIME_END))
            return false;
        lane->place = AT_END;
    }
    if (lane->calls && wave->barrier && !calls_can_be_saved(lane->calls, wave->barrier))
        return false;
    lane->out->wave.ended = ends && !(lane->calls && calls_are_pending(lane->calls)) &&
                            is_caught_up(lane) &&
                            !timers_due(&lane->store->timers, WEIR_WALL_CLOCK, WEIR_TIME_END);
    if (lane->out->wave.ended)
        lane_pass_mark(lane, WEIR_TIME_END);
    if (lane->store->ttl)
        store_sweep(lane->store, 4 * lane->input->rows.count + GROUP_COUNT);
    if (wave->barrier && lane->context->status == WEIR_OK)
        save(lane, wave->barrier);
    return true;
}

/* True once the batch is through. */
static bool advance(struct lane *lane) {
    const struct wave *wave = &lane->input->wave;
    if (lane->calls)
        calls_advance(lane->calls);
    if (lane->place == AT_CLOCKS) {
        lane->context->turn.ending =
            lane->watermark == WEIR_TIME_END && lane->hold == WEIR_TIME_END;
        if (!fire_clock_timers(lane, wave->wall, wave->quiet))
            return false;
        lane->place = AT_ROWS;
    }
    return (lane->place != AT_ROWS || take_events(lane)) && finish(lane);
}

static void announce_timers(struct lane *lane) {
    const struct timers *timers = &lane->store->timers;
    int64_t wall = timers_next(timers, WEIR_WALL_CLOCK);
    /* Where records are timed by arrival, the watermark follows the wall clock. */
    int64_t event = time_plus(timers_next(timers, WEIR_EVENT_CLOCK), 1);
    if (lane->step.account->stage->by_arrival && event > lane->input->wave.wall)
        wall = LESSER(wall, event);
    if (lane->calls && !is_caught_up(lane) && !calls_are_full(lane->calls))
        wall = lane->input->wave.wall;
    lane->step.due[WEIR_WALL_CLOCK] = wall;
    lane->step.due[WEIR_QUIET_CLOCK] = timers_next(timers, WEIR_QUIET_CLOCK);
}

static struct batch *run(struct step *step, struct context *context, struct batch *none) {
    struct lane *lane = (struct lane *)step;
    struct inlet *inlet = step->inlets;
    if (lane->place == AT_START) {
        lane->input = inlet->current = batch_port(inlet->current, inlet->port);
        lane->next_row = lane->next_mark = 0;
        lane->place = AT_CLOCKS;
    }
    uint32_t position = context->turn.position;
    struct batch *out = lane->out =
        context_direct(context, batch_after(batch_retain(inlet->current)));
    set_position(lane, position);
    memset(&out->marks, 0, sizeof out->marks);

    bool through = advance(lane);
    announce_timers(lane);
    budget_update(step->account, context, &lane->state_size);
    out->partial |= !through;
    step->parked = !through && out->rows.count < FULL_BATCH;
    if (through) {
        out->rows_taken = lane->index == 0 ? lane->input->rows.count : 0;
        if (!out->partial)
            context->turn.position = 0;
        lane->place = AT_START;
        batch_release(inlet->current);
        inlet->current = NULL;
    }
    if (through || out->rows.count || out->marks.count)
        return out;
    batch_release(out);
    return NULL;
}

static void end(struct step *step) {
    struct lane *lane = (struct lane *)step;
    if (lane->fired)
        engine_note_change(step->engine);
    lane->fired = false;
}

static void open_lane(struct step *step) {
    struct lane *lane = (struct lane *)step;
    if (lane->ordered && stage_has(step->account->stage, WEIR_READS_FIELDS))
        lane->projection.context = lane->context;
}

static void stop(struct step *step) {
    struct lane *lane = (struct lane *)step;
    if (lane->calls)
        calls_stop(lane->calls);
}

static void free_lane(struct step *step) {
    struct lane *lane = (struct lane *)step;
    calls_free(lane->calls);
    projection_free(&lane->projection);
    free(lane->moment_key.data);
}

static const struct step_type lane_type = {
    run, true, .end = end, .restore = restore, .open = open_lane, .stop = stop, .free = free_lane,
};

struct step *lane_new(struct account *account, struct outlet input, size_t index, size_t count) {
    const struct stage *stage = account->stage;
    struct lane *lane = step_for_part(account, &lane_type, sizeof *lane, input, PART_MAIN, 1);
    lane->step.blocks = stage_has(stage, WEIR_BLOCKS);
    lane->context = step_context(&lane->step);
    lane->instance = context_head(lane->context);
    lane->index = index;
    lane->count = count;
    for (size_t group = index; group < GROUP_COUNT; group += count)
        lane->owns[group] = true;
    lane->keyed = stage->rules.key.count;
    lane->ordered = stage_has(stage, WEIR_ORDERED) && stage->facts.timed && account->wants_marks;
    lane->yield = stage_has(stage, WEIR_TIMERS_YIELD);
    bool waits = stage_has(stage, WEIR_WAITS);
    bool pending = lane->ordered || waits || lane->instance->plugin->on_timer;
    lane->one_by_one = pending || lane->keyed || stage->rules.ttl;
    lane->store = store_new(lane->context, pending, stage->rules.ttl);
    lane->watermark = lane->passed.watermark = WEIR_TIME_START;
    lane->hold = WEIR_TIME_END;
    if (waits)
        lane->calls = calls_new(lane);
    return &lane->step;
}

struct lane *lane_of(const struct context *context) {
    return context->step && context->step->type == &lane_type ? (struct lane *)context->step : NULL;
}

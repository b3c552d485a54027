#include "engine/lane.h"

#include "engine/barrier.h"
#include "engine/budget.h"
#include "engine/calls.h"
#include "engine/overflow.h"
#include "engine/turns.h"

enum {
    PARCEL_SIZE = 256 * 1024
};

static void save(struct lane *lane, struct barrier *barrier) {
    struct arena *arena = &lane->out->arena;
    barrier_pass(barrier, lane->context);
    overflow_save(lane, barrier);
    if (lane->index == 0)
        barrier_note(barrier, lane->context->facts.stage, "lane",
                     RECORD(arena, {"watermark", weir_int(lane->context->turn.watermark)},
                            {"events", weir_int((int64_t)lane->events)},
                            {"calls", lane->calls ? calls_save(lane->calls, arena) : weir_null()}));
}

static void restore(struct step *step, weir_value notes) {
    struct lane *lane = (struct lane *)step;
    weir_value spilled = value_member(notes, "spilled");
    notes = value_member(notes, "lane");
    if (notes.type != WEIR_RECORD)
        return;
    lane->watermark = value_member(notes, "watermark").integer;
    lane->context->turn.watermark = lane->watermark;
    store_resume(lane->store, lane->watermark);
    lane->events = (uint64_t)value_member(notes, "events").integer;
    overflow_restore(lane, spilled);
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
        if (ends && !turns_fire_clocks(lane, WEIR_TIME_END, WEIR_TIME_END))
            return false;
        lane->place = AT_END;
    }
    if (lane->calls && wave->barrier) {
        calls_await(lane->calls, wave->barrier);
        if (!calls_can_be_saved(lane->calls))
            return false;
        calls_await(lane->calls, NULL);
    }
    lane->out->wave.ended = ends && !(lane->calls && calls_are_pending(lane->calls)) &&
                            turns_are_caught_up(lane) &&
                            !timers_due(&lane->store->timers, WEIR_WALL_CLOCK, WEIR_TIME_END);
    if (lane->out->wave.ended)
        turns_pass_mark(lane, WEIR_TIME_END);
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
        if (!turns_fire_clocks(lane, wave->wall, wave->quiet))
            return false;
        lane->place = AT_ROWS;
        lane->first_event = lane->events;
    }
    return (lane->place != AT_ROWS || turns_take_input(lane)) && finish(lane);
}

static void announce_timers(struct lane *lane) {
    const struct timers *timers = &lane->store->timers;
    int64_t wall = timers_next(timers, WEIR_WALL_CLOCK);
    /* Where records are timed by arrival, the watermark follows the wall clock. */
    int64_t event = time_plus(timers_next(timers, WEIR_EVENT_CLOCK), 1);
    if (lane->step.account->stage->by_arrival && event > lane->input->wave.wall)
        wall = LESSER(wall, event);
    if (lane->calls && (calls_can_start(lane->calls) ||
                        (!turns_are_caught_up(lane) && !calls_are_full(lane->calls))))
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
        if (lane->one_by_one)
            lane->share = lane->input->shares[lane->index];
        lane->place = AT_CLOCKS;
    }
    uint32_t position = context->turn.position;
    struct batch *out = lane->out =
        context_direct(context, batch_after(batch_retain(inlet->current)));
    turns_move_to(lane, position);
    if (lane->count > 1)
        arena_borrow(&out->arena, buffer_room(parcels_lend(&lane->parcels, out), PARCEL_SIZE),
                     PARCEL_SIZE);
    memset(&out->marks, 0, sizeof out->marks);

    bool through = advance(lane);
    announce_timers(lane);
    overflow_check(lane);
    budget_update(step->account, context, &lane->state_size);
    out->partial |= !through;
    step->parked = !through && out->rows.count < FULL_BATCH;
    if (through) {
        out->rows_taken = lane->index == 0 ? lane->input->rows.count : 0;
        if (!out->partial)
            context->turn.position = lane->own_position = 0;
        lane->place = AT_START;
        arena_free(&lane->unpacked);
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
    if (lane->changed)
        engine_note_change(step->engine);
    lane->changed = false;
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
    parcels_free(&lane->parcels);
    free(lane->moment_key.data);
    arena_free(&lane->unpacked);
}

static const struct step_type lane_type = {
    run, true, .end = end, .restore = restore, .open = open_lane, .stop = stop, .free = free_lane,
};

static bool is_ordered(const struct account *account) {
    const struct stage *stage = account->stage;
    return stage_has(stage, WEIR_ORDERED) && stage->facts.timed && stage->kind == WEIR_TRANSFORM;
}

/* Whether keys can have timers, held rows or calls. */
static bool has_pending_work(const struct account *account) {
    return is_ordered(account) || stage_has(account->stage, WEIR_WAITS) ||
           account->stage->parts[PART_MAIN].plugin->on_timer;
}

bool lane_goes_one_by_one(const struct account *account) {
    return has_pending_work(account) || account->stage->rules.key.count ||
           account->stage->rules.ttl;
}

struct step *lane_new(struct account *account, struct outlet input, size_t index, size_t count) {
    const struct stage *stage = account->stage;
    struct lane *lane = step_for_part(account, &lane_type, sizeof *lane, input, PART_MAIN, 1);
    lane->step.blocks = stage_has(stage, WEIR_BLOCKS);
    lane->context = step_context(&lane->step);
    lane->instance = context_head(lane->context);
    lane->step.home = count > 1 ? index : ANY_WORKER;
    lane->index = index;
    lane->count = count;
    for (size_t group = index; group < GROUP_COUNT; group += count)
        lane->owns[group] = true;
    lane->keyed = stage->rules.key.count;
    lane->ordered = is_ordered(account);
    lane->keys_to_end = stage_has(stage, WEIR_ENDS_KEYS) && lane->instance->plugin->on_timer;
    lane->yield = stage_has(stage, WEIR_TIMERS_YIELD);
    bool waits = stage_has(stage, WEIR_WAITS);
    lane->one_by_one = lane_goes_one_by_one(account);
    lane->store = store_new(lane->context, has_pending_work(account), stage->rules.ttl);
    lane->watermark = lane->passed.watermark = WEIR_TIME_START;
    lane->hold = WEIR_TIME_END;
    if (waits)
        lane->calls = calls_new(lane);
    account->engine->pace.limited |= waits;
    return &lane->step;
}

struct lane *lane_of(const struct context *context) {
    return context->step && context->step->type == &lane_type ? (struct lane *)context->step : NULL;
}

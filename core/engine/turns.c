#include "engine/turns.h"

#include "engine/calls.h"
#include "record/value.h"

enum {
    PREFETCH_DISTANCE = 4,
};

static inline bool may_go_on(const struct lane *lane) {
    return lane->out->rows.count < FULL_BATCH && lane->context->status == WEIR_OK &&
           !(lane->calls && calls_are_full(lane->calls));
}

void turns_pass_mark(struct lane *lane, int64_t watermark) {
    bool holds = lane->hold != WEIR_TIME_END && !lane->input->wave.draining;
    if (holds)
        watermark = LESSER(watermark, time_plus(lane->hold, -1));
    struct mark mark = {GREATER(watermark, lane->passed.watermark), lane->context->turn.position,
                        lane->idle && watermark == lane->watermark};
    if (mark.watermark == lane->passed.watermark && mark.idle == lane->passed.idle)
        return;
    if (lane->calls)
        mark.position = ++lane->own_position;
    lane->passed = mark;
    if (lane->index == 0 && lane->step.account->marks_wanted)
        VECTOR_PUSH(lane->out->marks) = mark;
}

/* Moments never go back, so a timer that was set in the past shares that of its cause. */
static inline void set_moment(struct lane *lane, int64_t time, uint64_t sequence, weir_text key) {
    struct moment moment = {lane->events, time, sequence, key};
    if (moment_compare(&moment, &lane->moment) <= 0)
        return;
    if (key.size) {
        lane->moment_key.size = 0;
        buffer_add(&lane->moment_key, key);
        moment.key = buffer_text(&lane->moment_key);
    }
    lane->moment = moment;
}

/* Results are read on other cores, which still hold that memory when it comes back for new ones. */
static void claim_room(const struct batch *out) {
    for (size_t line = 12; line < 17; line++)
        prefetch_to_write(out->arena.next + line * CACHE_LINE);
    prefetch_to_write(out->rows.items + out->rows.count + 8);
    prefetch_to_write(out->moments.items + out->moments.count + 16);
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
    claim_room(out);
}

static inline void end_turn(struct lane *lane) {
    if (lane->count > 1 && lane->out->moments.count < lane->out->rows.count)
        note_moment(lane);
    if (lane->calls)
        calls_advance(lane->calls);
}

void turns_call(struct lane *lane, const weir_row *row, const weir_timer *timer) {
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
        turns_call(lane, row, timer);
}

void turns_release(struct lane *lane, const weir_held *held) {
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
    struct held *held = reorder_take(store, lane->watermark);
    if (!held)
        return;
    if (lane->count > 1)
        set_moment(lane, held->public.row.time, held->sequence, (weir_text){0});
    if (store->ttl)
        store_pass_time(store, held->public.row.time - 1);
    turns_release(lane, &held->public);
    reorder_discard(store, held);
    lane->changed = true;
    end_turn(lane);
}

static void fire_next(struct lane *lane, weir_clock clock, int64_t now) {
    struct store *store = lane->store;
    struct turn *turn = &lane->context->turn;
    struct timer timer = timers_take(store, clock, now);
    bool event = clock == WEIR_EVENT_CLOCK;
    if (lane->count > 1)
        set_moment(lane, time_plus(timer.time, event ? lane->yield : 0), UINT64_MAX,
                   entry_key(store->current));
    int64_t seen = turn->watermark, horizon = lane->input->wave.horizon;
    turn->arrived = lane->input->wave.quiet + store_lead(store, WEIR_QUIET_CLOCK);
    turn->time = event ? timer.time : seen == WEIR_TIME_START ? horizon : seen + 1;
    if (event)
        turn->watermark = GREATER(seen, timer.time);
    timer.time = time_plus(timer.time, store_lead(store, clock));
    const struct instance *owner = lane->context->family.items[timer.member];
    dispatch(lane, NULL,
             &(weir_timer){timer.time, clock, timer.tag, timer.member ? &owner->as_child : NULL,
                           turn->ending && (!event || timer.time > horizon)});
    turn->watermark = seen;
    lane->changed = true;
    end_turn(lane);
}

/* Gives held rows and timers their turns, up to the watermark. False if it had to stop. */
static bool catch_up(struct lane *lane) {
    const struct store *store = lane->store;
    while (!turns_are_caught_up(lane)) {
        if (!may_go_on(lane))
            return false;
        int64_t row = store->reorder.first;
        if (row != WEIR_TIME_END && row - 1 <= lane->watermark &&
            row - lane->yield <= timers_next(&store->timers, WEIR_EVENT_CLOCK))
            release_next(lane);
        else
            fire_next(lane, WEIR_EVENT_CLOCK, lane->watermark);
    }
    return true;
}

/* Wall timers come before quiet ones, in an event each. */
bool turns_fire_clocks(struct lane *lane, int64_t wall, int64_t quiet) {
    uint64_t events = lane->events;
    for (bool wall_due; (wall_due = timers_due(&lane->store->timers, WEIR_WALL_CLOCK, wall)) ||
                        timers_due(&lane->store->timers, WEIR_QUIET_CLOCK, quiet) ||
                        !turns_are_caught_up(lane);) {
        lane->events = GREATER(lane->moment.event, events + (wall_due ? 1 : 2));
        bool going = may_go_on(lane);
        if (going && turns_are_caught_up(lane))
            fire_next(lane, wall_due ? WEIR_WALL_CLOCK : WEIR_QUIET_CLOCK, wall_due ? wall : quiet);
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
    turns_move_to(lane, row->position);
    turn->time = row->time;
    turn->arrived = lane->input->wave.quiet + store_lead(lane->store, WEIR_QUIET_CLOCK);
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

/* A compiler drops a call that only prefetches. */
__attribute__((always_inline)) static inline void prefetch(const struct lane *lane,
                                                           const struct share *share) {
    if (lane->next_row + 3 * (size_t)PREFETCH_DISTANCE >= share->ready)
        return;
    const struct keyed_row *row = share->rows + lane->next_row;
    row_prefetch(row[3 * PREFETCH_DISTANCE].row.record, row[3 * PREFETCH_DISTANCE].key);
    store_prefetch(lane->store, row[3 * PREFETCH_DISTANCE].key, false);
    store_prefetch(lane->store, row[PREFETCH_DISTANCE].key, true);
}

/* Numbers the marks so far apart that any of the batch's rows fits between two. So lanes agree on
 * the order of events without seeing each other's rows. */
static inline uint64_t mark_event(const struct lane *lane) {
    return lane->first_event + lane->next_mark * ((uint64_t)lane->input->rows.count + 1);
}

/* Takes the rows up to a position. False if it had to stop. */
static bool take_rows(struct lane *lane, uint32_t position) {
    struct share *share = &lane->share;
    struct turn *turn = &lane->context->turn;
    while (lane->next_row < share->count) {
        if (share->packed.size && lane->next_row + 3 * (size_t)PREFETCH_DISTANCE >= share->ready)
            share_unpack(share, &lane->unpacked);
        if (share->rows[lane->next_row].row.position > position)
            break;
        if (!may_go_on(lane))
            return false;
        prefetch(lane, share);
        const struct keyed_row *row = &share->rows[lane->next_row++];
        lane->events = mark_event(lane) + row->number + 1;
        store_select(lane->store, row->key);
        turn->abridged = row->row.record;
        turn->whole = &lane->input->rows.items[row->number];
        take_row(lane, &row->row);
        turn->abridged = NULL;
        if (!turns_are_caught_up(lane) && !catch_up(lane))
            return false;
    }
    return true;
}

static bool take_rows_at_once(struct lane *lane, uint32_t position) {
    const row_list *all = &lane->input->rows;
    size_t first = lane->next_row;
    while (lane->next_row < all->count && all->items[lane->next_row].position <= position)
        lane->next_row++;
    if (lane->next_row == first)
        return true;
    const weir_row *rows = all->items + first;
    struct instance *instance = lane->instance;
    struct turn *turn = &lane->context->turn;
    size_t count = lane->next_row - first;
    turns_move_to(lane, rows->position);
    turn->last_position = rows[count - 1].position;
    turn->time = rows->time;
    store_select_whole(lane->store);
    return context_check(lane->context,
                         instance->plugin->process(instance->self, &instance->host, rows, count));
}

/* Once all that was due has had its turn. The lane passes the end on later. */
static inline void settle(struct lane *lane) {
    if (lane->watermark != WEIR_TIME_END) {
        lane->context->turn.watermark = lane->watermark;
        lane->store->now = GREATER(lane->store->now, lane->watermark);
    }
    int64_t seen = lane->context->turn.watermark;
    if (lane->step.account->marks_wanted)
        turns_pass_mark(lane, lane->calls ? calls_watermark(lane->calls, seen) : seen);
}

bool turns_take_input(struct lane *lane) {
    const struct batch *input = lane->input;
    size_t mark_count = lane->step.account->wants_marks ? input->marks.count : 0;
    for (;;) {
        if (!turns_are_caught_up(lane) && !catch_up(lane))
            return false;
        if (lane->watermark == WEIR_TIME_END && lane->keys_to_end) {
            lane->keys_to_end = false;
            timers_set_for_all(lane->store, WEIR_EVENT_CLOCK, WEIR_TIME_END - 1);
            continue;
        }
        settle(lane);
        const struct mark *mark =
            lane->next_mark < mark_count ? &input->marks.items[lane->next_mark] : NULL;
        uint32_t until = mark ? mark->position : UINT32_MAX;
        if (!(lane->one_by_one ? take_rows(lane, until) : take_rows_at_once(lane, until)))
            return false;
        lane->next_mark++;
        lane->events = mark_event(lane);
        if (!mark)
            return true;
        turns_move_to(lane, mark->position);
        lane->idle = mark->idle;
        lane->watermark = GREATER(lane->watermark, mark->watermark);
        lane->context->turn.ending = lane->watermark == WEIR_TIME_END;
    }
}

/* Which windows a row belongs to, and whether it is late. The rules are Apache Flink's. */
#include "window.h"

enum outcome {
    TAKEN,   /* by all of its windows, or it was rejected */
    PARTLY,  /* some of its windows have expired */
    TOO_LATE /* all have */
};

/* Feeds the fixed windows with ends from `end` to `last_end`. */
static bool feed_fixed(struct turn *turn, const weir_row *row, int64_t end, int64_t last_end) {
    const struct stage *stage = turn->stage;
    if (!verdict_ask_once(turn, row))
        return false;
    for (struct window *next = timeline_after(turn->host, turn->line, end - 1); end <= last_end;
         end += stage->slide) {
        struct window *window =
            next && next->end == end ? next : window_open(turn, end - stage->size, end);
        bool had_doubts = window->doubts;
        next = window->later;
        if (!verdict_feed(turn, window, row))
            return false;
        if (had_doubts) /* settling them has read other rows */
            aggregates_read(&stage->aggregates, turn->host, row, false);
    }
    return true;
}

/* The end of the last fixed window that starts at or before `time`. */
static int64_t last_end_for(const struct stage *stage, int64_t time) {
    return start_after(stage, time) - stage->slide + stage->size;
}

/* The first end after `time` of a fixed window that has not expired. */
static int64_t open_end_after(const struct turn *turn, int64_t time) {
    const struct stage *stage = turn->stage;
    int64_t end = end_after(stage, time);
    return is_expired(turn, end) ? end_after(stage, turn->watermark + 1 - stage->allowed_lateness)
                                 : end;
}

static enum outcome assign_fixed(struct turn *turn, const weir_row *row) {
    const struct stage *stage = turn->stage;
    int64_t end = open_end_after(turn, row->time), last_end = last_end_for(stage, row->time);
    if (end > last_end)
        return TOO_LATE;
    if (stage->kind == PANES)
        panes_add(turn, row);
    else if (!feed_fixed(turn, row, end, last_end))
        return TAKEN;
    return end - stage->slide > row->time ? PARTLY : TAKEN;
}

/* Where a row goes among the sessions. */
struct berth {
    struct window *holder; /* the session that it lies in or touches, or NULL */
    struct window *next;   /* a later one that it reaches and joins, or NULL */
    int64_t end;
    bool sealed;
};

static bool can_merge(struct turn *turn) {
    struct stage *stage = turn->stage;
    if (!stage->reduce || stage->reduce->plugin->merge)
        return true;
    if (!stage->warned_of_merge)
        weir_log(turn->host, WEIR_WARNING, "two sessions stay apart, since %s has no merge",
                 stage->reduce->use);
    stage->warned_of_merge = true;
    return false;
}

static inline struct berth find_berth(struct turn *turn, int64_t time) {
    struct window *next = timeline_after(turn->host, turn->line, time - 1);
    if (next && next->sealed && next->end == time)
        next = next->later;
    struct berth berth = {.end = time + turn->stage->gap};
    if (next && next->start <= time) {
        berth.holder = next;
        if (next->sealed || next->end >= berth.end)
            return (struct berth){next, NULL, next->end, next->sealed};
        next = next->later;
    }
    if (!next || next->start > berth.end)
        return berth;
    if (next->opened_by_cut || (berth.holder && !can_merge(turn)))
        return (struct berth){berth.holder, NULL, next->start, true};
    return (struct berth){berth.holder, next, next->end, next->sealed};
}

static void merge_sessions(struct turn *turn, struct window *into, struct window *from) {
    window_settle(turn, into, 0);
    window_settle(turn, from, 0);
    window_merge(turn, into, from, true);
    for (size_t i = 0; i < turn->stage->asker_count; i++) {
        const weir_child *child = turn->stage->askers[i].child;
        size_t offset = turn->stage->askers[i].offset;
        if (child->plugin->merge && child->plugin->window_state.size)
            child->plugin->merge(child->self, child->host, into->states + offset,
                                 from->states + offset);
    }
    into->heard = greater(into->heard, from->heard);
    window_close(turn, from);
}

static enum outcome assign_session(struct turn *turn, const weir_row *row) {
    struct berth berth = find_berth(turn, row->time);
    if (is_live(turn) && is_expired(turn, berth.end))
        return TOO_LATE;
    if (!verdict_ask_once(turn, row))
        return TAKEN;
    struct window *window = berth.holder ? berth.holder : berth.next;
    if (berth.holder && berth.next) {
        merge_sessions(turn, berth.holder, berth.next);
        aggregates_read(&turn->stage->aggregates, turn->host, row, false);
    }
    if (!window)
        window = window_open(turn, row->time, berth.end);
    timeline_move_end(turn->line, window, berth.end);
    window->sealed = berth.sealed;
    verdict_feed(turn, window, row);
    return TAKEN;
}

static void assign_unbounded(struct turn *turn, const weir_row *row) {
    turn->watermark = WEIR_TIME_START;
    if (!verdict_ask_once(turn, row))
        return;
    struct window *window = turn->line->first;
    verdict_feed(turn, window ? window : window_open(turn, WEIR_TIME_START, WEIR_TIME_END), row);
}

/* Where the slide exceeds the size, a row may lie in no window at all. */
static bool lies_between_windows(const struct stage *stage, int64_t time) {
    return stage->slide > stage->size && last_end_for(stage, time) <= time;
}

void assign_row(struct turn *turn, const weir_row *row) {
    const struct stage *stage = turn->stage;
    if (stage->kind == UNBOUNDED) {
        assign_unbounded(turn, row);
        return;
    }
    enum outcome outcome =
        stage->kind == SESSION ? assign_session(turn, row) : assign_fixed(turn, row);
    if (outcome == TAKEN)
        return;
    if (lies_between_windows(stage, row->time) &&
        (stage->patience || !is_expired(turn, row->time + 1)))
        return;
    if (stage->patience && stage->ordered)
        quiet_hold(turn, row);
    else if (stage->patience)
        assign_backlog_row(turn, row);
    else if (outcome == TOO_LATE)
        weir_emit_to(turn->host, stage->late_port, row, row->record);
}

void assign_backlog_row(struct turn *turn, const weir_row *row) {
    const struct stage *stage = turn->stage;
    turn->line = &key_backlog(turn)->windows;
    if (stage->kind == SESSION)
        assign_session(turn, row);
    else
        feed_fixed(
            turn, row, end_after(stage, row->time),
            lesser(open_end_after(turn, row->time) - stage->slide, last_end_for(stage, row->time)));
    turn->line = &turn->key->live;
}

/* Fires and drops windows as the watermark passes. A key's one timer is never later than its next
 * such event, and may be earlier: a session that grows does not move it. */
#include "window.h"

static void wake_by(struct turn *turn, int64_t time) {
    alarm_by(turn->host, &turn->key->alarm, WEIR_EVENT_CLOCK, time);
}

void expiry_watch(struct turn *turn, struct window *window) {
    int64_t last = window->end - 1;
    wake_by(turn, last > turn->watermark ? last : last + turn->stage->allowed_lateness);
}

void expiry_watch_pane(struct turn *turn, const struct window *pane) {
    wake_by(turn, end_after(turn->stage, greater(pane->start, turn->watermark + 1)) - 1);
}

static void pass_windows(struct turn *turn, const char *reason) {
    struct timeline *line = turn->line;
    struct window *next = timeline_after(line, turn->watermark);
    if (next && next->end - 1 == turn->watermark) {
        window_fire(turn, next, reason);
        next = next->later;
    }
    while (line->first && is_expired(turn, line->first->end))
        window_close(turn, line->first);
    if (line->first)
        expiry_watch(turn, line->first);
    if (next)
        expiry_watch(turn, next);
}

static void pass_panes(struct turn *turn, const char *reason) {
    const struct stage *stage = turn->stage;
    struct timeline *line = turn->line;
    struct window *whole = memset(stage->spare, 0, stage->window_size);
    whole->end = turn->watermark + 1;
    whole->start = whole->end - stage->size;
    for (struct window *pane = line->first; pane && pane->start < whole->end; pane = pane->later)
        window_merge(turn, whole, pane, false);
    window_emit(turn, whole, reason);
    window_clear_totals(turn, whole);
    while (line->first && line->first->start < whole->start + stage->slide)
        window_close(turn, line->first);
    if (line->first)
        expiry_watch_pane(turn, line->first);
}

void expiry_on_timer(struct turn *turn, int64_t time) {
    struct alarm *alarm = &turn->key->alarm;
    if (!alarm->set || alarm->time != time)
        return;
    alarm->set = false;
    turn->watermark = time;
    turn->on_time = turn->stage->kind != UNBOUNDED;
    const char *reason = weir_ending(turn->host) ? "end" : "watermark";
    if (turn->stage->kind == PANES)
        pass_panes(turn, reason);
    else
        pass_windows(turn, reason);
}

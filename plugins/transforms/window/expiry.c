/* Fires and drops windows as the watermark passes. A key's one timer is never later than its next
 * such event, and may be earlier: a session that grows does not move it. */
#include "window.h"

void expiry_watch(struct turn *turn, struct window *window) {
    int64_t last = window->end - 1;
    wake_by(turn, last > turn->watermark ? last : last + turn->stage->allowed_lateness);
}

static void pass_windows(struct turn *turn, const char *reason) {
    struct timeline *line = turn->line;
    struct window *next = timeline_after(turn->host, line, turn->watermark);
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

void expiry_on_timer(struct turn *turn, int64_t time) {
    struct alarm *alarm = &turn->key->event;
    if (!alarm->set || alarm->time != time)
        return;
    alarm->set = false;
    turn->watermark = time;
    turn->on_time = turn->stage->kind != UNBOUNDED;
    const char *reason = weir_ending(turn->host) ? "end" : "watermark";
    if (turn->stage->kind == PANES)
        panes_pass(turn, reason);
    else
        pass_windows(turn, reason);
}

/* Asks the triggers about each row, and fires or cuts its window as they say. */
#include "window.h"

/* Why a window is shown a row. */
enum showing {
    ARRIVING,
    MOVED,       /* it was doubted, and a cut has moved it here */
    MOVED_CAUSE, /* it is the row at hand, which has brought that cut about */
};

/* The triggers' answers together. The first to fire or cut gives the reason. */
struct verdicts {
    const char *fire, *cut;
    size_t moved;   /* how many rows before this one the cut takes with it */
    size_t doubted; /* how many rows are in doubt, with this one */
    bool refused;
};

static bool feed(struct turn *turn, struct window **window, const weir_row *row,
                 enum showing showing, bool leads);

bool verdict_ask_once(struct turn *turn, const weir_row *row) {
    for (size_t i = 0; i < turn->stage->asker_count; i++) {
        struct trigger *trigger = &turn->stage->askers[i];
        const weir_child *child = trigger->child;
        if (child->plugin->window_state.size)
            continue;
        trigger->answer = child->plugin->on_record(child->self, child->host, NULL, row);
        if (trigger->answer == WEIR_REFUSED)
            return false;
    }
    return true;
}

static weir_verdict answer_of(const struct trigger *trigger, struct window *window,
                              const weir_row *row, enum showing showing) {
    const weir_child *child = trigger->child;
    if (child->plugin->window_state.size)
        return child->plugin->on_record(child->self, child->host, window->states + trigger->offset,
                                        row);
    bool holds = showing == ARRIVING || (showing == MOVED_CAUSE && trigger->answer == WEIR_FIRE);
    return holds ? trigger->answer : WEIR_PASS;
}

static struct verdicts ask(struct turn *turn, struct window *window, const weir_row *row,
                           enum showing showing) {
    struct verdicts verdicts = {0};
    for (size_t i = 0; i < turn->stage->asker_count && !verdicts.refused; i++) {
        const struct trigger *trigger = &turn->stage->askers[i];
        weir_verdict answer = answer_of(trigger, window, row, showing);
        if (answer == WEIR_PASS && !window->doubts)
            continue;
        size_t run = window->doubts ? window->doubts->runs[i] : 0;
        if (answer == WEIR_REFUSED) {
            verdicts.refused = true;
        } else if (answer == WEIR_DOUBT) {
            window_doubts(turn, window)->runs[i] = run + 1;
            verdicts.doubted = run < verdicts.doubted ? verdicts.doubted : run + 1;
        } else if (run) {
            window->doubts->runs[i] = 0;
        }
        if (answer == WEIR_FIRE && !verdicts.fire)
            verdicts.fire = trigger->child->use;
        if (answer == WEIR_CUT && (!verdicts.cut || run > verdicts.moved)) {
            verdicts.cut = trigger->child->use;
            verdicts.moved = run;
        }
    }
    return verdicts;
}

/* Fires a session as one that ends at `time`, and gives the one that starts there. */
static struct window *split(struct turn *turn, struct window *window, int64_t time,
                            const char *reason) {
    const struct stage *stage = turn->stage;
    int64_t end = window->end;
    bool sealed = window->sealed;
    /* A row that comes out of order does not move the cut back past rows before it. */
    time = greater(time, window->count ? greater(window->last, window->start) : window->start);
    window->end = time; /* just for the result: the session before may end there too */
    window_emit(turn, window, reason);
    window->end = end;
    if (stage->allowed_lateness && stage->ordered && is_live(turn) && time > window->start) {
        timeline_move_end(turn->line, window, time);
        struct window *next = window_open(turn, time, end);
        next->sealed = sealed;
        next->heard = window->heard;
        window->sealed = true;
        expiry_watch(turn, window);
        window = next;
    } else {
        window_clear_totals(turn, window);
        window->start = time;
    }
    window->opened_by_cut = stage->ordered;
    return window;
}

/* Fires before `row` and the rows that the cut moves, and shows them to the next result. */
static bool cut(struct turn *turn, struct window **window, const weir_row *row,
                enum showing showing, const struct verdicts *verdicts) {
    const struct aggregates *aggregates = &turn->stage->aggregates;
    bool had_doubts = (*window)->doubts;
    window_settle(turn, *window, verdicts->moved);
    struct list moved = window_take_doubted(turn, *window);
    const weir_row *rows = moved.items;
    if (turn->stage->kind == SESSION)
        *window = split(turn, *window, moved.count ? rows->time : row->time, verdicts->cut);
    else
        window_emit(turn, *window, verdicts->cut);
    for (size_t i = 0; i < moved.count; i++) {
        weir_row again = row_revive(turn, rows[i]);
        if (aggregates_read(aggregates, turn->host, &again, false))
            feed(turn, window, &again, MOVED, i == 0);
        row_discard(turn->host, &rows[i]);
    }
    bool leads = !moved.count;
    list_free(turn->host, &moved, sizeof *rows);
    return (!had_doubts || aggregates_read(aggregates, turn->host, row, false)) &&
           feed(turn, window, row, showing == ARRIVING ? MOVED_CAUSE : showing, leads);
}

/* Whether the watermark has passed the window, so that each further row fires it again. */
static bool fires_at_once(const struct turn *turn, const struct window *window) {
    return is_live(turn) && window->end - 1 <= turn->watermark;
}

/* `leads` means that nothing in the window comes before the row, so that there is nothing to cut.
 * A cut may put another window in `*window`. */
static bool feed(struct turn *turn, struct window **window, const weir_row *row,
                 enum showing showing, bool leads) {
    struct verdicts verdicts = ask(turn, *window, row, showing);
    if (verdicts.refused)
        return false;
    if (verdicts.cut && !leads)
        return cut(turn, window, row, showing, &verdicts);
    struct window *taker = *window;
    if (showing == ARRIVING)
        taker->start = lesser(taker->start, row->time);
    if (verdicts.doubted && !verdicts.fire && !fires_at_once(turn, taker)) {
        *(weir_row *)list_add(turn->host, &taker->doubts->rows, sizeof *row) =
            row_keep(turn->host, *row);
        window_settle(turn, taker, verdicts.doubted);
        return true;
    }
    if (taker->doubts) {
        window_settle(turn, taker, 0);
        aggregates_read(&turn->stage->aggregates, turn->host, row, false);
    }
    if (!window_add(turn, taker, row))
        return false;
    if (verdicts.fire)
        window_emit(turn, taker, verdicts.fire);
    return true;
}

bool verdict_feed(struct turn *turn, struct window *window, const weir_row *row) {
    bool is_new = window->heard == WEIR_TIME_START;
    window->heard = greater(window->heard, turn->arrived);
    bool taken = feed(turn, &window, row, ARRIVING, is_new);
    if (fires_at_once(turn, window))
        window_fire(turn, window, "watermark");
    if (is_live(turn))
        expiry_watch(turn, window);
    return taken;
}

/* Fires the windows that have received nothing for the stage's patience.
 *
 * A row counts as received when it arrives, though it may then be held for ordering: by the host if
 * it is for a live window, and here if it is for the backlog, which no watermark puts in order.
 */
#include <stdlib.h>

#include "window.h"

enum {
    /* A look at a key takes time in proportion to its rows and windows, so the next is put off by a
     * millisecond for every so many of them, but by no more than this share of the patience. */
    ITEMS_PER_MILLISECOND = 16,
    LONGEST_DELAY_SHARE = 8,
};

/* One look at a key. */
struct look {
    int64_t threshold; /* what arrived at or before this has been quiet for long enough */
    int64_t oldest;    /* the first arrival after that */
    int64_t items;
};

/* A pass over held rows in order, which finds the last one in a window that has fallen quiet. */
struct scan {
    int64_t chain_start; /* of the run of rows less than a gap apart */
    int64_t recent;      /* the time of the last row so far that arrived after the threshold */
    int64_t until;
};

static const struct scan scan_start = {WEIR_TIME_END, WEIR_TIME_START, WEIR_TIME_START};

static bool is_recent(struct look *look, int64_t arrived) {
    look->items++;
    if (arrived > look->threshold)
        look->oldest = lesser(look->oldest, arrived);
    return arrived > look->threshold;
}

/* `next` is the time of the row after this one, or WEIR_TIME_END. */
static void scan_row(const struct stage *stage, struct look *look, struct scan *scan,
                     const weir_held *held, int64_t next) {
    int64_t time = held->row.time;
    if (is_recent(look, held->arrived))
        scan->recent = time;
    scan->chain_start = lesser(scan->chain_start, time);
    /* Find the start of the last window that holds this row and not the next. */
    int64_t start = scan->chain_start;
    if (stage->kind == FIXED) {
        start = start_after(stage, lesser(time, next - stage->size)) - stage->slide;
        if (start + stage->size <= time)
            return;
    } else if (next != WEIR_TIME_END && (stage->kind == UNBOUNDED || next <= time + stage->gap)) {
        return;
    }
    scan->chain_start = WEIR_TIME_END;
    if (scan->recent < start)
        scan->until = time;
}

/* `held` is the time of the first row that is still held, for which later windows wait. */
static void fire_quiet(struct turn *turn, struct look *look, int64_t held) {
    const struct stage *stage = turn->stage;
    const char *reason = weir_ending(turn->host) ? "end" : stage->patient_use;
    for (struct window *window = turn->line->first, *next; window; window = next) {
        next = window->later;
        bool takes_held = held < window->end || (held == window->end && stage->kind == SESSION);
        if (is_recent(look, window->heard) || takes_held)
            continue;
        window_fire(turn, window, reason);
        if (!is_live(turn))
            window_close(turn, window);
    }
}

static weir_status look_at_live(struct turn *turn, struct look *look) {
    size_t count = 0, released = 0;
    const weir_held *held = turn->stage->ordered ? weir_held_rows(turn->host, &count) : NULL;
    struct scan scan = scan_start;
    for (size_t i = 0; i < count; i++)
        scan_row(turn->stage, look, &scan, &held[i],
                 i + 1 < count ? held[i + 1].row.time : WEIR_TIME_END);
    while (released < count && held[released].row.time <= scan.until)
        released++;
    int64_t still_held = released < count ? held[released].row.time : WEIR_TIME_END;
    weir_status status = released ? weir_release(turn->host, scan.until) : WEIR_OK;
    if (status == WEIR_OK)
        fire_quiet(turn, look, still_held);
    return status;
}

static int by_time(const void *left, const void *right) {
    const struct backlog_row *a = left, *b = right;
    int order = COMPARE(a->held.row.time, b->held.row.time);
    return order ? order : COMPARE(a->arrival, b->arrival);
}

/* How many of the sorted rows are to go on. A key that lags for good never falls quiet, so rows
 * also go on once they and all before them have waited for the whole patience. */
static size_t backlog_due(const struct turn *turn, struct look *look,
                          const struct backlog_row *rows, size_t count) {
    struct scan scan = scan_start;
    for (size_t i = 0; i < count; i++)
        scan_row(turn->stage, look, &scan, &rows[i].held,
                 i + 1 < count ? rows[i + 1].held.row.time : WEIR_TIME_END);
    size_t due = 0;
    while (due < count &&
           (rows[due].held.row.time <= scan.until || rows[due].held.arrived <= look->threshold))
        due++;
    return due;
}

static void look_at_backlog(struct turn *turn, struct look *look) {
    struct backlog *backlog = key_backlog(turn);
    struct backlog_row *rows = backlog->rows.items;
    int64_t still_held = WEIR_TIME_END;
    if (backlog->rows.count) {
        qsort(rows, backlog->rows.count, sizeof *rows, by_time);
        size_t due = backlog_due(turn, look, rows, backlog->rows.count);
        for (size_t i = 0; i < due; i++) {
            weir_row row = row_revive(turn, rows[i].held.row);
            turn->watermark = rows[i].watermark;
            turn->arrived = rows[i].held.arrived;
            if (aggregates_read(&turn->stage->aggregates, turn->host, &row, false))
                assign_backlog_row(turn, &row);
            row_discard(turn->host, &rows[i].held.row);
        }
        backlog->rows.count -= due;
        memmove(rows, rows + due, backlog->rows.count * sizeof *rows);
        if (backlog->rows.count)
            still_held = rows->held.row.time;
        else
            list_free(turn->host, &backlog->rows, sizeof *rows);
    }
    turn->line = &backlog->windows;
    fire_quiet(turn, look, still_held);
    turn->line = &turn->key->live;
}

void quiet_hold(struct turn *turn, const weir_row *row) {
    struct backlog *backlog = key_backlog(turn);
    struct backlog_row held = {
        {row_keep(turn->host, *row), turn->arrived}, turn->watermark, backlog->arrivals++};
    *(struct backlog_row *)list_add(turn->host, &backlog->rows, sizeof held) = held;
}

weir_status quiet_on_timer(struct turn *turn, const weir_timer *timer) {
    struct alarm *alarm = &turn->key->quiet;
    int64_t patience = turn->stage->patience;
    if (!alarm->set || alarm->time != timer->time)
        return WEIR_OK;
    int64_t now = greater(timer->time, weir_now(turn->host, WEIR_QUIET_CLOCK));
    struct look look = {weir_ending(turn->host) ? WEIR_TIME_END : now - patience, WEIR_TIME_END};
    if (turn->key->backlog)
        look_at_backlog(turn, &look);
    weir_status status = look_at_live(turn, &look);
    alarm->set = false;
    if (look.oldest != WEIR_TIME_END) {
        int64_t delay = lesser(look.items / ITEMS_PER_MILLISECOND, patience / LONGEST_DELAY_SHARE);
        alarm_by(turn->host, alarm, WEIR_QUIET_CLOCK, greater(look.oldest + patience, now + delay));
    }
    return status;
}

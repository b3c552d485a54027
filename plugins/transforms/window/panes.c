/* Sliding windows as panes: the stretches between one start or end of a window and the next.
 *
 * A window is split at a pivot, which lies on a grid about one size apart. The totals from each
 * pane up to the pivot, and from the pivot on, are kept for the following windows, so a result
 * takes a few merges however many panes it spans. They follow from the panes, and are not saved.
 */
#include "window.h"

struct halves {
    struct window *tails; /* linked by `later`: from each pane's start to the pivot */
    struct window *head;  /* from the pivot to the end of the last window that fired */
};

static void drop_tails_before(struct turn *turn, struct halves *halves, int64_t time) {
    while (halves->tails && halves->tails->start < time) {
        struct window *tail = halves->tails;
        halves->tails = tail->later;
        window_free(turn, tail);
    }
}

void panes_drop_halves(struct turn *turn) {
    struct halves *halves = turn->key->halves;
    if (!halves)
        return;
    drop_tails_before(turn, halves, WEIR_TIME_END);
    window_free(turn, halves->head);
    weir_free(turn->host, halves, sizeof *halves);
    turn->key->halves = NULL;
}

static struct halves *halves_at(struct turn *turn, int64_t pivot) {
    struct halves *halves = turn->key->halves;
    if (halves && halves->head->start == pivot)
        return halves;
    panes_drop_halves(turn);
    halves = turn->key->halves = weir_allocate(turn->host, sizeof *halves);
    halves->head = window_new(turn, pivot, pivot);
    struct window *beyond = timeline_after(turn->host, turn->line, pivot);
    for (struct window *pane = beyond ? beyond->earlier : turn->line->last; pane;
         pane = pane->earlier) {
        struct window *tail = window_new(turn, pane->start, pivot);
        window_merge(turn, tail, pane, false);
        if (halves->tails)
            window_merge(turn, tail, halves->tails, false);
        tail->later = halves->tails;
        halves->tails = tail;
    }
    return halves;
}

/* Moves the end of `totals` on to `end`, and adds the panes on the way. */
static void extend(struct turn *turn, struct window *totals, int64_t end) {
    for (struct window *pane = timeline_after(turn->host, turn->line, totals->end);
         pane && pane->end <= end; pane = pane->later)
        window_merge(turn, totals, pane, false);
    totals->end = end;
}

static void join_halves(struct turn *turn, struct window *whole, int64_t end) {
    const struct stage *stage = turn->stage;
    int64_t period = stage->size - stage->size % stage->slide;
    int64_t pivot = step_after(period, stage->offset + stage->size, end) - period;
    struct halves *halves = halves_at(turn, pivot);
    drop_tails_before(turn, halves, whole->start);
    extend(turn, halves->head, end);
    if (halves->tails)
        window_merge(turn, whole, halves->tails, false);
    window_merge(turn, whole, halves->head, false);
    whole->end = end;
}

static void watch(struct turn *turn, const struct window *pane) {
    wake_by(turn, end_after(turn->stage, greater(pane->start, turn->watermark + 1)) - 1);
}

void panes_add(struct turn *turn, const weir_row *row) {
    const struct stage *stage = turn->stage;
    if (turn->key->halves && row->time < turn->key->halves->head->end)
        panes_drop_halves(turn);
    struct window *pane = timeline_after(turn->host, turn->line, row->time);
    if (!pane || pane->start > row->time) {
        int64_t start = start_after(stage, row->time), end = end_after(stage, row->time);
        pane = window_open(turn, greater(start, end) - stage->slide, lesser(start, end));
        watch(turn, pane);
    }
    window_add(turn, pane, row);
}

void panes_pass(struct turn *turn, const char *reason) {
    const struct stage *stage = turn->stage;
    struct timeline *line = turn->line;
    int64_t end = turn->watermark + 1, start = end - stage->size;
    struct window *whole = window_new(turn, start, start);
    /* Halves of totals that grow would hold each value many times over. */
    if (stage->reduce || stage->aggregates.grow)
        extend(turn, whole, end);
    else
        join_halves(turn, whole, end);
    window_emit(turn, whole, reason);
    window_free(turn, whole);
    while (line->first && line->first->start < start + stage->slide)
        window_close(turn, line->first);
    if (line->first)
        watch(turn, line->first);
}

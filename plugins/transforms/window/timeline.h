/* A key's windows in order of their ends, which differ. Every operation takes amortised logarithmic
 * time, and finding the oldest or the newest takes constant time.
 */
#ifndef WINDOW_TIMELINE_H
#define WINDOW_TIMELINE_H

#include <weir.h>

struct doubts;
struct node;

/* A window, or a pane of several. See timeline_move_end(). */
struct window {
    int64_t start, end;
    struct window *earlier, *later;
    int64_t count;       /* of the rows in the totals */
    int64_t first, last; /* their times */
    int64_t heard;       /* when its newest row arrived, on the quiet clock */
    struct doubts *doubts;
    bool fresh;                /* the totals hold a row that no result has counted */
    bool opened_by_cut;        /* a session whose start cannot move */
    bool sealed;               /* a session whose end cannot move */
    _Alignas(8) char states[]; /* of the aggregates or the reducer, then of the triggers */
};

/* Empty when zeroed. */
struct timeline {
    struct window *first, *last;
    struct node *index; /* NULL until a search has far to go */
};

struct window *timeline_search(weir_host *host, struct timeline *line, int64_t time);

/* The first window that ends after `time`, or NULL. */
static inline struct window *timeline_after(weir_host *host, struct timeline *line, int64_t time) {
    struct window *last = line->last;
    if (!last || last->end <= time)
        return NULL;
    if (!last->earlier || last->earlier->end <= time)
        return last;
    return line->first->end > time ? line->first : timeline_search(host, line, time);
}

void timeline_insert(weir_host *host, struct timeline *line, struct window *window);
void timeline_remove(weir_host *host, struct timeline *line, struct window *window);

void timeline_reindex(struct timeline *line, int64_t old_end, int64_t end);

/* Gives a window another end, which must stay between those of its neighbours. */
static inline void timeline_move_end(struct timeline *line, struct window *window, int64_t end) {
    if (line->index && end != window->end)
        timeline_reindex(line, window->end, end);
    window->end = end;
}

#endif

/* The rows that a store holds until the watermark says that none can come before them.
 *
 * Rows a little ahead of the watermark go on a wheel with a slot for each millisecond, so that they
 * are sorted at no cost. The rest go in a queue, and from there may go to disk.
 */
#ifndef STATE_REORDER_H
#define STATE_REORDER_H

#include <weir/state.h>

#include "state/queue.h"

struct store;

/* A copy of the row's record lies behind it. */
struct held {
    weir_held public;
    uint64_t sequence;            /* of its arrival, which breaks ties */
    struct entry *entry;          /* NULL once it has been taken ahead of its turn */
    struct held *earlier, *later; /* of the same key, by arrival */
    struct held *next;            /* in its slot of the wheel, a ring */
    size_t size;
};

struct reorder {
    int64_t first;       /* the time of the first row; WEIR_TIME_END if there is none */
    struct held **wheel; /* each slot's last row */
    uint64_t *occupied;  /* a bit for each slot */
    size_t span, wheel_count;
    int64_t wheel_first;
    struct queue far;    /* ranked by sequence */
    size_t far_size;     /* of the rows in it */
    struct spill *spill; /* may be NULL */
};

void reorder_init(struct reorder *reorder, int64_t out_of_order);
void reorder_free(struct reorder *reorder);
size_t reorder_size(const struct reorder *reorder);

/* Holds a copy of a row for the current key. Nothing held may be at or before `watermark`. */
void reorder_hold(struct store *store, const weir_held *row, uint64_t sequence, int64_t watermark);
/* Removes the first row and makes its entry current, or gives NULL for a row that is gone already.
 * Give it to reorder_discard() afterwards. Those up to the watermark are expected to follow. */
struct held *reorder_take(struct store *store, int64_t watermark);
void reorder_discard(struct store *store, struct held *held);

/* Moves the queue's rows to the spill, where their keys no longer see them. */
void reorder_spill(struct store *store);
/* After rows have come into the spill by another way. */
void reorder_find_first(struct reorder *reorder);

/* Takes a row from its key ahead of its turn. It stays readable until that turn. */
void reorder_withdraw(struct store *store, struct held *held);
/* The current key's rows in order, in scratch memory. */
struct held **reorder_rows(struct store *store, size_t *count);

#endif

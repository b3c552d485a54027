/* What waits for its time, earliest first.
 *
 * A large heap misses the cache at every level, and cannot tell what comes next but one. So when
 * much of it falls due at once, that part is sorted into a run.
 */
#ifndef STATE_QUEUE_H
#define STATE_QUEUE_H

#include <stdint.h>

#include "base/memory.h"

struct appointment {
    int64_t time;
    uint64_t rank[2]; /* among equal times */
    union {
        struct entry *entry; /* whose key decides among equal ranks */
        struct held *held;   /* no two have the same rank */
    };
};

/* Empty when zeroed. */
struct queue {
    const struct appointment *first; /* NULL if there is none */
    VECTOR(struct appointment) heap, run;
    size_t taken;   /* of the run */
    size_t counted; /* so many of the heap were found due, too few for a run, and are still there */
};

void queue_add(struct queue *queue, struct appointment appointment);
void queue_drop_first(struct queue *queue);
/* A hint that all up to this time are about to be dropped. It may move `first`, to an equal one. */
void queue_expect(struct queue *queue, int64_t time);
void queue_free(struct queue *queue);

/* One that is likely to be first after so many more, or NULL. */
static inline const struct appointment *queue_ahead(const struct queue *queue, size_t distance) {
    size_t at = queue->taken + distance;
    return at < queue->run.count ? &queue->run.items[at] : NULL;
}

static inline size_t queue_size(const struct queue *queue) {
    return (queue->heap.capacity + queue->run.capacity) * sizeof(struct appointment);
}

#endif

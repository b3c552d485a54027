/* The earliest of many times that change. */
#ifndef HOLDS_H
#define HOLDS_H

#include <weir.h>

struct hold {
    int64_t time;
    size_t *place;
};

/* Empty when zeroed. Its memory goes with the instance. */
struct holds {
    struct hold *heap; /* from 1 to `count` */
    size_t count, capacity;
    size_t removed; /* of `count` */
};

/* Adds or moves a hold; WEIR_TIME_END removes it. `place` is the holder's, which starts as 0 and
 * must stay at its address while it holds. */
void holds_set(weir_host *host, struct holds *holds, size_t *place, int64_t time);

/* WEIR_TIME_END if there is none. */
static inline int64_t holds_earliest(const struct holds *holds) {
    return holds->count ? holds->heap[1].time : WEIR_TIME_END;
}

#endif

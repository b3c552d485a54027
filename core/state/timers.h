/* A store's timers. Each key has its own, and for each clock a queue has the keys by their next. */
#ifndef STATE_TIMERS_H
#define STATE_TIMERS_H

#include <weir/plugin.h>

#include "state/queue.h"

struct store;

enum {
    CLOCK_COUNT = WEIR_QUIET_CLOCK + 1
};

struct timer {
    int64_t time;
    uint32_t tag;
    uint16_t member;
    bool appointed; /* the queue has its key for this time */
};

/* A heap, in which equal timers may lie until they fire as one or it is full. */
struct timer_list {
    struct timer *items;
    uint32_t count, capacity;
};

struct timers {
    struct queue queues[CLOCK_COUNT]; /* ranked by the start of the key */
};

void timers_set(struct store *store, struct entry *entry, weir_clock clock, struct timer timer);
/* For each key in which the family's head has state. */
void timers_set_for_all(struct store *store, weir_clock clock, int64_t time);
/* Removes the next timer, by time and then key, and makes its entry current. There must be one.
 * Those up to `now` are expected to follow. */
struct timer timers_take(struct store *store, weir_clock clock, int64_t now);
/* Removes all of an entry's timers. */
void timers_clear(struct store *store, struct entry *entry);
/* After timers_clear(), and before anything is asked of the queues. */
void timers_settle(struct store *store);

size_t timers_size(const struct timers *timers);
void timers_free(struct timers *timers);

/* Whether a timer is set for `time` or before. */
static inline bool timers_due(const struct timers *timers, weir_clock clock, int64_t time) {
    return timers->queues[clock].first && timers->queues[clock].first->time <= time;
}

/* WEIR_TIME_END if there is none. */
static inline int64_t timers_next(const struct timers *timers, weir_clock clock) {
    return timers->queues[clock].first ? timers->queues[clock].first->time : WEIR_TIME_END;
}

#endif

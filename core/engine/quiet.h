/* The quiet clock: wall time, less the time in which silence proves nothing, because a source has
 * input that weir has not got round to. */
#ifndef ENGINE_QUIET_H
#define ENGINE_QUIET_H

#include <stddef.h>
#include <stdint.h>

#include "io/clock.h"

/* Catching up within this many milliseconds is no back-pressure. */
enum {
    QUIET_SLACK = 50
};

struct quiet_clock {
    int64_t time, since; /* what it showed when the steady clock showed `since` */
    size_t behind;       /* how many sources are; it stands still meanwhile */
    bool is_driven;      /* only setting `time` moves it */
};

static inline int64_t quiet_now(const struct quiet_clock *clock) {
    return clock->behind || clock->is_driven ? clock->time
                                             : clock->time + clock_steady() - clock->since;
}

static inline void quiet_fall_behind(struct quiet_clock *clock) {
    if (!clock->behind++ && !clock->is_driven) {
        int64_t now = clock_steady();
        clock->time += now - clock->since;
        clock->since = now;
    }
}

static inline void quiet_catch_up(struct quiet_clock *clock) {
    if (!--clock->behind) {
        int64_t now = clock_steady();
        if (now - clock->since > QUIET_SLACK)
            clock->since = now;
    }
}

#endif

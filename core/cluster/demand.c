#include "cluster/demand.h"

#include <math.h>

#include "base/memory.h"

#define TARGET_SECONDS 20.0
/* A rate decays and never reaches 0. Below this, in rows a second, a part is idle. */
#define LEAST_RATE 0.1

size_t demand_workers(const struct demand *demand) {
    bool is_busy = demand->rate >= LEAST_RATE;
    if (!is_busy && !demand->pending && !demand->is_behind && !demand->is_restless)
        return 0;
    double now = (double)demand->workers, wanted = now;
    if (is_busy)
        wanted = ceil((double)demand->pending / demand->rate / TARGET_SECONDS * now);
    else if (!demand->pending)
        wanted = 1;
    if (demand->is_behind)
        wanted = fmax(wanted, now + 1);
    if (demand->is_held_up)
        wanted = fmin(wanted, now);
    return (size_t)fmin(fmax(wanted, 1), (double)demand->task_count);
}

#include "cluster/demand.h"

#include <math.h>

#include "base/memory.h"

#define TARGET_SECONDS 20.0

size_t demand_workers(const struct demand *demand) {
    bool is_busy = demand->rate > 0;
    if (!is_busy && !demand->pending && !demand->is_behind && !demand->is_restless)
        return 0;
    double now = (double)demand->workers, wanted = now;
    if (is_busy)
        wanted = fmax(ceil((double)demand->pending / demand->rate / TARGET_SECONDS * now),
                      demand->is_behind ? now + 1 : 0);
    else if (!demand->pending && !demand->is_behind)
        wanted = 1;
    if (demand->is_held_up)
        wanted = fmin(wanted, now);
    return (size_t)fmin(fmax(wanted, 1), (double)demand->task_count);
}

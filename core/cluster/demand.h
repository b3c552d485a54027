/* How many workers a part's backlog calls for. */
#ifndef CLUSTER_DEMAND_H
#define CLUSTER_DEMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct demand {
    size_t task_count;
    size_t workers;   /* that run any of them */
    uint64_t pending; /* rows in its buffers */
    double rate;      /* of all its tasks together */
    bool is_behind;   /* its source has more than it keeps up with, or its buffer is full */
    bool is_held_up;  /* by a full buffer after it */
    bool is_restless; /* it has work that needs no input, or has never run */
};

/* Enough to work the backlog off in 20 s, but no more than now while the hold-up is downstream or
 * nothing gets through. */
size_t demand_workers(const struct demand *demand);

#endif

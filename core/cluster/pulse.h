/* What a worker's lease tells of each of its tasks, for the census. */
#ifndef CLUSTER_PULSE_H
#define CLUSTER_PULSE_H

#include "cluster/task.h"

/* Keeps the last look at a task. Ready when zeroed. */
struct pulse {
    int64_t engine, time, quiet;
    uint64_t taken;
    double rate;
    int64_t busy_until, held_up_until; /* on the steady clock */
};

/* Null while the task does not run. Otherwise a record of its `part` and `shard`, and
 *   rate      of the rows that its first stage takes, in a second; 0 after a few seconds of none
 *   behind    its source has more than it keeps up with
 *   held_up   a buffer after it is full, or has just been
 *   restless  as below
 *   resting   it is paused or waits for input, and a checkpoint has all that it has done. */
weir_value pulse_take(struct pulse *pulse, struct task *task, struct arena *arena);

/* Whether it has work that needs no new input: timers, calls, a backlog in a source or sink. */
bool pulse_is_restless(struct engine *engine);

#endif

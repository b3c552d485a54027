/* The tasks that a worker has, and their starting and stopping. */
#ifndef CLUSTER_SHIFT_H
#define CLUSTER_SHIFT_H

#include "cluster/pulse.h"

/* Only the worker's thread changes it. */
struct shift {
    const struct site *site;
    pthread_mutex_t lock; /* for changes to `tasks`; it comes before their pilots' */
    struct task **tasks;  /* by number, or NULL */
    struct pulse *pulses;
    bool *is_over;
    bool paused;
    bool has_failed; /* with the first such task's outcome and failure */
    enum outcome outcome;
    struct problem failure;
};

void shift_init(struct shift *shift, const struct site *site);
/* Once it has no tasks. */
void shift_free(struct shift *shift);

/* Starts the tasks that are `wanted`, by number, and stops the others; with NULL, all. */
void shift_keep(struct shift *shift, const bool *wanted);
void shift_abandon(struct shift *shift);
/* Frees the tasks that have ended, and gives how many are left. */
size_t shift_reap(struct shift *shift);
void shift_pause(struct shift *shift, bool paused);

/* Has the senders tick, and gives the pulse of each task that runs. */
weir_value shift_beat(struct shift *shift, struct arena *arena);

#endif

/* A task on a worker, with a thread of its own: it claims the task's manifest, fetches its state,
 * runs its slice of the plan, and hands it back. */
#ifndef CLUSTER_TASK_H
#define CLUSTER_TASK_H

#include "cluster/board.h"
#include "cluster/manifest.h"
#include "cluster/slice.h"
#include "run/run.h"

/* What a worker's tasks share. Only its `term` changes while there are any. */
struct site {
    const struct layout *layout;
    const struct depot *depot;
    struct board *board;
    const struct run *host; /* has the loop, the threads and the monitor */
    const char *worker;     /* its id */
    int64_t
        term; /* of its lease, which is a new one after it has run out; for the worker's thread */
    /* Folders. A task that can move has only a copy of its state in the first. A pinned one has the
     * state itself in the second, which the machine's workers share. */
    const char *cache, *home;
};

enum task_end {
    TASK_UNFINISHED,
    TASK_RELEASED,
    TASK_OVER,
    TASK_LOST, /* it was abandoned, or another worker has it */
    TASK_FAILED,
};

struct task {
    struct ties ties;
    const struct site *site;
    const struct cluster_part *part;
    size_t shard;
    int64_t term;
    struct slice slice;
    struct run run;
    struct caller caller;
    struct manifest manifest;
    int64_t *clocks; /* how far each receiver lets the quiet clock run; under the engine's lock */
    _Atomic uint64_t epoch; /* 0 until it is claimed */
    atomic_bool is_abandoned;
    _Atomic enum task_end end;
    enum outcome outcome; /* if it has failed, with the run's failure */
    pthread_t thread;
};

static inline struct task *task_of(const struct engine *engine) {
    return CONTAINER_OF(engine->setup.ties, struct task, ties);
}

/* The rest are for the worker's thread. */

struct task *task_start(const struct site *site, const struct cluster_part *part, size_t shard,
                        bool paused, size_t neighbours);
/* Has it take a last checkpoint, and release its manifest. */
void task_stop(struct task *task);
/* Has it end at once, and publish nothing more. */
void task_abandon(struct task *task);
/* Waits for its thread. */
void task_free(struct task *task);

/* Its engine, or NULL, which stays until task_leave(). Any thread may call these. */
struct engine *task_enter(struct task *task);
void task_leave(struct task *task);

#endif

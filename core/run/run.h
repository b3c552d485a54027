/* A run of a pipeline: where it starts from, its tables, and its restarts after a failure. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "run/pilot.h"
#include "run/rejects.h"

struct run {
    const struct plan *plan;
    struct loop *loop;
    size_t threads;
    bool fresh, drain;

    /* The rest is set by run_init(). */
    struct pilot pilot; /* keeps the last engine, with its counts */
    struct vault vault;
    struct rejects rejects;
    struct problem failure;
};

void run_init(struct run *run);
/* Never gives OUTCOME_RETRY. */
enum outcome run_execute(struct run *run);
void run_free(struct run *run);

/* Whether a checkpoint of the plan can be resumed from. If not, a stop ends the input. */
bool plan_can_resume(const struct plan *plan);

#endif

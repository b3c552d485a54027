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
    struct monitor *monitor; /* may be NULL */
    struct checkpoint_hook checkpointed;
    struct ties *ties; /* NULL unless the plan is a slice */

    /* The rest is set by run_init(). */
    struct pilot pilot; /* keeps the last engine, with its counts */
    struct vault vault;
    struct rejects rejects;
    struct problem failure;
    bool has_run;
};

void run_init(struct run *run);
/* Locks the state folder. False with the run's failure. */
bool run_open(struct run *run);
/* Opens it if need be, and never gives OUTCOME_RETRY. After pilot_reset() it may be called again,
 * with another plan that has the same state folder. */
enum outcome run_execute(struct run *run);
/* Lets go of the state folder. The last engine stays with the pilot. */
void run_close(struct run *run);
/* The same, and frees that engine. */
void run_free(struct run *run);

/* Whether a checkpoint of the plan can be resumed from. If not, a stop ends the input. */
bool plan_can_resume(const struct plan *plan);

#endif

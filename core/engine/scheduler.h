/* Worker threads, each of which runs whichever step furthest downstream has work. So batches leave
 * before more come in, and tend to stay in one core's cache. */
#ifndef ENGINE_SCHEDULER_H
#define ENGINE_SCHEDULER_H

#include "engine/engine.h"

struct workers {
    VECTOR(pthread_t) threads;
};

void scheduler_start(struct engine *engine, struct workers *workers);
/* Waits for the steps that are running. */
void scheduler_halt(struct engine *engine, struct workers *workers);

/* Under the lock: whether a free worker would find a step to run. */
bool scheduler_has_work(const struct engine *engine);
/* Under the lock: a step may have become ready. */
void scheduler_notify(struct engine *engine);
/* Ends a step's parking, now or when its run() returns. For any thread, without the lock. */
void step_wake(struct step *step);

/* Keeps workers from a step with one seat, and waits until they have left it. */
struct context *step_claim(struct step *step);
void step_yield(struct step *step);
/* The same for any other thread, and a step that the engine's own never claims. NULL, with nothing
 * to leave, unless the engine runs and the step is free within `patience`. */
struct context *step_visit(struct step *step, int64_t patience);
void step_leave(struct step *step);

/* Under the lock: warns of steps that have been in one call for long. */
void scheduler_report_stuck(struct engine *engine);

#endif

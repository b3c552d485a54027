/* What other threads may do to a succession of engines: stop it, and look at the present one. */
#ifndef RUN_PILOT_H
#define RUN_PILOT_H

#include "engine/engine.h"

struct pilot {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    struct engine *engine; /* the latest, or NULL */
    bool stopping;
    bool interrupted; /* it stops only to go on again, so its input must not end */
};

void pilot_init(struct pilot *pilot);
/* Frees the engine before, if there is one. `engine` may be NULL. */
struct engine *pilot_board(struct pilot *pilot, struct engine *engine);
void pilot_stop(struct pilot *pilot);
void pilot_interrupt(struct pilot *pilot);
/* Takes a stop or an interruption back, once the run has returned, and frees its engine. */
void pilot_reset(struct pilot *pilot);
/* Waits so long, which may be NEVER. False if it has been stopped. */
bool pilot_pause(struct pilot *pilot, int64_t delay);

#endif

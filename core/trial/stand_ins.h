/* The plugins that take the place of a pipeline's sources, tables and sinks. What they hold is
 * outside the engine, and lasts through a restart. */
#ifndef TRIAL_STAND_INS_H
#define TRIAL_STAND_INS_H

#include <pthread.h>

#include "trial/suite.h"

#define STAND_IN "stand-in" /* their `use` */

enum role {
    ROLE_SOURCE,
    ROLE_TABLE,
    ROLE_SINK,
    ROLE_TAP, /* a sink that was added to read a stage or port */
};

struct stand_in {
    enum role role;
    const char *name;  /* as the test knows it */
    const char *stage; /* as the plan does */

    pthread_mutex_t lock; /* for the rest */
    weir_host *host;      /* while a source is open */
    VECTOR(const struct action *) input;
    size_t current, progress; /* which input is being read, and its records or bytes so far */
    uint32_t partition;
    weir_buffer output; /* JSON Lines */
};

/* Stays where it is once cast_init() has run. */
struct cast {
    weir_plugin plugins[2];
    VECTOR(struct stand_in *) members;
};

void cast_init(struct cast *cast);
void cast_free(struct cast *cast);
struct stand_in *cast_add(struct cast *cast, enum role role, const char *name, const char *stage);

/* Has a source read what an action sends, or end, after all that it was given before. */
void stand_in_give(struct stand_in *source, const struct action *action);
/* The JSON Lines that a sink has had since the last call, for the caller to free. */
weir_buffer stand_in_take(struct stand_in *sink);

#endif

/* A worker's view of its whole cluster. It takes a census on a thread of its own, and only when it
 * is asked, so that nobody who asks waits long for JetStream. */
#ifndef ADMIN_LOOKOUT_H
#define ADMIN_LOOKOUT_H

#include <pthread.h>

#include "cluster/depot.h"

struct lookout {
    pthread_t thread;
    atomic_bool stopping;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    const struct depot *depot; /* NULL unless it is started */
    bool is_asked;
    int64_t taken; /* on the steady clock; 0 before the first try */
    struct arena arena;
    weir_value census; /* or null, with the problem */
    struct problem problem;
};

void lookout_init(struct lookout *lookout);
void lookout_start(struct lookout *lookout, const struct depot *depot);
void lookout_stop(struct lookout *lookout);

/* A recent census, as census.h describes it; or null, with the problem. It may wait for a second,
 * so hold no lock. For any thread, at any time. */
weir_value lookout_ask(struct lookout *lookout, struct arena *arena, struct problem *problem);

#endif

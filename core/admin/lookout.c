#include "admin/lookout.h"

#include "cluster/census.h"
#include "io/clock.h"
#include "io/loop.h"

/* A census of this age is given at once. An older one is, if the next takes too long. */
#define FRESH (SECOND * 8 / 10)
#define STALE (5 * SECOND)
#define PATIENCE SECOND

void lookout_init(struct lookout *lookout) {
    *lookout = (struct lookout){0};
    pthread_mutex_init(&lookout->lock, NULL);
    clock_init_condition(&lookout->changed);
}

/* Under the lock, which it lets go of meanwhile. */
static void take_census(struct lookout *lookout) {
    struct caller caller = {lookout->depot, PATIENCE / 2, &lookout->stopping};
    struct arena arena = {0};
    weir_value census;
    pthread_mutex_unlock(&lookout->lock);
    if (census_take(&caller, &arena, &census))
        problem_set(&caller.problem, "no worker has started the pipeline yet");
    pthread_mutex_lock(&lookout->lock);
    arena_free(&lookout->arena);
    lookout->census = value_copy(&lookout->arena, census);
    lookout->problem = caller.problem;
    lookout->taken = clock_steady();
    lookout->is_asked = false;
    pthread_cond_broadcast(&lookout->changed);
    arena_free(&arena);
}

static void *serve(void *data) {
    struct lookout *lookout = data;
    pthread_mutex_lock(&lookout->lock);
    while (lookout->depot) {
        if (lookout->is_asked)
            take_census(lookout);
        else
            clock_wait(&lookout->changed, &lookout->lock, NEVER);
    }
    lookout->taken = 0;
    arena_free(&lookout->arena);
    pthread_mutex_unlock(&lookout->lock);
    return NULL;
}

static void set_depot(struct lookout *lookout, const struct depot *depot) {
    pthread_mutex_lock(&lookout->lock);
    lookout->depot = depot;
    lookout->stopping = !depot;
    pthread_cond_broadcast(&lookout->changed);
    pthread_mutex_unlock(&lookout->lock);
}

void lookout_start(struct lookout *lookout, const struct depot *depot) {
    set_depot(lookout, depot);
    lookout->thread = thread_start(serve, lookout);
}

void lookout_stop(struct lookout *lookout) {
    set_depot(lookout, NULL);
    pthread_join(lookout->thread, NULL);
}

/* Under the lock. */
static bool has_census(const struct lookout *lookout, int64_t greatest_age) {
    return lookout->taken && clock_steady() - lookout->taken < greatest_age;
}

weir_value lookout_ask(struct lookout *lookout, struct arena *arena, struct problem *problem) {
    weir_value census = weir_null();
    pthread_mutex_lock(&lookout->lock);
    if (!has_census(lookout, FRESH)) {
        lookout->is_asked = true;
        pthread_cond_broadcast(&lookout->changed);
        for (int64_t until = clock_steady() + PATIENCE, left = PATIENCE;
             lookout->depot && lookout->is_asked && left > 0; left = until - clock_steady())
            clock_wait(&lookout->changed, &lookout->lock, left);
    }
    if (!lookout->depot) {
        problem_set(problem, "this worker is not running");
    } else if (!has_census(lookout, STALE)) {
        problem_set(problem, "JetStream at %s has not answered", lookout->depot->server);
    } else {
        census = value_copy(arena, lookout->census);
        *problem = lookout->problem;
    }
    pthread_mutex_unlock(&lookout->lock);
    return census;
}

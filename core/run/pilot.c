#include "run/pilot.h"

void pilot_init(struct pilot *pilot) {
    *pilot = (struct pilot){0};
    pthread_mutex_init(&pilot->lock, NULL);
    clock_init_condition(&pilot->stopped);
}

struct engine *pilot_board(struct pilot *pilot, struct engine *engine) {
    pthread_mutex_lock(&pilot->lock);
    struct engine *before = pilot->engine;
    pilot->engine = engine;
    if (engine && pilot->stopping)
        engine_stop(engine);
    pthread_mutex_unlock(&pilot->lock);
    if (before)
        engine_free(before);
    return engine;
}

void pilot_stop(struct pilot *pilot) {
    pthread_mutex_lock(&pilot->lock);
    pilot->stopping = true;
    if (pilot->engine)
        engine_stop(pilot->engine);
    pthread_cond_broadcast(&pilot->stopped);
    pthread_mutex_unlock(&pilot->lock);
}

bool pilot_pause(struct pilot *pilot, int64_t delay) {
    pthread_mutex_lock(&pilot->lock);
    if (!pilot->stopping)
        clock_wait(&pilot->stopped, &pilot->lock, delay);
    bool going = !pilot->stopping;
    pthread_mutex_unlock(&pilot->lock);
    return going;
}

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
        engine_stop(engine, !pilot->interrupted);
    pthread_mutex_unlock(&pilot->lock);
    if (before)
        engine_free(before);
    return engine;
}

static void set_course(struct pilot *pilot, bool stopping, bool interrupted) {
    pthread_mutex_lock(&pilot->lock);
    pilot->stopping = stopping;
    pilot->interrupted = interrupted;
    if (stopping && pilot->engine)
        engine_stop(pilot->engine, !interrupted);
    pthread_cond_broadcast(&pilot->stopped);
    pthread_mutex_unlock(&pilot->lock);
}

void pilot_stop(struct pilot *pilot) {
    set_course(pilot, true, false);
}

void pilot_interrupt(struct pilot *pilot) {
    set_course(pilot, true, true);
}

void pilot_reset(struct pilot *pilot) {
    pilot_board(pilot, NULL);
    set_course(pilot, false, false);
}

bool pilot_pause(struct pilot *pilot, int64_t delay) {
    pthread_mutex_lock(&pilot->lock);
    if (!pilot->stopping)
        clock_wait(&pilot->stopped, &pilot->lock, delay);
    bool going = !pilot->stopping;
    pthread_mutex_unlock(&pilot->lock);
    return going;
}

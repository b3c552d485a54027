#include "engine/alarm.h"

#include "engine/scheduler.h"
#include "engine/sequencer.h"

static void ring(void *data) {
    struct engine *engine = data;
    pthread_mutex_lock(&engine->lock);
    engine->alarm_time = NEVER;
    pthread_mutex_unlock(&engine->lock);
    engine_tick(engine);
}

void alarm_start(struct engine *engine) {
    engine->alarm_time = NEVER;
    engine->alarm = watch_new(engine->setup.loop, ring, engine);
}

void alarm_set(struct engine *engine) {
    int64_t wall = NEVER, quiet = NEVER;
    for (size_t i = 0; i < engine->steps.count; i++) {
        const struct step *step = engine->steps.items[i];
        int64_t wall_due = step->due[WEIR_WALL_CLOCK], quiet_due = step->due[WEIR_QUIET_CLOCK];
        wall = LESSER(wall, wall_due);
        quiet = LESSER(quiet, quiet_due);
    }
    int64_t delay = NEVER;
    if (wall != NEVER)
        delay = time_plus(wall, -clock_wall());
    if (quiet != NEVER && !engine->quiet.is_driven)
        delay = LESSER(delay, time_plus(quiet, -quiet_now(&engine->quiet)));
    if (delay == NEVER)
        return;
    delay = GREATER(delay, 1);
    int64_t time = time_plus(clock_steady(), delay);
    if (time < engine->alarm_time) {
        engine->alarm_time = time;
        watch_after(engine->alarm, delay);
    }
}

void engine_tick(struct engine *engine) {
    pthread_mutex_lock(&engine->lock);
    sequencer_tick(engine);
    scheduler_notify(engine);
    pthread_mutex_unlock(&engine->lock);
}

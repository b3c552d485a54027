#include "engine/still.h"

#include "engine/barrier.h"
#include "engine/calls.h"
#include "engine/lane.h"
#include "engine/requests.h"
#include "engine/scheduler.h"

/* Whether the last checkpoint, or the closing, waits only for the thread that runs the engine. */
static bool is_concluding(const struct engine *engine) {
    bool barrier_in_flight = engine->barrier && !engine->barrier->arrived;
    return engine->halted || ((engine->ended || engine->stopping) && !barrier_in_flight);
}

static bool waits_for_another_thread(const struct step *step) {
    const struct context *context = step_context(step);
    const struct lane *lane = context ? lane_of(context) : NULL;
    return step->claimed || (lane && lane->calls && calls_are_out(lane->calls));
}

bool engine_is_still(struct engine *engine) {
    pthread_mutex_lock(&engine->lock);
    /* Until there are workers, steps are being restored without the lock. */
    bool still = engine->idle_workers && !engine->running && !is_concluding(engine) &&
                 !scheduler_has_work(engine);
    for (size_t i = 0; still && i < engine->steps.count; i++)
        still = !waits_for_another_thread(engine->steps.items[i]);
    for (size_t i = 0; still && i < engine->setup.plan->source_count; i++)
        still = !requests_are_out(&engine->accounts[i]);
    pthread_mutex_unlock(&engine->lock);
    return still;
}

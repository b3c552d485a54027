#include "engine/blocking.h"

#include "base/log.h"
#include "base/units.h"

enum {
    FASTEST_GROWTH = 4,
};

#define STOP_PATIENCE (5 * SECOND)

uint32_t blocking_wave_size(const struct engine *engine, uint32_t most) {
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        size_t wanted = engine->accounts[i].batch_size;
        if (wanted && wanted < most)
            most = (uint32_t)wanted;
    }
    return most;
}

/* The size applies to the sources' rows, of which a filter may have let only some through. */
static void pace(weir_host *host, size_t count, double load) {
    const struct context *context = context_of(host);
    if (!context->out)
        return;
    struct account *account = context->step->account;
    size_t present = account->batch_size;
    if (!present)
        return;
    size_t tried = GREATER(count, (size_t)context->out->wave.size);
    size_t fitting = (size_t)((double)tried / GREATER(load, 1.0 / FASTEST_GROWTH));
    account->batch_size =
        load > 1 ? LESSER(fitting + !fitting, present) : GREATER(fitting, present);
}

static bool can_fall_back(const struct engine *engine) {
    const struct plan *plan = engine->setup.plan;
    for (size_t i = 0; i < plan->source_count; i++)
        if (!stage_has(plan->stages.items[i], WEIR_REPLAYS))
            return false;
    return !engine->setup.drain;
}

static bool abandoned(weir_host *host) {
    struct engine *engine = engine_of(host);
    if (!engine)
        return true;
    pthread_mutex_lock(&engine->lock);
    bool halted = engine->halted;
    bool overdue = engine->stopping && clock_steady() - engine->stop_time > STOP_PATIENCE;
    pthread_mutex_unlock(&engine->lock);
    if (halted || !overdue || !can_fall_back(engine))
        return halted;
    log_line(LOG_WARNING, "%s is still busy, so the run stops at the checkpoint before",
             weir_about(host)->stage);
    engine_fail(engine, OUTCOME_STOPPED, "");
    return true;
}

static bool is_overworked(const struct step *step) {
    bool has_queue = false;
    for (size_t i = 0; i < step->inlet_count; i++)
        has_queue |= step->inlets[i].count != 0;
    return has_queue && (step->running == step->seat_count || step->is_parked);
}

static bool held_up(weir_host *host) {
    const struct step *own = context_of(host)->step;
    if (!own)
        return false;
    struct engine *engine = own->engine;
    bool found = false;
    pthread_mutex_lock(&engine->lock);
    for (size_t i = engine->steps.count - 1; engine->steps.items[i] != own; i--)
        found |= is_overworked(engine->steps.items[i]);
    pthread_mutex_unlock(&engine->lock);
    return found;
}

static void **shared(weir_host *host) {
    struct context *context = context_of(host);
    return context->step ? &context->step->account->shared : ARENA_NEW(context->scratch, void *, 1);
}

void blocking_offer(weir_api *api) {
    api->shared = shared;
    api->held_up = held_up;
    api->pace = pace;
    api->abandoned = abandoned;
}

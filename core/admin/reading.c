#include "admin/reading.h"

#include <time.h>

/* Rates are over one or two of these intervals, or else over a moment. */
#define INTERVAL (NANOS_PER_SECOND * 8 / 10)
#define STALE (3 * NANOS_PER_SECOND)
#define MOMENT (NANOS_PER_SECOND / 4)

struct readings {
    struct run_reading older, newer;
};

static void read_stage(struct stage_reading *reading, const struct account *account, int64_t now) {
    const struct gauge *gauge = &account->gauge;
    *reading = (struct stage_reading){account->counts, gauge->latencies,    gauge->mark,
                                      gauge->busy,     account->state_size, account->backlog,
                                      account->done,   account->total,      reading->inputs};
    for (size_t i = 0; i < account->stage->inputs.count; i++)
        reading->inputs[i] = gauge_edge(account, account->stage->inputs.items[i], now);
    /* Like an idle stream, one that has ended holds nothing back. */
    reading->mark.idle |= gauge->mark.watermark == WEIR_TIME_END;
}

/* A stage passes no watermark on where nothing after it needs one. It shows that of the input that
 * holds it back. */
static void inherit_mark(struct stage_reading *readings, const struct stage *stage) {
    struct mark *mark = &readings[stage->index].mark;
    for (size_t i = 0; i < stage->inputs.count; i++) {
        struct mark input = readings[stage->inputs.items[i].from->index].mark;
        if (i == 0 || (input.idle == mark->idle ? input.watermark < mark->watermark : mark->idle))
            *mark = input;
    }
}

void reading_take(struct run_reading *reading, const struct plan *plan, struct engine *engine) {
    *reading = (struct run_reading){0};
    reading->stages = ARENA_NEW(&reading->arena, struct stage_reading, plan->stages.count);
    for (size_t i = 0; i < plan->stages.count; i++)
        reading->stages[i] =
            (struct stage_reading){.mark.watermark = WEIR_TIME_START,
                                   .inputs = ARENA_NEW(&reading->arena, struct edge_reading,
                                                       plan->stages.items[i]->inputs.count)};
    if (!engine)
        return;
    pthread_mutex_lock(&engine->lock);
    reading->time = clock_nanos();
    /* Until it has started, its counts are still being restored. */
    if (engine->started) {
        reading->engine = engine->born;
        reading->quiet = quiet_now(&engine->quiet);
        reading->behind = engine->quiet.behind && !engine->halted;
    }
    for (size_t i = 0; i < plan->stages.count; i++) {
        read_stage(&reading->stages[i], &engine->accounts[i], reading->time);
        if (!engine->accounts[i].marks_wanted)
            inherit_mark(reading->stages, plan->stages.items[i]);
    }
    pthread_mutex_unlock(&engine->lock);
}

void readings_free(struct readings *readings) {
    if (!readings)
        return;
    arena_free(&readings->older.arena);
    arena_free(&readings->newer.arena);
    free(readings);
}

static bool is_comparable(const struct run_reading *then, const struct run_reading *now) {
    return now->engine && then->engine == now->engine && now->time - then->time < STALE;
}

const struct run_reading *readings_take(struct tenant *tenant, struct engine *engine,
                                        struct run_reading *now) {
    struct readings *kept = tenant->readings ? tenant->readings : NEW(struct readings);
    tenant->readings = kept;
    reading_take(now, tenant->run.plan, engine);
    if (!is_comparable(&kept->newer, now) || now->time - kept->newer.time >= INTERVAL) {
        arena_free(&kept->older.arena);
        kept->older = kept->newer;
        reading_take(&kept->newer, tenant->run.plan, engine);
    }
    if (is_comparable(&kept->older, now))
        return &kept->older;
    return is_comparable(&kept->newer, now) && kept->newer.time < now->time ? &kept->newer : now;
}

void readings_prepare(struct tenant *const *tenants, size_t count) {
    bool lacking = false;
    for (size_t i = 0; i < count; i++) {
        struct engine *engine = tenant_enter(tenants[i]);
        if (engine && tenants[i]->status == STATUS_ACTIVE) {
            struct run_reading now;
            lacking |= readings_take(tenants[i], engine, &now) == &now && now.engine;
            arena_free(&now.arena);
        }
        tenant_leave(tenants[i]);
    }
    if (lacking)
        nanosleep(&(struct timespec){0, MOMENT}, NULL);
}

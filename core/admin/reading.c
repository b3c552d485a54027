#include "admin/reading.h"

#include <time.h>

#include "engine/inspect.h"

/* Rates are over one or two of these intervals, or else over a moment. */
#define INTERVAL (NANOS_PER_SECOND * 8 / 10)
#define STALE (3 * NANOS_PER_SECOND)
#define MOMENT (NANOS_PER_SECOND / 4)

struct readings {
    struct run_reading older, newer;
};

static bool holds_back(struct mark mark, struct mark other) {
    return mark.idle == other.idle ? mark.watermark < other.watermark : other.idle;
}

/* A stage passes no watermark on where nothing after it needs one. It shows that of the input that
 * holds it back. */
static void read_mark(struct mark *marks, const struct account *account) {
    const struct stage *stage = account->stage;
    struct mark *mark = &marks[stage->index];
    *mark = account->gauge.mark;
    /* Like an idle stream, one that has ended holds nothing back. */
    mark->idle |= mark->watermark == WEIR_TIME_END;
    for (size_t i = 0; !account->marks_wanted && i < stage->inputs.count; i++) {
        struct mark input = marks[stage->inputs.items[i].from->index];
        if (i == 0 || holds_back(input, *mark))
            *mark = input;
    }
}

static void add_latencies(struct latencies *sum, const struct latencies *more) {
    sum->count += more->count;
    sum->sum += more->sum;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        sum->buckets[i] += more->buckets[i];
}

static void add_stage(struct stage_reading *reading, const struct account *account,
                      struct mark mark, int64_t now) {
    if (!reading->shards++ || holds_back(mark, reading->mark))
        reading->mark = mark;
    reading->counts.in += account->counts.in;
    reading->counts.out += account->counts.out;
    reading->counts.errors += account->counts.errors;
    reading->counts.unread += account->counts.unread;
    add_latencies(&reading->latencies, &account->gauge.latencies);
    reading->busy += account->gauge.busy;
    reading->state_size += account->state_size;
    reading->backlog += account->backlog;
    reading->done += account->done;
    reading->total += account->total;
    reading->has_keys |= inspect_can(account);
    for (size_t i = 0; i < account->stage->inputs.count; i++) {
        struct edge_reading edge = gauge_edge(account, account->stage->inputs.items[i], now);
        reading->inputs[i].sent += edge.sent;
        reading->inputs[i].pending += edge.pending;
        reading->inputs[i].pressed += edge.pressed;
    }
}

void reading_begin(struct run_reading *reading, const struct tenant *tenant) {
    const struct plan *plan = tenant->run.plan;
    *reading = (struct run_reading){0};
    if (!plan)
        return;
    struct arena *arena = &reading->arena;
    reading->clocks = ARENA_NEW(arena, struct clock_reading,
                                tenant->worker ? worker_layout(tenant->worker)->task_count : 1);
    reading->stages = ARENA_NEW(arena, struct stage_reading, plan->stages.count);
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        /* Another worker's stage holds nothing back here, and can be asked where a key is. */
        reading->stages[i] = (struct stage_reading){
            .mark = {WEIR_TIME_START, .idle = tenant->worker},
            .inputs = ARENA_NEW(arena, struct edge_reading, stage->inputs.count),
            .has_keys = tenant->worker && part_is_keyed(&(struct cluster_part){stage})};
    }
}

void reading_add(struct run_reading *reading, const struct tour *tour) {
    struct engine *engine = tour->engine;
    const struct plan *whole = tour->tenant->run.plan, *own = engine->setup.plan;
    struct mark *marks = ARENA_NEW(&reading->arena, struct mark, own->stages.count);
    pthread_mutex_lock(&engine->lock);
    reading->time = clock_nanos();
    /* Until it has started, its counts are still being restored. */
    if (engine->started) {
        reading->engines += (uint64_t)engine->born;
        reading->clocks[reading->clock_count++] = (struct clock_reading){
            quiet_now(&engine->quiet), engine->quiet.behind && !engine->halted};
    }
    for (size_t i = 0; i < own->stages.count; i++)
        read_mark(marks, &engine->accounts[i]);
    for (size_t i = 0; i < whole->stages.count; i++) {
        const struct account *account = tour_account(tour, whole->stages.items[i]);
        if (account)
            add_stage(&reading->stages[i], account, marks[account->stage->index], reading->time);
    }
    pthread_mutex_unlock(&engine->lock);
}

void reading_take(struct run_reading *reading, struct tenant *tenant) {
    reading_begin(reading, tenant);
    for (struct tour tour = {tenant}; tour_next(&tour);)
        reading_add(reading, &tour);
}

void readings_free(struct readings *readings) {
    if (!readings)
        return;
    arena_free(&readings->older.arena);
    arena_free(&readings->newer.arena);
    free(readings);
}

static bool is_comparable(const struct run_reading *then, const struct run_reading *now) {
    return now->engines && then->engines == now->engines && now->time - then->time < STALE;
}

const struct run_reading *readings_take(struct tenant *tenant, struct run_reading *now) {
    struct readings *kept = tenant->readings ? tenant->readings : NEW(struct readings);
    tenant->readings = kept;
    reading_take(now, tenant);
    if (!is_comparable(&kept->newer, now) || now->time - kept->newer.time >= INTERVAL) {
        arena_free(&kept->older.arena);
        kept->older = kept->newer;
        reading_take(&kept->newer, tenant);
    }
    if (is_comparable(&kept->older, now))
        return &kept->older;
    return is_comparable(&kept->newer, now) && kept->newer.time < now->time ? &kept->newer : now;
}

void readings_prepare(struct tenant *const *tenants, size_t count) {
    bool lacking = false;
    for (size_t i = 0; i < count; i++) {
        tenant_enter(tenants[i]);
        if (tenants[i]->status == STATUS_ACTIVE) {
            struct run_reading now;
            lacking |= readings_take(tenants[i], &now) == &now && now.engines;
            arena_free(&now.arena);
        }
        tenant_leave(tenants[i]);
    }
    if (lacking)
        nanosleep(&(struct timespec){0, MOMENT}, NULL);
}

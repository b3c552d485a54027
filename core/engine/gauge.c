#include "engine/gauge.h"

#include <weir/geo.h>

#include "engine/engine.h"

struct sampler {
    struct probe *probe;
    uint32_t port;
    const char *const *port_names; /* NULL for a sink that reads the port */
};

/* The totals after a number of waves. A reader is never more than `wave_limit` behind. */
static uint64_t *sent_after(const struct account *account, uint64_t waves) {
    return account->gauge.sent +
           (1 + waves % (account->engine->wave_limit + 1)) * account->stage->ports.names.count;
}

static void track(struct account *account, weir_list key) {
    static const char *const latitudes[] = {WEIR_LATITUDE_NAMES};
    static const char *const longitudes[] = {WEIR_LONGITUDE_NAMES};
    struct arena *arena = &account->arena;
    struct field **place = account->gauge.place = ARENA_NEW(arena, struct field *, 2 + key.count);
    place[0] = field_new(arena, latitudes, COUNT_OF(latitudes), WEIR_OPTIONAL);
    place[1] = field_new(arena, longitudes, COUNT_OF(longitudes), WEIR_OPTIONAL);
    for (size_t i = 0; i < key.count; i++)
        place[2 + i] = field_new(arena, &key.items[i].text, 1, WEIR_OPTIONAL);
    account->gauge.key_count = key.count;
}

/* Tracks are of the records that the first window reads, by its key; or else of the sources'. A
 * slice cannot tell whether another has a window. */
static void choose_tracks(struct engine *engine) {
    const struct plan *plan = engine->setup.plan;
    weir_list key = {0};
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        key = key.count ? key : stage->rules.key;
        if (!stage_has(stage, WEIR_SUMMARIZES))
            continue;
        for (size_t j = 0; j < stage->inputs.count; j++)
            track(&engine->accounts[stage->inputs.items[j].from->index], stage->rules.key);
        return;
    }
    for (size_t i = 0; !engine->setup.ties && i < plan->source_count; i++)
        track(&engine->accounts[i], key);
}

/* What a sink receives is sampled as it leaves the stages before it. */
static void add_samplers(struct account *account) {
    struct monitor *monitor = account->engine->setup.monitor;
    const struct stage *stage = account->stage;
    struct gauge *gauge = &account->gauge;
    const char *const *names = stage->ports.names.items;
    VECTOR_PUSH(gauge->samplers) = (struct sampler){gauge->probe, ANY_PORT, names};
    for (uint32_t port = 0; port < stage->ports.names.count; port++)
        VECTOR_PUSH(gauge->samplers) =
            (struct sampler){monitor_probe(monitor, stage->name, names[port]), port, names};
    for (size_t i = 0; stage->kind == WEIR_SINK && i < stage->inputs.count; i++) {
        struct edge edge = stage->inputs.items[i];
        struct gauge *from = &account->engine->accounts[edge.from->index].gauge;
        VECTOR_PUSH(from->samplers) = (struct sampler){gauge->probe, edge.port};
        VECTOR_PUSH(from->samplers) =
            (struct sampler){monitor_probe(monitor, stage->name, ""), edge.port};
    }
}

void gauges_start(struct engine *engine) {
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        struct account *account = &engine->accounts[i];
        const struct stage *stage = account->stage;
        account->gauge = (struct gauge){
            .mark.watermark = WEIR_TIME_START,
            .sent = NEW_ARRAY(uint64_t, (engine->wave_limit + 2) * stage->ports.names.count),
            .probe = monitor_probe(engine->setup.monitor, stage->name, NULL),
        };
        add_samplers(account);
    }
    if (engine->setup.monitor->watched)
        choose_tracks(engine);
}

void gauge_free(struct gauge *gauge) {
    free(gauge->sent);
    free(gauge->samplers.items);
}

static void add_to_key(weir_buffer *key, size_t index, struct arena *arena, weir_value field) {
    if (index)
        buffer_add(key, weir_str(", "));
    buffer_add(key, value_text(arena, weir_is_null(field) ? weir_null() : field));
}

static void sample_places(const struct gauge *gauge, struct monitor *monitor, const row_list *rows,
                          int64_t now) {
    struct arena arena = {0};
    weir_buffer key = {0};
    size_t count = monitor_wants_places(monitor, rows->count, now);
    for (const weir_row *row = rows->items; row < rows->items + count; row++) {
        weir_value lat = value_number(field_get(gauge->place[0], row->record));
        weir_value lon = value_number(field_get(gauge->place[1], row->record));
        if (lat.type == WEIR_ABSENT || lon.type == WEIR_ABSENT ||
            !weir_point_valid((weir_point){weir_real(lat), weir_real(lon)}))
            continue;
        key.size = 0;
        for (size_t i = 0; i < gauge->key_count; i++)
            add_to_key(&key, i, &arena, field_get(gauge->place[2 + i], row->record));
        monitor_place(monitor, &(struct place_seen){buffer_text(&key), weir_real(lat),
                                                    weir_real(lon), row->time});
    }
    free(key.data);
    arena_free(&arena);
}

static void sample(const struct account *account, const row_list *rows, int64_t now) {
    const struct gauge *gauge = &account->gauge;
    struct monitor *monitor = account->engine->setup.monitor;
    for (size_t i = 0; i < gauge->samplers.count; i++) {
        const struct sampler *sampler = &gauge->samplers.items[i];
        monitor_sample(monitor, sampler->probe, rows->items, rows->count, sampler->port,
                       sampler->port_names, now);
    }
    if (gauge->place)
        sample_places(gauge, monitor, rows, now);
}

static void note_latency(struct latencies *latencies, int64_t latency) {
    latencies->count++;
    latencies->sum += (uint64_t)latency;
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS && latency > latency_bound(bucket))
        bucket++;
    if (bucket < LATENCY_BUCKETS)
        latencies->buckets[bucket]++;
}

void gauge_pass(struct account *account, const struct batch *batch, int64_t now) {
    struct gauge *gauge = &account->gauge;
    if (!batch->has_side_rows)
        gauge->sent[WEIR_MAIN_PORT] += batch->rows.count;
    for (size_t i = 0; batch->has_side_rows && i < batch->rows.count; i++)
        gauge->sent[batch->rows.items[i].port]++;
    if (batch->rows.count)
        sample(account, &batch->rows, now);
    if (batch->marks.count)
        gauge->mark = batch->marks.items[batch->marks.count - 1];
    if (batch->rows_taken)
        note_latency(&gauge->latencies, now - batch->wave.born);
    if (batch->partial)
        return;
    gauge->exit_times += (uint64_t)now;
    memcpy(sent_after(account, ++gauge->waves), gauge->sent,
           account->stage->ports.names.count * sizeof *gauge->sent);
}

/* The waves that have passed, summed over time. Only differences mean anything, and those are right
 * even when it has wrapped around. */
static uint64_t passage(const struct gauge *gauge, int64_t now) {
    return gauge->waves * (uint64_t)now - gauge->exit_times;
}

struct edge_reading gauge_edge(const struct account *to, struct edge edge, int64_t now) {
    const struct account *from = &to->engine->accounts[edge.from->index];
    uint64_t sent = from->gauge.sent[edge.port];
    return (struct edge_reading){sent, sent - sent_after(from, to->gauge.waves)[edge.port],
                                 (double)(passage(&from->gauge, now) - passage(&to->gauge, now)) /
                                     (double)to->engine->wave_limit};
}

static void note_place(weir_host *host, double lat, double lon, int64_t time) {
    struct context *context = context_of(host);
    struct monitor *monitor = context->step ? context->step->engine->setup.monitor : NULL;
    if (!monitor || atomic_load_explicit(&monitor->notes_wanted, memory_order_relaxed) <= 0)
        return;
    weir_buffer key = {0};
    for (size_t i = 0; i < context->facts.key.count; i++)
        add_to_key(&key, i, context->scratch, weir_key(host, i));
    monitor_place(monitor, &(struct place_seen){buffer_text(&key), lat, lon, time, true});
    free(key.data);
}

static void note_backlog(weir_host *host, uint64_t count) {
    struct step *step = context_of(host)->step;
    if (step)
        step->account->backlog = count;
}

void gauge_offer(weir_api *api) {
    api->note_place = note_place;
    api->note_backlog = note_backlog;
}

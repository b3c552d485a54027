#include "admin/overview.h"

#include <math.h>

#include "admin/reading.h"
#include "plugin/descriptor.h"

/* A stage is the bottleneck if this share of all that may be in flight waits for it. */
#define PRESSED 0.5

struct view {
    struct arena *arena;
    const struct plan *plan;
    const struct layout *layout; /* NULL on one machine */
    struct run_reading now;
    const struct run_reading *then;
    double nanos; /* between them */
};

static void view_begin(struct view *view, struct tenant *tenant, struct arena *arena) {
    static const struct plan none;
    *view = (struct view){arena, tenant->run.plan ? tenant->run.plan : &none,
                          tenant->worker ? worker_layout(tenant->worker) : NULL};
    view->then = readings_take(tenant, &view->now);
    view->nanos = (double)GREATER(view->now.time - view->then->time, 1);
}

static weir_value count_value(uint64_t count) {
    return weir_int((int64_t)count);
}

static weir_value rounded(double number, double scale) {
    return weir_float(round(number * scale) / scale);
}

static weir_value rate(const struct view *view, uint64_t now, uint64_t then) {
    return rounded((double)(now - then) * NANOS_PER_SECOND / view->nanos, 100);
}

static double busy_share(const struct view *view, size_t stage) {
    return (double)(view->now.stages[stage].busy - view->then->stages[stage].busy) / view->nanos;
}

static double pressure(const struct view *view, size_t stage, size_t input) {
    double pressed = view->now.stages[stage].inputs[input].pressed -
                     view->then->stages[stage].inputs[input].pressed;
    double shards = (double)GREATER(view->now.stages[stage].shards, 1U);
    return LESSER(GREATER(pressed / shards / view->nanos, 0), 1);
}

/* The quiet clock stands still while a source has input that waits. */
static bool is_keeping_up(const struct view *view) {
    for (size_t i = 0; view->then != &view->now && i < view->now.clock_count; i++) {
        double quiet_nanos =
            (double)(view->now.clocks[i].quiet - view->then->clocks[i].quiet) * 1e6;
        if (view->now.clocks[i].behind && quiet_nanos <= view->nanos / 2)
            return false;
    }
    return true;
}

/* Where records pile up; or, if they wait only in the sources, where the time goes. */
static weir_value bottleneck(const struct view *view) {
    const struct stage *pressed = NULL, *busiest = NULL;
    double most_pressure = PRESSED, most_busy = 0;
    for (size_t i = 0; i < view->plan->stages.count; i++) {
        const struct stage *stage = view->plan->stages.items[i];
        /* What waits on one input of several may only be waiting for the others. */
        double least = stage->inputs.count ? 1 : 0;
        for (size_t j = 0; j < stage->inputs.count; j++)
            least = LESSER(least, pressure(view, i, j));
        if (least > most_pressure)
            most_pressure = least, pressed = stage;
        if (busy_share(view, i) > most_busy)
            most_busy = busy_share(view, i), busiest = stage;
    }
    const struct stage *found = pressed ? pressed : is_keeping_up(view) ? NULL : busiest;
    return found ? value_string(found->name) : weir_null();
}

static weir_value latency(const struct latencies *now, const struct latencies *then) {
    if (now->count == then->count)
        return weir_null();
    return rounded((double)(now->sum - then->sum) / (double)(now->count - then->count) /
                       NANOS_PER_SECOND,
                   1e6);
}

static weir_value shards_value(const struct view *view, size_t stage) {
    if (!view->layout)
        return weir_null();
    return RECORD(view->arena, {"here", count_value(view->now.stages[stage].shards)},
                  {"all", count_value(view->layout->part_of[stage]->task_count)});
}

static weir_value stage_value(const struct view *view, size_t index) {
    const struct stage *stage = view->plan->stages.items[index];
    const struct stage_reading *now = &view->now.stages[index], *then = &view->then->stages[index];
    const struct counts *counts = &now->counts, *before = &then->counts;
    struct arena *arena = view->arena;
    weir_value watermark = time_value(arena, now->mark.watermark);
    return RECORD(
        arena, {"name", value_string(stage->name)}, {"kind", value_string(kind_name(stage->kind))},
        {"use", text_value(arena, stage->parts[PART_MAIN].use)},
        {"format", text_value(arena, stage->parts[PART_FORMAT].use)},
        {"in", count_value(counts->in)}, {"out", count_value(counts->out - counts->unread)},
        {"errors", count_value(counts->errors)}, {"unread", count_value(counts->unread)},
        {"rate_in", rate(view, counts->in, before->in)},
        {"rate_out", rate(view, counts->out, before->out)},
        {"rate_errors", rate(view, counts->errors, before->errors)},
        {"busy", rounded(busy_share(view, index), 1000)},
        {"latency", latency(&now->latencies, &then->latencies)}, {"watermark", watermark},
        {"lag", weir_is_null(watermark)
                    ? watermark
                    : weir_float((double)(clock_wall() - now->mark.watermark) / 1000)},
        {"idle", weir_bool(now->mark.idle)}, {"state_bytes", count_value(now->state_size)},
        {"backlog", count_value(now->backlog)},
        {"progress", now->total
                         ? rounded((double)LESSER(now->done, now->total) / (double)now->total, 1000)
                         : weir_null()},
        {"has_keys", weir_bool(now->has_keys)}, {"shards", shards_value(view, index)});
}

static weir_value buffer_name(const struct view *view, const struct stage *to, size_t input) {
    for (size_t i = 0; view->layout && i < view->layout->crossing_count; i++)
        if (view->layout->crossings[i].to == to && view->layout->crossings[i].input == input)
            return value_string(view->layout->crossings[i].name);
    return weir_null();
}

static weir_value edge_value(const struct view *view, const struct stage *to, size_t input) {
    struct edge edge = to->inputs.items[input];
    const struct edge_reading *now = &view->now.stages[to->index].inputs[input];
    return RECORD(view->arena, {"from", value_string(edge.from->name)},
                  {"port", value_string(edge.from->ports.names.items[edge.port])},
                  {"to", value_string(to->name)},
                  {"rate", rate(view, now->sent, view->then->stages[to->index].inputs[input].sent)},
                  {"pending", count_value(now->pending)},
                  {"pressure", rounded(pressure(view, to->index, input), 1000)},
                  {"buffer", buffer_name(view, to, input)});
}

static weir_value stages_value(const struct view *view) {
    weir_value *stages = ARENA_NEW(view->arena, weir_value, view->plan->stages.count);
    for (size_t i = 0; i < view->plan->stages.count; i++)
        stages[i] = stage_value(view, i);
    return weir_array(stages, view->plan->stages.count);
}

static weir_value edges_value(const struct view *view) {
    size_t count = 0;
    for (size_t i = 0; i < view->plan->stages.count; i++)
        count += view->plan->stages.items[i]->inputs.count;
    weir_value *edges = ARENA_NEW(view->arena, weir_value, count), *next = edges;
    for (size_t i = 0; i < view->plan->stages.count; i++)
        for (size_t j = 0; j < view->plan->stages.items[i]->inputs.count; j++)
            *next++ = edge_value(view, view->plan->stages.items[i], j);
    return weir_array(edges, count);
}

#define IDENTITY(tenant, engine, arena)                                                            \
    {"name", text_value(arena, (tenant)->name)}, {"path", text_value(arena, (tenant)->path)},      \
        {"status", value_string(tenant_status(tenant, engine))}, {                                 \
        "error", text_value(arena, *(tenant)->error.text ? (tenant)->error.text : NULL)            \
    }

weir_value overview_brief(struct tenant *tenant, struct engine *engine, struct arena *arena) {
    struct view view;
    view_begin(&view, tenant, arena);
    uint64_t read = 0, read_before = 0;
    for (size_t i = 0; i < view.plan->source_count; i++) {
        read += view.now.stages[i].counts.in;
        read_before += view.then->stages[i].counts.in;
    }
    arena_free(&view.now.arena);
    return RECORD(arena, IDENTITY(tenant, engine, arena), {"rate", rate(&view, read, read_before)});
}

weir_value overview_shards(struct tenant *tenant, const struct stage *stage, struct arena *arena) {
    struct view view;
    view_begin(&view, tenant, arena);
    weir_value shards = shards_value(&view, stage->index);
    arena_free(&view.now.arena);
    return shards;
}

weir_value overview_full(struct tenant *tenant, struct engine *engine, struct arena *arena) {
    struct view view;
    view_begin(&view, tenant, arena);
    struct monitor *monitor = &tenant->monitor;
    uint64_t places;
    monitor_read(monitor, &monitor->places, arena, 0, 0, &places);
    weir_value overview = RECORD(
        arena, IDENTITY(tenant, engine, arena),
        {"started", tenant->started ? time_value(arena, tenant->started) : weir_null()},
        {"reloads", count_value(tenant->reloads)}, {"endless", weir_bool(view.plan->endless)},
        {"worker", text_value(arena, tenant->worker ? worker_id(tenant->worker) : NULL)},
        {"threads", count_value(tenant->terms->threads)},
        {"keeping_up", weir_bool(is_keeping_up(&view))}, {"bottleneck", bottleneck(&view)},
        {"stages", stages_value(&view)}, {"edges", edges_value(&view)},
        {"checkpoints", monitor_read(monitor, &monitor->checkpoints, arena, 0, SIZE_MAX, NULL)},
        {"has_places", weir_bool(places)});
    arena_free(&view.now.arena);
    return overview;
}

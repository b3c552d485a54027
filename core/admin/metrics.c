#include "admin/metrics.h"

#include "admin/reading.h"
#include "base/number.h"

#define METRICS(X)                                                                                 \
    X(UP, "up", "gauge", "1 while the pipeline is running")                                        \
    X(RELOADS, "reloads", "gauge", "Edits that have taken effect")                                 \
    X(REFUSED, "edit_refused", "gauge", "1 while a running pipeline's last edit is refused")       \
    X(CHECKPOINTS, "checkpoints_total", "counter", "Checkpoints taken")                            \
    X(CHECKPOINT_TIME, "checkpoint_duration_seconds", "gauge", "How long the last one took")       \
    X(CHECKPOINT_SIZE, "checkpoint_bytes", "gauge", "The size of the last one")                    \
    X(IN, "records_in_total", "counter", "Records that a stage has taken")                         \
    X(OUT, "records_out_total", "counter", "Records emitted or written, even if unread")           \
    X(ERRORS, "records_errors_total", "counter", "Records that it has sent to its errors port")    \
    X(UNREAD, "records_unread_total", "counter", "Records set aside from its other ports")         \
    X(BUSY, "busy_seconds_total", "counter", "Time that threads have spent in it")                 \
    X(LATENCY, "latency_seconds", "histogram", "A batch's time from the source to past the stage") \
    X(WATERMARK, "watermark_timestamp_seconds", "gauge", "The watermark that it has passed on")    \
    X(LAG, "watermark_lag_seconds", "gauge", "How far that is behind the wall clock")              \
    X(STATE, "state_bytes", "gauge", "The memory that its state takes")                            \
    X(BACKLOG, "backlog_records", "gauge", "Records that wait on disk to be read or delivered")    \
    X(PENDING, "pending_records", "gauge", "Records that wait for it on one edge")                 \
    X(PRESSURE, "backpressure_seconds_total", "counter", "Time for which that edge was full")      \
    X(HEARD, "cluster_up", "gauge",                                                                \
      "1 while JetStream tells this worker how the cluster is doing")                              \
    X(WORKERS, "cluster_workers", "gauge", "Workers that have a lease")                            \
    X(WANTED, "cluster_wanted_workers", "gauge", "Workers that the backlog calls for")             \
    X(PART_WANTED, "cluster_part_wanted_workers", "gauge", "The same for one part")                \
    X(WAITING, "cluster_part_waiting_tasks", "gauge", "Its tasks that no worker runs")             \
    X(TASKS, "cluster_worker_tasks", "gauge", "The tasks of a part that a worker runs")            \
    X(GROUPS, "cluster_worker_key_groups", "gauge", "The key groups that those have")              \
    X(BUFFERED, "cluster_buffer_pending_records", "gauge", "Records that wait in a buffer")

#define AS_NUMBER(number, ...) number,
#define AS_TEXTS(number, name, type, help) {"weir_" name, type, help},

enum metric {
    METRICS(AS_NUMBER) METRIC_COUNT
};

static const struct { const char *name, *type, *help; } metrics[] = {METRICS(AS_TEXTS)};

/* A metric's samples must stand together, so each gathers its own. */
struct sheet {
    weir_buffer samples[METRIC_COUNT];
    weir_buffer labels;
};

/* Gives the size to cut the labels back to. */
static size_t add_text_label(struct sheet *sheet, const char *name, weir_text text) {
    struct arena arena = {0};
    size_t before = sheet->labels.size;
    weir_text value = text_made_utf8(&arena, text);
    buffer_printf(&sheet->labels, "%s%s=\"", before ? "," : "", name);
    for (const char *at = value.data; at < value.data + value.size; at++) {
        if (strchr("\\\"\n", *at))
            buffer_add_byte(&sheet->labels, '\\');
        buffer_add_byte(&sheet->labels, (char)(*at == '\n' ? 'n' : *at));
    }
    buffer_add_byte(&sheet->labels, '"');
    arena_free(&arena);
    return before;
}

static size_t add_label(struct sheet *sheet, const char *name, const char *text) {
    return add_text_label(sheet, name, weir_str(text));
}

static void add_sample(struct sheet *sheet, enum metric metric, const char *ending, double value) {
    weir_buffer *out = &sheet->samples[metric];
    buffer_printf(out, "%s%s{%s} %.15g\n", metrics[metric].name, ending,
                  buffer_string(&sheet->labels), value);
}

static void add(struct sheet *sheet, enum metric metric, double value) {
    add_sample(sheet, metric, "", value);
}

static void add_latencies(struct sheet *sheet, const struct latencies *latencies) {
    uint64_t count = 0;
    for (size_t i = 0; i <= LATENCY_BUCKETS; i++) {
        char bound[NUMBER_ROOM + 1] = "+Inf";
        if (i < LATENCY_BUCKETS)
            *number_put_real(bound, (double)latency_bound(i) / NANOS_PER_SECOND) = '\0';
        count = i < LATENCY_BUCKETS ? count + latencies->buckets[i] : latencies->count;
        size_t before = add_label(sheet, "le", bound);
        add_sample(sheet, LATENCY, "_bucket", (double)count);
        sheet->labels.size = before;
    }
    add_sample(sheet, LATENCY, "_sum", (double)latencies->sum / NANOS_PER_SECOND);
    add_sample(sheet, LATENCY, "_count", (double)latencies->count);
}

static void add_stage(struct sheet *sheet, const struct stage *stage,
                      const struct stage_reading *reading) {
    const struct counts *counts = &reading->counts;
    int64_t watermark = reading->mark.watermark;
    add(sheet, IN, (double)counts->in);
    add(sheet, OUT, (double)counts->out);
    add(sheet, ERRORS, (double)counts->errors);
    add(sheet, UNREAD, (double)counts->unread);
    add(sheet, BUSY, (double)reading->busy / NANOS_PER_SECOND);
    add_latencies(sheet, &reading->latencies);
    if (watermark != WEIR_TIME_START && watermark != WEIR_TIME_END) {
        add(sheet, WATERMARK, (double)watermark / 1000);
        add(sheet, LAG, (double)(clock_wall() - watermark) / 1000);
    }
    add(sheet, STATE, (double)reading->state_size);
    add(sheet, BACKLOG, (double)reading->backlog);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        struct edge edge = stage->inputs.items[i];
        size_t before = add_label(sheet, "from", edge.from->name);
        add_label(sheet, "port", edge.from->ports.names.items[edge.port]);
        add(sheet, PENDING, (double)reading->inputs[i].pending);
        add(sheet, PRESSURE, reading->inputs[i].pressed / NANOS_PER_SECOND);
        sheet->labels.size = before;
    }
}

static void add_checkpoints(struct sheet *sheet, struct monitor *monitor) {
    struct arena arena = {0};
    uint64_t count;
    weir_value last = monitor_read(monitor, &monitor->checkpoints, &arena, 0, 1, &count);
    add(sheet, CHECKPOINTS, (double)count);
    if (last.size) {
        add(sheet, CHECKPOINT_TIME, value_member(*last.items, "duration").real);
        add(sheet, CHECKPOINT_SIZE, (double)value_member(*last.items, "bytes").integer);
    }
    arena_free(&arena);
}

/* Counts move between workers with their shard, so a sum over a worker would not be a counter. */
static void add_engine(struct sheet *sheet, const struct tour *tour) {
    const struct plan *plan = tour->tenant->run.plan;
    struct run_reading reading;
    reading_begin(&reading, tour->tenant);
    reading_add(&reading, tour);
    /* A count that fell to zero and came back would look like a burst. */
    for (size_t i = 0; reading.engines && i < plan->stages.count; i++) {
        if (!reading.stages[i].shards)
            continue;
        size_t before = add_label(sheet, "stage", plan->stages.items[i]->name);
        if (tour->task)
            add_label(sheet, "shard", arena_printf(&reading.arena, "%zu", tour->task->shard));
        add_stage(sheet, plan->stages.items[i], &reading.stages[i]);
        sheet->labels.size = before;
    }
    arena_free(&reading.arena);
}

static double count_in(weir_value record, const char *name) {
    return (double)value_member(record, name).integer;
}

static void add_share(struct sheet *sheet, weir_value worker, weir_text part) {
    weir_value tasks = value_member(worker, "tasks");
    double count = 0, groups = 0;
    for (size_t i = 0; i < tasks.size; i++) {
        weir_value task = tasks.items[i];
        if (!weir_text_equal(weir_bytes(value_member(task, "part")), part))
            continue;
        count++;
        if (!weir_is_null(value_member(task, "first_group")))
            groups += count_in(task, "last_group") - count_in(task, "first_group") + 1;
    }
    size_t before = add_text_label(sheet, "worker", weir_bytes(value_member(worker, "id")));
    add(sheet, TASKS, count);
    if (groups > 0)
        add(sheet, GROUPS, groups);
    sheet->labels.size = before;
}

static void add_census(struct sheet *sheet, weir_value census) {
    weir_value workers = value_member(census, "workers"), parts = value_member(census, "parts"),
               buffers = value_member(census, "buffers");
    add(sheet, WORKERS, (double)workers.size);
    add(sheet, WANTED, count_in(census, "wanted_workers"));
    for (size_t i = 0; i < parts.size; i++) {
        weir_value part = parts.items[i];
        weir_text name = weir_bytes(value_member(part, "name"));
        size_t before = add_text_label(sheet, "part", name);
        add(sheet, PART_WANTED, count_in(part, "wanted_workers"));
        add(sheet, WAITING, GREATER(count_in(part, "tasks") - count_in(part, "held"), 0));
        for (size_t j = 0; j < workers.size; j++)
            add_share(sheet, workers.items[j], name);
        sheet->labels.size = before;
    }
    for (size_t i = 0; i < buffers.size; i++) {
        weir_value buffer = buffers.items[i];
        size_t before = add_text_label(sheet, "buffer", weir_bytes(value_member(buffer, "name")));
        add(sheet, BUFFERED, count_in(buffer, "pending"));
        sheet->labels.size = before;
    }
}

/* What is not known is left out, since a zero would have an autoscaler stop the workers. */
static void add_cluster(struct sheet *sheet, struct lookout *lookout) {
    struct arena arena = {0};
    weir_value census = lookout_ask(lookout, &arena, &(struct problem){""});
    add(sheet, HEARD, !weir_is_null(census));
    if (!weir_is_null(census))
        add_census(sheet, census);
    arena_free(&arena);
}

static void add_tenant(struct sheet *sheet, struct tenant *tenant) {
    struct engine *engine = tenant_enter(tenant);
    bool is_up = strcmp(tenant_status(tenant, engine), "running") == 0;
    sheet->labels.size = 0;
    add_label(sheet, "pipeline", tenant->name);
    add(sheet, UP, is_up);
    add(sheet, RELOADS, (double)tenant->reloads);
    add(sheet, REFUSED, is_up && *tenant->error.text);
    add_checkpoints(sheet, &tenant->monitor);
    for (struct tour tour = {tenant}; tour_next(&tour);)
        add_engine(sheet, &tour);
    tenant_leave(tenant);
    if (tenant->terms->cluster.urls)
        add_cluster(sheet, &tenant->lookout);
}

void metrics_write(weir_buffer *out, struct tenant *const *tenants, size_t count) {
    struct sheet sheet = {0};
    for (size_t i = 0; i < count; i++)
        add_tenant(&sheet, tenants[i]);
    /* The cluster's come last. */
    for (size_t i = 0; i < (sheet.samples[HEARD].size ? METRIC_COUNT : HEARD); i++) {
        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metrics[i].name, metrics[i].help,
                      metrics[i].name, metrics[i].type);
        buffer_add(out, buffer_text(&sheet.samples[i]));
        free(sheet.samples[i].data);
    }
    free(sheet.labels.data);
}

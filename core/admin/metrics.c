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
    X(PRESSURE, "backpressure_seconds_total", "counter", "Time for which that edge was full")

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
static size_t add_label(struct sheet *sheet, const char *name, const char *text) {
    struct arena arena = {0};
    size_t before = sheet->labels.size;
    weir_text value = text_made_utf8(&arena, weir_str(text));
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

static void add_part(struct sheet *sheet, enum metric metric, const char *ending, double value) {
    weir_buffer *out = &sheet->samples[metric];
    buffer_printf(out, "%s%s{%s} %.15g\n", metrics[metric].name, ending,
                  buffer_string(&sheet->labels), value);
}

static void add(struct sheet *sheet, enum metric metric, double value) {
    add_part(sheet, metric, "", value);
}

static void add_latencies(struct sheet *sheet, const struct latencies *latencies) {
    uint64_t count = 0;
    for (size_t i = 0; i <= LATENCY_BUCKETS; i++) {
        char bound[NUMBER_ROOM + 1] = "+Inf";
        if (i < LATENCY_BUCKETS)
            *number_put_real(bound, (double)latency_bound(i) / NANOS_PER_SECOND) = '\0';
        count = i < LATENCY_BUCKETS ? count + latencies->buckets[i] : latencies->count;
        size_t before = add_label(sheet, "le", bound);
        add_part(sheet, LATENCY, "_bucket", (double)count);
        sheet->labels.size = before;
    }
    add_part(sheet, LATENCY, "_sum", (double)latencies->sum / NANOS_PER_SECOND);
    add_part(sheet, LATENCY, "_count", (double)latencies->count);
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

static void add_tenant(struct sheet *sheet, struct tenant *tenant) {
    struct engine *engine = tenant_enter(tenant);
    const struct plan *plan = tenant->run.plan;
    bool is_up = strcmp(tenant_status(tenant, engine), "running") == 0;
    sheet->labels.size = 0;
    add_label(sheet, "pipeline", tenant->name);
    add(sheet, UP, is_up);
    add(sheet, RELOADS, (double)tenant->reloads);
    add(sheet, REFUSED, is_up && *tenant->error.text);
    add_checkpoints(sheet, &tenant->monitor);
    struct run_reading reading = {0};
    if (engine)
        reading_take(&reading, plan, engine);
    /* A count that fell to zero and came back would look like a burst. */
    for (size_t i = 0; reading.engine && i < plan->stages.count; i++) {
        size_t before = add_label(sheet, "stage", plan->stages.items[i]->name);
        add_stage(sheet, plan->stages.items[i], &reading.stages[i]);
        sheet->labels.size = before;
    }
    arena_free(&reading.arena);
    tenant_leave(tenant);
}

void metrics_write(weir_buffer *out, struct tenant *const *tenants, size_t count) {
    struct sheet sheet = {0};
    for (size_t i = 0; i < count; i++)
        add_tenant(&sheet, tenants[i]);
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metrics[i].name, metrics[i].help,
                      metrics[i].name, metrics[i].type);
        buffer_add(out, buffer_text(&sheet.samples[i]));
        free(sheet.samples[i].data);
    }
    free(sheet.labels.data);
}

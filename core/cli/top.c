/* weir top */
#include <stdio.h>
#include <unistd.h>

#include "admin/control.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/running.h"

#define CLEAR_SCREEN "\033[H\033[J"

enum {
    COLUMNS = 9
};

static double number_in(weir_value record, const char *name) {
    weir_value number = value_number(value_member(record, name));
    return number.type == WEIR_ABSENT ? 0 : weir_real(number);
}

static const char *text_in(struct arena *arena, weir_value record, const char *name) {
    return arena_string(arena, weir_bytes(value_member(record, name)));
}

static struct figure count_in(weir_value record, const char *name) {
    return figure((uint64_t)(number_in(record, name) + 0.5));
}

static const char *seconds_in(struct arena *arena, weir_value record, const char *name) {
    double seconds = number_in(record, name), size = seconds < 0 ? -seconds : seconds;
    if (weir_is_null(value_member(record, name)))
        return "-";
    return size < 1        ? arena_printf(arena, "%.1f ms", seconds * 1000)
           : size < 600    ? arena_printf(arena, "%.1f s", seconds)
           : size < 172800 ? arena_printf(arena, "%.1f h", seconds / 3600)
                           : arena_printf(arena, "%.0f d", seconds / 86400);
}

static struct figure waiting_for(weir_value pipeline, weir_value stage) {
    weir_value edges = value_member(pipeline, "edges");
    double count = number_in(stage, "backlog");
    for (size_t i = 0; i < edges.size; i++)
        if (weir_text_equal(weir_bytes(value_member(edges.items[i], "to")),
                            weir_bytes(value_member(stage, "name"))))
            count += number_in(edges.items[i], "pending");
    return figure((uint64_t)count);
}

static void add_headline(weir_buffer *out, struct arena *arena, weir_value pipeline) {
    weir_value checkpoints = value_member(pipeline, "checkpoints");
    buffer_add(out, weir_bytes(value_member(pipeline, "name")));
    if (value_member(pipeline, "worker").size)
        buffer_printf(out, " on the worker %s", text_in(arena, pipeline, "worker"));
    buffer_printf(out, ": %s, and %s", text_in(arena, pipeline, "status"),
                  value_member(pipeline, "keeping_up").integer ? "keeping up" : "behind its input");
    if (checkpoints.size)
        buffer_printf(out, "; the last checkpoint took %s",
                      seconds_in(arena, checkpoints.items[checkpoints.size - 1], "duration"));
    if (value_member(pipeline, "bottleneck").size)
        buffer_printf(out, "\nThe bottleneck is %s", text_in(arena, pipeline, "bottleneck"));
    if (value_member(pipeline, "error").size)
        buffer_printf(out, "\nThe last edit was refused: %s", text_in(arena, pipeline, "error"));
    buffer_add(out, weir_str("\n\n"));
}

static const char *kept(struct arena *arena, struct figure count) {
    return arena_string(arena, weir_str(count.text));
}

struct line {
    const char *cells[COLUMNS]; /* NULL after the last */
    const char *note;           /* may be NULL */
};

static struct line line_of(struct arena *arena, weir_value pipeline, weir_value stage) {
    const char *name = text_in(arena, stage, "name");
    weir_value shards = value_member(stage, "shards");
    if (!weir_is_null(shards) && !number_in(shards, "here"))
        return (struct line){{name}, "  (on other workers)"};
    return (struct line){
        {
            name,
            kept(arena, count_in(stage, "in")),
            kept(arena, count_in(stage, "rate_in")),
            kept(arena,
                 figure((uint64_t)(number_in(stage, "errors") + number_in(stage, "unread")))),
            kept(arena, waiting_for(pipeline, stage)),
            arena_printf(arena, "%.0f%%", 100 * number_in(stage, "busy")),
            seconds_in(arena, stage, "latency"),
            seconds_in(arena, stage, "lag"),
            arena_printf(arena, "%.1f MB", number_in(stage, "state_bytes") / (1 << 20)),
        },
        text_is(weir_bytes(value_member(pipeline, "bottleneck")), name) ? " <-" : NULL};
}

/* Each column is only as wide as it must be, so that the table fits a common terminal. */
static void add_table(weir_buffer *out, const struct line *lines, size_t count) {
    int widths[COLUMNS] = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < COLUMNS && lines[i].cells[j]; j++)
            widths[j] = GREATER(widths[j], (int)strlen(lines[i].cells[j]));
    for (const struct line *line = lines; line < lines + count; line++) {
        for (size_t j = 0; j < COLUMNS && line->cells[j]; j++)
            buffer_printf(out, "%s%*s", j ? "  " : "", j ? widths[j] : -widths[j], line->cells[j]);
        buffer_printf(out, "%s\n", line->note ? line->note : "");
    }
}

static void add_stages(weir_buffer *out, struct arena *arena, weir_value pipeline) {
    weir_value stages = value_member(pipeline, "stages");
    struct line *lines = ARENA_NEW(arena, struct line, stages.size + 1);
    *lines = (struct line){
        {"stage", "in", "in/s", "errors", "waiting", "busy", "latency", "lag", "state"}};
    for (size_t i = 0; i < stages.size; i++)
        lines[i + 1] = line_of(arena, pipeline, stages.items[i]);
    add_table(out, lines, stages.size + 1);
}

static void add_parts(weir_buffer *out, struct arena *arena, weir_value parts) {
    struct line *lines = ARENA_NEW(arena, struct line, parts.size + 1);
    *lines = (struct line){{"part", "tasks", "running", "in/s", "pending", "wanted workers"}};
    for (size_t i = 0; i < parts.size; i++) {
        weir_value part = parts.items[i];
        lines[i + 1] = (struct line){
            {text_in(arena, part, "name"), kept(arena, count_in(part, "tasks")),
             kept(arena, count_in(part, "held")), kept(arena, count_in(part, "rate")),
             kept(arena, count_in(part, "pending")), kept(arena, count_in(part, "wanted_workers"))},
            value_member(part, "held_up").integer ? " (held up by a full buffer)" : NULL};
    }
    add_table(out, lines, parts.size + 1);
}

static struct line worker_line(struct arena *arena, weir_value worker, const char *own_id) {
    weir_value tasks = value_member(worker, "tasks");
    const char *id = text_in(arena, worker, "id");
    double groups = 0;
    for (size_t i = 0; i < tasks.size; i++)
        if (!weir_is_null(value_member(tasks.items[i], "first_group")))
            groups += number_in(tasks.items[i], "last_group") -
                      number_in(tasks.items[i], "first_group") + 1;
    return (struct line){
        {id, kept(arena, figure(tasks.size)), kept(arena, figure((uint64_t)groups))},
        strcmp(id, own_id) == 0 ? " (this one)" : NULL};
}

static void add_cluster(weir_buffer *out, struct arena *arena, weir_value census,
                        const char *own_id) {
    weir_value workers = value_member(census, "workers");
    if (value_member(census, "error").size)
        buffer_printf(out, "\nThe cluster's figures are missing: %s\n",
                      text_in(arena, census, "error"));
    if (weir_is_null(workers))
        return;
    buffer_printf(out, "\nThe cluster has %zu worker%s, and its backlog calls for %s%s\n\n",
                  (size_t)workers.size, workers.size == 1 ? "" : "s",
                  count_in(census, "wanted_workers").text,
                  value_member(census, "paused").integer ? "; its sources are paused" : "");
    add_parts(out, arena, value_member(census, "parts"));
    struct line *lines = ARENA_NEW(arena, struct line, workers.size + 1);
    *lines = (struct line){{"worker", "tasks", "key groups"}};
    for (size_t i = 0; i < workers.size; i++)
        lines[i + 1] = worker_line(arena, workers.items[i], own_id);
    buffer_add_byte(out, '\n');
    add_table(out, lines, workers.size + 1);
}

static weir_value ask(struct arena *arena, const char *folder, const char *path) {
    return control_ask(arena, folder, RECORD(arena, {"path", value_string(path)}));
}

/* False if the pipeline has gone. */
static bool show(const char *folder, bool on_terminal) {
    struct arena arena = {0};
    weir_value pipeline = ask(&arena, folder, "/api/pipeline");
    if (pipeline.type == WEIR_RECORD) {
        weir_buffer table = {0}, safe = {0};
        add_headline(&table, &arena, pipeline);
        add_stages(&table, &arena, pipeline);
        if (value_member(pipeline, "worker").size)
            add_cluster(&table, &arena, ask(&arena, folder, "/api/cluster"),
                        text_in(&arena, pipeline, "worker"));
        log_escape(&safe, buffer_string(&table));
        printf("%s%s", on_terminal ? CLEAR_SCREEN : "", buffer_string(&safe));
        (void)fflush(stdout);
        free(table.data);
        free(safe.data);
    }
    arena_free(&arena);
    return pipeline.type == WEIR_RECORD;
}

enum exit_status command_top(const struct arguments *arguments) {
    struct arena arena = {0};
    enum exit_status status;
    const char *folder = running_folder(
        &arena, arguments, arguments->words.count ? arguments->words.items[0] : NULL, &status);
    bool on_terminal = isatty(STDOUT_FILENO);
    while (folder && show(folder, on_terminal) && on_terminal)
        sleep(1);
    arena_free(&arena);
    return folder ? EXIT_DONE : status;
}

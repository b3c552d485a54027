/* The `file` sink: its options, and its part in a checkpoint. */
#include "sink.h"

#include <sys/stat.h>

#include "../file.h"
#include "../saved.h"

static const weir_option options[] = {
    WEIR_OPTION(struct sink, path, PATTERN, .flags = WEIR_REQUIRED,
                .help = "A file, or \"-\" for standard output. In it, {field} and {%Y-%m-%d} stand "
                        "for a record's field and event time"),
    WEIR_OPTION(struct sink, exactly_once, BOOL, .fallback = "true",
                .help = "False appends at once, and may repeat records after a failure"),
    WEIR_OPTION(struct sink, roll_size, SIZE, .min = 1,
                .help = "Begin a new numbered file before a file's records would pass this size"),
    WEIR_OPTION(struct sink, roll_time, DURATION, .min = 1,
                .help = "Begin a new numbered file this long after a file's first record"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct sink *sink = self;
    sink->host = host;
    sink->descriptor = sink->lock = sink->stream_descriptor = -1;
    if (!*path_base(sink->path))
        return weir_mistake(host, "path", "the path must name a file, such as \"out.jsonl\"");
    if (template_parse(&sink->template, host, sink->path) != WEIR_OK)
        return WEIR_FATAL;
    const char *path = pattern_unescape(host, sink->path, strlen(sink->path));
    path_suggest_format(path, setup);
    written_add(&sink->written, path);
    sink->packer.packing = path_packing(path);
    sink->stream = path_is_stream(path);
    if (sink->stream && sink_rolls(sink))
        return weir_mistake(host, sink->roll_size ? "roll_size" : "roll_time",
                            "only a regular file can roll");

    if (sink->stream)
        setup->caveat = "what was written to a pipe or device cannot be taken back";
    else if (!sink->exactly_once)
        setup->caveat = "exactly_once is false";
    else
        setup->traits |= WEIR_TRANSACTIONAL;
    if (sink->roll_time)
        setup->wall_time = "roll_time decides which file a record goes to";
    sink->stages = setup->traits & WEIR_TRANSACTIONAL;
    return WEIR_OK;
}

static weir_status open_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    const weir_facts *about = weir_about(host);
    bool replaces = sink->stages && !about->endless;
    /* A header that can still grow must not be shown. */
    bool holds = replaces || about->format_traits & WEIR_HEADER_GROWS;
    if (sink->checkpointed && (replaces != sink->is.replaces || holds != sink->is.holds))
        return weir_fail(host,
                         "`follow` or `exactly_once` has changed since the checkpoint; change "
                         "it back, or run with --fresh to start over");
    sink->is.replaces = replaces;
    sink->is.holds = holds;
    sink->stages |= holds;
    sink->recovering = true;
    if (staging_open(sink) != WEIR_OK)
        return WEIR_FATAL;
    return replaces ? WEIR_OK : append_open(sink);
}

static weir_status write_rows(void *self, weir_host *host, const weir_encoded *encoded) {
    struct sink *sink = self;
    bool varies = template_varies(&sink->template);
    int64_t now = sink_rolls(sink) ? weir_now(host, WEIR_WALL_CLOCK) : 0;
    struct output *output = NULL;
    size_t written = 0, start = 0;
    /* Neighbours that share a file are written together; with one file, all are. */
    size_t step = varies || sink->roll_size ? 1 : encoded->count;
    for (size_t i = 0; i < encoded->count; i += step) {
        size_t end = encoded->ends[i + step - 1];
        char name[PATH_MAX];
        struct output *next = NULL;
        if (end > start &&
            (!varies || template_name(&sink->template, host, encoded->rows + i, name)))
            next = output_for(sink, varies ? name : sink->template.rest, end - start, now);
        if (next != output) {
            weir_text rows = {encoded->data + written, start - written};
            if (output && output_write(sink, output, rows) != WEIR_OK)
                return WEIR_FATAL;
            output = next;
            written = start;
        }
        start = end;
    }
    if (output && output_write(sink, output,
                               (weir_text){encoded->data + written, start - written}) != WEIR_OK)
        return WEIR_FATAL;
    return sink->stages ? WEIR_OK : outputs_flush(sink);
}

/* Even no records give a file, with a header if the format knows one. */
static weir_status finish_outputs(struct sink *sink) {
    char path[PATH_MAX];
    if (!sink->count && !template_varies(&sink->template)) {
        if (sink->stream && !sink->stages)
            return append_to_stream(sink, weir_str(""));
        if (output_open(sink, output_for(sink, sink->template.rest, 0, 0), path) != WEIR_OK)
            return WEIR_FATAL;
    }
    for (size_t i = 0; sink->is.holds && i < sink->count; i++)
        if (staged_revise(sink, sink->outputs[i]) != WEIR_OK)
            return WEIR_FATAL;
    return WEIR_OK;
}

static weir_value entry_of(const struct sink *sink, const struct output *output) {
    return entry_save(sink->host, output->name, &output->is, sizeof output->is);
}

/* A token lists the staged files, which from then on are no longer the outputs'. */
static weir_value hand_over(struct sink *sink) {
    weir_value *entries = weir_scratch(sink->host, (sink->count + 1) * sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < sink->count; i++) {
        struct output *output = sink->outputs[i];
        if (!output->is.staged)
            continue;
        char path[PATH_MAX];
        struct stat status;
        bool exists = stat(output_path(sink, output->name, output->is.serial, path), &status) == 0;
        output->is.base = exists ? status.st_size : 0;
        entries[count++] = entry_of(sink, output);
    }
    outputs_prune(sink, weir_now(sink->host, WEIR_WALL_CLOCK));
    return count ? weir_array(entries, count) : weir_null();
}

static weir_status prepare(void *self, weir_host *host, bool last, weir_value *token) {
    struct sink *sink = self;
    if (sink->stages || sink_rolls(sink)) /* any other is free to leave the pipeline */
        weir_state(host);
    if (outputs_flush(sink) != WEIR_OK ||
        (last && !sink->is.finished && finish_outputs(sink) != WEIR_OK) ||
        outputs_sync(sink) != WEIR_OK)
        return WEIR_FATAL;
    sink->checkpointed = true;
    sink->is.finished |= last;
    if (last || !sink->is.holds)
        *token = hand_over(sink);
    return WEIR_OK;
}

static weir_status commit(void *self, weir_host *host, weir_value token) {
    struct sink *sink = self;
    if (token.type != WEIR_ARRAY)
        return WEIR_OK;
    for (size_t i = 0; i < token.size; i++) {
        struct output_numbers numbers;
        const char *name = entry_load(host, token.items[i], &numbers, sizeof numbers);
        if (!name ||
            (sink->is.replaces ? staged_rename : append_staged)(sink, name, numbers) != WEIR_OK)
            return WEIR_FATAL;
    }
    if (!sink->is.holds)
        return WEIR_OK;
    /* What remains is from before a revision. The lock goes too, and then all that is durable. */
    if (staging_restore(sink) != WEIR_OK)
        return WEIR_FATAL;
    staging_close(sink);
    return sink->is.replaces ? sync_folder_of(host, sink->staging) : WEIR_OK;
}

static weir_status abort_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    sink->recovering = false;
    return staging_restore(sink);
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct sink *sink = self;
    weir_value *entries = weir_scratch(host, (1 + sink->count) * sizeof *entries);
    entries[0] = entry_save(host, "", &sink->is, sizeof sink->is);
    for (size_t i = 0; i < sink->count; i++)
        entries[1 + i] = entry_of(sink, sink->outputs[i]);
    return weir_array(entries, 1 + sink->count);
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct sink *sink = self;
    sink->checkpointed = true;
    if (!entry_load(host, saved.type == WEIR_ARRAY && saved.size ? saved.items[0] : saved,
                    &sink->is, sizeof sink->is))
        return WEIR_FATAL;
    for (size_t i = 1; i < saved.size; i++) {
        struct output_numbers numbers;
        const char *name = entry_load(host, saved.items[i], &numbers, sizeof numbers);
        if (!name)
            return WEIR_FATAL;
        output_add(sink, name, numbers);
    }
    return WEIR_OK;
}

static void close_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    if (!sink->host)
        return;
    staging_close(sink);
    outputs_close(sink);
    close_descriptor(&sink->stream_descriptor);
    packer_close(&sink->packer);
    written_remove(&sink->written);
}

const weir_plugin file_sink = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SINK,
    .traits = WEIR_FORMATTED | WEIR_REPEATABLE,
    .name = "file",
    .summary = "Writes files exactly once, or standard output",
    .options = options,
    .self_size = sizeof(struct sink),
    .configure = configure,
    .open = open_sink,
    .close = close_sink,
    .state = {.size = 1, .save = save, .load = load},
    .write = write_rows,
    .prepare = prepare,
    .commit = commit,
    .abort = abort_sink,
};

#include "run/replay_source.h"

#include <errno.h>
#include <stdio.h>

#include "engine/engine.h"
#include "engine/intake.h"
#include "record/value.h"

struct source {
    const char *path, *stage;
    FILE *file;
    char *line;
    size_t capacity;
};

static const weir_option options[] = {
    WEIR_OPTION(struct source, path, TEXT, .flags = WEIR_REQUIRED),
    WEIR_OPTION(struct source, stage, TEXT, .flags = WEIR_REQUIRED),
    {0},
};

static weir_status open_source(void *self, weir_host *host) {
    struct source *source = self;
    source->file = fopen(source->path, "rbe");
    if (!source->file || fseeko(source->file, *(int64_t *)weir_state(host), SEEK_SET) != 0)
        return weir_fail(host, "cannot read %s: %s", source->path, strerror(errno));
    return WEIR_OK;
}

static void close_source(void *self, weir_host *host) {
    struct source *source = self;
    if (source->file)
        (void)fclose(source->file);
    free(source->line);
}

static weir_value parse_object(weir_host *host, weir_text text) {
    weir_value value;
    text = arena_text(context_of(host)->scratch, text);
    return text.size && weir_json_parse(host, text, &value) == text.size &&
                   value.type == WEIR_RECORD
               ? value
               : weir_absent();
}

/* So that an error still says where the record first came from. */
static uint64_t origin_of(weir_host *host, weir_value where) {
    struct labels *labels = &context_of(host)->step->engine->labels;
    return where.type == WEIR_TEXT ? labels_origin_of(labels, weir_bytes(where)) : 0;
}

static void replay_line(weir_host *host, weir_value line) {
    weir_value record = value_member(line, "record"), raw = value_member(line, "raw");
    weir_value error = value_member(line, "error");
    weir_text reason = error.type == WEIR_TEXT ? weir_bytes(error) : weir_str("");
    uint64_t origin = origin_of(host, value_member(line, "where"));
    context_of(host)->out->reading.parsed =
        record.type == WEIR_RECORD &&
        !text_is((weir_text){reason.data, LESSER(reason.size, strlen(PARSE_ERROR))}, PARSE_ERROR);
    if (record.type != WEIR_RECORD && raw.type == WEIR_TEXT)
        record = parse_object(host, weir_bytes(raw));
    if (record.type == WEIR_RECORD)
        weir_emit(host, &(weir_row){.origin = origin}, record.record);
    else
        weir_reject_raw(host, origin, raw.type == WEIR_TEXT ? weir_bytes(raw) : weir_str(""),
                        "%.*s", (int)reason.size, reason.data);
}

/* One line at a time, since a batch is either parsed or not. */
static weir_status read_source(void *self, weir_host *host) {
    struct source *source = self;
    ssize_t size = getline(&source->line, &source->capacity, source->file);
    if (size < 0)
        return ferror(source->file) ? weir_fail(host, "cannot read %s", source->path) : WEIR_DONE;
    *(int64_t *)weir_state(host) += size;
    weir_value line = parse_object(host, (weir_text){source->line, (size_t)size});
    weir_value stage = value_member(line, "stage");
    if (stage.type == WEIR_TEXT && text_is(weir_bytes(stage), source->stage))
        replay_line(host, line);
    return WEIR_OK;
}

const weir_plugin replay_source = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_REPLAYS,
    .name = "rejected records",
    .options = options,
    .self_size = sizeof(struct source),
    .open = open_source,
    .close = close_source,
    .state = {.size = sizeof(int64_t)},
    .read = read_source,
};

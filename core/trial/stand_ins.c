#include "trial/stand_ins.h"

#include "base/units.h"
#include "engine/engine.h"
#include "record/json_write.h"

enum {
    BATCH_SIZE = 1024,
    MOST_OUTPUT = 32 << 20, /* so that a source that never rests cannot fill the memory */
};

/* An instance is just this pointer. */
static struct stand_in *stand_in_of(void *self) {
    return *(struct stand_in **)self;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    const struct cast *cast = weir_about(host)->data;
    for (size_t i = 0; i < cast->members.count; i++) {
        if (strcmp(cast->members.items[i]->stage, weir_about(host)->stage) == 0) {
            *(struct stand_in **)self = cast->members.items[i];
            return WEIR_OK;
        }
    }
    return weir_mistake(host, "use", "this plugin is for weir itself");
}

static void set_host(struct stand_in *source, weir_host *host) {
    pthread_mutex_lock(&source->lock);
    source->host = host;
    pthread_mutex_unlock(&source->lock);
}

static weir_status open_source(void *self, weir_host *host) {
    set_host(stand_in_of(self), host);
    return WEIR_OK;
}

static void close_source(void *self, weir_host *host) {
    if (stand_in_of(self))
        set_host(stand_in_of(self), NULL);
}

/* These two say whether they have reached the end of the input. */

static bool read_records(struct stand_in *source, weir_host *host, const sample_list *samples) {
    struct labels *labels = &context_of(host)->step->engine->labels;
    for (size_t i = 0; i < BATCH_SIZE && source->progress < samples->count; i++) {
        const struct sample *sample = &samples->items[source->progress++];
        weir_emit(host, &(weir_row){.origin = labels_origin_of(labels, weir_str(sample->where))},
                  sample->record.record);
    }
    return source->progress == samples->count;
}

/* As a connection, so that all input shares one watermark. */
static bool read_bytes(struct stand_in *source, weir_host *host, const struct action *action) {
    if (!source->progress)
        source->partition =
            weir_connection_open(host, action->path ? action->path : action->settings->place.label);
    size_t size;
    char *room = weir_partition_buffer(host, source->partition, &size);
    size = LESSER(size, action->bytes.size - source->progress);
    memcpy(room, action->bytes.data + source->progress, size);
    weir_partition_filled(host, source->partition, size);
    if ((source->progress += size) < action->bytes.size)
        return false;
    weir_partition_close(host, source->partition);
    return true;
}

static weir_status read_input(struct stand_in *source, weir_host *host) {
    if (source->current == source->input.count)
        return source->role == ROLE_TABLE ? WEIR_DONE : WEIR_WAIT;
    const struct action *action = source->input.items[source->current];
    if (action->deed == DEED_END)
        return WEIR_DONE;
    if (action->deed == DEED_SEND ? read_records(source, host, &action->samples)
                                  : read_bytes(source, host, action)) {
        source->current++;
        source->progress = 0;
    }
    return WEIR_OK;
}

static weir_status read_source(void *self, weir_host *host) {
    struct stand_in *source = stand_in_of(self);
    pthread_mutex_lock(&source->lock);
    weir_status status = read_input(source, host);
    /* A table is loaded anew after a restart. */
    if (status == WEIR_DONE && source->role == ROLE_TABLE)
        source->current = 0;
    pthread_mutex_unlock(&source->lock);
    return status;
}

static weir_status write_rows(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct stand_in *sink = stand_in_of(self);
    pthread_mutex_lock(&sink->lock);
    for (size_t i = 0; i < count; i++) {
        json_write(&sink->output, weir_nested(rows[i].record));
        buffer_add_byte(&sink->output, '\n');
    }
    bool flooded = sink->output.size > MOST_OUTPUT;
    pthread_mutex_unlock(&sink->lock);
    return flooded ? weir_fail(host, "over %s of records wait for a step to expect them",
                               size_text(MOST_OUTPUT).text)
                   : WEIR_OK;
}

void cast_init(struct cast *cast) {
    static const weir_option none[] = {{0}};
    weir_plugin common = {WEIR_DESCRIPTOR, .name = STAND_IN,
                          .options = none, .self_size = sizeof(struct stand_in *),
                          .data = cast,    .configure = configure};
    *cast = (struct cast){{common, common}};
    weir_plugin *source = &cast->plugins[0], *sink = &cast->plugins[1];
    source->kind = WEIR_SOURCE;
    source->traits = WEIR_FORMATTED | WEIR_REPLAYS;
    source->open = open_source;
    source->close = close_source;
    source->read = read_source;
    sink->kind = WEIR_SINK;
    sink->process = write_rows;
}

void cast_free(struct cast *cast) {
    for (size_t i = 0; i < cast->members.count; i++) {
        free(cast->members.items[i]->input.items);
        free(cast->members.items[i]->output.data);
        free(cast->members.items[i]);
    }
    free(cast->members.items);
}

struct stand_in *cast_add(struct cast *cast, enum role role, const char *name, const char *stage) {
    struct stand_in *stand_in = NEW(struct stand_in);
    *stand_in = (struct stand_in){role, name, stage};
    pthread_mutex_init(&stand_in->lock, NULL);
    return VECTOR_PUSH(cast->members) = stand_in;
}

void stand_in_give(struct stand_in *source, const struct action *action) {
    pthread_mutex_lock(&source->lock);
    VECTOR_PUSH(source->input) = action;
    if (source->host)
        weir_wake(source->host);
    pthread_mutex_unlock(&source->lock);
}

weir_buffer stand_in_take(struct stand_in *sink) {
    pthread_mutex_lock(&sink->lock);
    weir_buffer output = sink->output;
    sink->output = (weir_buffer){0};
    pthread_mutex_unlock(&sink->lock);
    return output;
}

#include "engine/reader.h"

#include "engine/barrier.h"
#include "engine/division.h"
#include "engine/scheduler.h"

static const struct step_type reader_type;

static bool owes_barrier(const struct reader *reader) {
    const struct barrier *barrier = reader->step.engine->barrier;
    return barrier && barrier->checkpoint != reader->last_checkpoint;
}

static bool ready(const struct step *step) {
    const struct reader *reader = (const struct reader *)step;
    const struct engine *engine = step->engine;
    if (owes_barrier(reader))
        return true;
    if (reader->finished)
        return false;
    bool has_room = reader->unsequenced < engine->wave_limit;
    if (engine->stopping)
        return engine->setup.drain && (has_room || !reader->has_reserve);
    const struct ties *ties = engine->setup.ties;
    bool is_paused = ties && ties->paused && !step->account->stage->crosses;
    return (!step->is_parked || step->woken) && has_room && !engine->crowded && !is_paused;
}

static enum reader_task next_task(const struct reader *reader) {
    if (owes_barrier(reader))
        return TASK_BARRIER;
    if (!reader->step.engine->stopping)
        return TASK_READ;
    return reader->has_reserve ? TASK_EMPTY : TASK_DRAIN;
}

static void begin(struct step *step) {
    struct reader *reader = (struct reader *)step;
    struct engine *engine = step->engine;
    reader->task = next_task(reader);
    reader->barrier = engine->barrier;
    reader->quiet = quiet_now(&engine->quiet);
    step->parked &= !step->woken;
}

static void end(struct step *step) {
    struct reader *reader = (struct reader *)step;
    reader->unsequenced += reader->made_batch;
    if (reader->task == TASK_BARRIER)
        reader->last_checkpoint = reader->barrier->checkpoint;
    else
        reader->finished = reader->done || reader->task == TASK_DRAIN;
    if (reader->task == TASK_EMPTY)
        reader->has_reserve = !step->parked;
    if (reader->moved)
        engine_note_change(step->engine);
    reader->moved = false;
    if (reader->behind && (reader->finished || (step->parked && !step->woken))) {
        reader->behind = false;
        quiet_catch_up(&step->engine->quiet);
        /* The sequencer may have been waiting for this source. */
        step->engine->sequencer->woken = true;
    }
}

static void wake_reader(void *data) {
    struct reader *reader = data;
    struct engine *engine = reader->step.engine;
    pthread_mutex_lock(&engine->lock);
    if (!reader->behind && !reader->finished) {
        reader->behind = true;
        quiet_fall_behind(&engine->quiet);
    }
    reader->step.woken = true;
    scheduler_notify(engine);
    pthread_mutex_unlock(&engine->lock);
}

static void save(struct reader *reader, struct context *context, struct batch *out) {
    struct arena *arena = &out->arena;
    out->wave.barrier = reader->barrier;
    barrier_pass(reader->barrier, context);
    struct labels *labels = &reader->step.engine->labels;
    labels_use(labels, reader->origin);
    for (size_t i = 0; i < reader->partitions.open.count; i++)
        labels_use(labels, reader->partitions.open.items[i].origin);
    barrier_note(reader->barrier, context->facts.stage, "reader",
                 RECORD(arena, {"done", weir_bool(reader->ending)},
                        {"origin", weir_int((int64_t)reader->origin)},
                        {"partitions", partitions_save(&reader->partitions, arena)}));
}

static void restore(struct step *step, weir_value notes) {
    struct reader *reader = (struct reader *)step;
    struct arena arena = {0};
    notes = value_member(division_cede(&arena, notes, step_context(step)), "reader");
    reader->ending = value_member(notes, "done").integer;
    reader->origin = (uint64_t)value_member(notes, "origin").integer;
    partitions_restore(&reader->partitions, value_member(notes, "partitions"));
    arena_free(&arena);
}

static struct partition *find_undecided(const struct reader *reader) {
    for (size_t i = 0; i < reader->partitions.open.count; i++)
        if (reader->partitions.open.items[i].undecided)
            return &reader->partitions.open.items[i];
    return NULL;
}

static void cut(struct reader *reader, struct batch *out, bool waiting) {
    uint32_t number = reader->closed ? reader->closed : reader->filled;
    struct partition *partition = number ? partitions_find(&reader->partitions, number)
                                  : waiting && !out->reading.letters.count ? find_undecided(reader)
                                                                           : NULL;
    if (partition)
        partitions_cut(&reader->partitions, partition, out, reader->closed, waiting);
    reader->filled = reader->closed = 0;
}

static uint64_t next_origin(struct reader *reader) {
    if (!reader->origin)
        reader->origin =
            labels_origin(&reader->step.engine->labels, reader->step.account->stage->name);
    return reader->origin++;
}

static void read_more(struct reader *reader, struct context *context, struct batch *out) {
    struct instance *source = context_head(context);
    watch_readable(reader->watch, -1);
    const weir_plugin *plugin = source->plugin;
    weir_status status =
        (reader->task == TASK_EMPTY ? plugin->drain : plugin->read)(source->self, &source->host);
    if (!context_check(context, status))
        return;
    for (size_t i = 0; i < out->rows.count && !reader->step.account->stage->crosses; i++)
        if (!out->rows.items[i].origin)
            out->rows.items[i].origin = next_origin(reader);
    reader->ending = status == WEIR_DONE;
    cut(reader, out, status == WEIR_WAIT);
    reader->step.parked = status == WEIR_WAIT && !find_undecided(reader);
    if (reader->step.parked) {
        watch_after(reader->watch, reader->wake_delay);
        watch_readable(reader->watch, reader->wake_descriptor);
    }
    reader->wake_delay = NEVER;
    reader->wake_descriptor = -1;
}

static void close_rest(struct reader *reader, struct batch *out) {
    if (reader->partitions.open.count)
        partitions_cut(&reader->partitions, reader->partitions.open.items, out, true, false);
    else
        out->reading.done = reader->done = true;
}

static struct batch *run(struct step *step, struct context *context, struct batch *none) {
    struct reader *reader = (struct reader *)step;
    struct batch *out = context_direct(context, batch_new());
    out->wave.quiet = reader->quiet;
    if (reader->task == TASK_BARRIER)
        save(reader, context, out);
    else if (reader->task == TASK_DRAIN)
        out->reading.done = out->wave.draining = true;
    else if (reader->ending)
        close_rest(reader, out);
    else
        read_more(reader, context, out);
    if (reader->partitions.framer) {
        reader->partitions.framer->out = NULL;
        engine_check(step->engine, reader->partitions.framer);
    }

    struct reading *reading = &out->reading;
    reading->opened = reader->opened;
    reader->opened = (partition_list){0};
    reader->made_batch = out->wave.barrier || out->rows.count || reading->chunk.bytes.size ||
                         reading->letters.count || reading->opened.count || reading->closed ||
                         reading->done || reading->stands_aside;
    if (reader->made_batch)
        return out;
    batch_release(out);
    return NULL;
}

static void stop(struct step *step) {
    watch_free(((struct reader *)step)->watch);
}

static void free_reader(struct step *step) {
    struct reader *reader = (struct reader *)step;
    partitions_free(&reader->partitions);
    free(reader->opened.items);
}

static const struct step_type reader_type = {
    run, true, ready, begin, end, restore, .stop = stop, .free = free_reader,
};

struct reader *reader_new(struct account *account) {
    const struct stage *stage = account->stage;
    struct reader *reader =
        step_for_part(account, &reader_type, sizeof *reader, (struct outlet){0}, PART_MAIN, 1);
    store_new(step_context(&reader->step), false, 0);
    VECTOR_PUSH(account->keepers) = &reader->step;
    reader->step.blocks = stage_has(stage, WEIR_BLOCKS);
    reader->watch = watch_new(account->engine->setup.loop, wake_reader, reader);
    reader->wake_delay = NEVER;
    reader->wake_descriptor = -1;
    reader->has_reserve = stage->parts[PART_MAIN].plugin->drain;
    reader->behind = true;
    quiet_fall_behind(&account->engine->quiet);
    reader->partitions.max_record = (size_t)stage->rules.max_record;
    if (stage->parts[PART_FORMAT].plugin)
        reader->partitions.framer =
            step_adopt(&reader->step, stage_instantiate(stage, PART_FORMAT));
    return reader;
}

/* NULL, with the context failed, if it is no source that calls. */
static struct reader *reader_of(weir_host *host) {
    struct context *context = context_of(host);
    if (context->step && context->step->type == &reader_type)
        return (struct reader *)context->step;
    context_fail(context, "only a source has partitions and wake-ups, from open() on");
    return NULL;
}

static struct reader *formatted_reader_of(weir_host *host) {
    struct reader *reader = reader_of(host);
    if (reader && reader->partitions.framer)
        return reader;
    context_fail(context_of(host), "only a source with WEIR_FORMATTED has partitions and messages");
    return NULL;
}

static uint32_t open_stream(weir_host *host, const char *label, bool untimed) {
    struct reader *reader = formatted_reader_of(host);
    if (!reader)
        return 0;
    uint32_t number = partitions_open(&reader->partitions,
                                      labels_origin(&reader->step.engine->labels, label), untimed);
    if (!untimed)
        VECTOR_PUSH(reader->opened) = number;
    return number;
}

static uint32_t open_partition(weir_host *host, const char *label) {
    return open_stream(host, label, false);
}

static uint32_t open_connection(weir_host *host, const char *label) {
    return open_stream(host, label, true);
}

static void message(weir_host *host, uint32_t number, uint64_t offset, weir_text body,
                    const weir_record *extra) {
    struct reader *reader = formatted_reader_of(host);
    struct batch *out = context_of(host)->out;
    const struct partition *partition =
        reader ? partitions_find(&reader->partitions, number) : NULL;
    if (!reader || !out || (number && !partition) || reader->filled ||
        (out->reading.letters.count && out->reading.partition != number)) {
        context_fail(context_of(host), "one read() may give messages of one open partition");
        return;
    }
    out->reading.partition = number;
    VECTOR_PUSH(out->reading.letters) = (struct letter){
        arena_text(&out->arena, body),
        partition ? labels_line(partition->origin, offset) : next_origin(reader), extra};
}

/* NULL, with the context failed, unless it is the one partition that this read() deals with. */
static struct partition *partition_of(weir_host *host, uint32_t number) {
    struct reader *reader = reader_of(host);
    struct partition *partition = reader ? partitions_find(&reader->partitions, number) : NULL;
    if (partition && (!reader->filled || reader->filled == number) &&
        (!reader->closed || reader->closed == number))
        return partition;
    context_fail(context_of(host), "one read() may fill or close one partition, which is open");
    return NULL;
}

static char *partition_buffer(weir_host *host, uint32_t number, size_t *capacity) {
    struct partition *partition = partition_of(host, number);
    *capacity = 0;
    return partition ? partition_room(partition, capacity) : weir_scratch(host, 0);
}

static void partition_filled(weir_host *host, uint32_t number, size_t size) {
    struct partition *partition = size ? partition_of(host, number) : NULL;
    if (partition) {
        partition->bytes.size += size;
        reader_of(host)->filled = number;
    }
}

static void partition_close(weir_host *host, uint32_t number) {
    if (partition_of(host, number))
        reader_of(host)->closed = number;
}

static void partition_break(weir_host *host, uint32_t number) {
    struct partition *partition = partition_of(host, number);
    if (partition) {
        partition->broken = true;
        reader_of(host)->closed = number;
    }
}

/* The partitions are restored after the source's state. */
static void partition_cede(weir_host *host, uint32_t number) {
    if (number)
        VECTOR_PUSH(context_of(host)->ceded) = number;
}

static void wake_when_readable(weir_host *host, int descriptor) {
    struct reader *reader = reader_of(host);
    if (reader)
        reader->wake_descriptor = descriptor;
}

static void wake_after(weir_host *host, int64_t delay) {
    struct reader *reader = reader_of(host);
    if (reader)
        reader->wake_delay = LESSER(reader->wake_delay, delay);
}

static void wake(weir_host *host) {
    struct step *step = context_of(host)->step;
    struct reader *reader = step && weir_about(host)->kind == WEIR_SINK ? NULL : reader_of(host);
    if (reader)
        wake_reader(reader);
    else if (step)
        engine_ask_for_checkpoint(step->engine);
}

static void moved(weir_host *host) {
    struct reader *reader = reader_of(host);
    if (reader)
        reader->moved = true;
}

static void stand_aside(weir_host *host) {
    struct batch *out = reader_of(host) ? context_of(host)->out : NULL;
    if (out)
        out->reading.stands_aside = true;
}

static void progress(weir_host *host, uint64_t done, uint64_t total) {
    struct reader *reader = reader_of(host);
    if (reader) {
        reader->step.account->done = done;
        reader->step.account->total = total;
    }
}

void reader_offer(weir_api *api) {
    api->partition_open = open_partition;
    api->connection_open = open_connection;
    api->message = message;
    api->partition_buffer = partition_buffer;
    api->partition_filled = partition_filled;
    api->partition_close = partition_close;
    api->partition_break = partition_break;
    api->partition_cede = partition_cede;
    api->wake_when_readable = wake_when_readable;
    api->wake_after = wake_after;
    api->wake = wake;
    api->moved = moved;
    api->stand_aside = stand_aside;
    api->progress = progress;
}

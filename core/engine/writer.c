#include "engine/writer.h"

#include "engine/barrier.h"
#include "engine/partition.h"
#include "io/disk.h"

struct surveyor {
    struct step step;
    weir_layout layout;
    uint64_t version;
};

struct encoder {
    struct step step;
    atomic_size_t row_size; /* in the last batch, to size the next */
};

struct writer {
    struct step step;
    struct context *format;
    struct surveyor *surveyor; /* NULL if the format surveys nothing */
    weir_layout layout;        /* of the rows written so far */
    uint64_t layout_version;
    weir_buffer bytes; /* a header, or revised rows */
};

/* A format's `partner`, if the sink has `omit`. */
static struct context *omitter_new(const struct stage *stage) {
    struct context *context = stage_context(stage);
    instance_new(context, NULL, stage->settings, "");
    for (size_t i = 0; i < stage->rules.omit.count; i++)
        context_field(context, &stage->rules.omit.items[i].text, 1, WEIR_OPTIONAL);
    return context;
}

/* The rows as the format is to see them. */
static const weir_row *shown_rows(struct context *format, const struct batch *input) {
    struct context *omitter = format->partner;
    if (!omitter)
        return input->rows.items;
    weir_row *rows = ARENA_NEW(format->scratch, weir_row, input->rows.count);
    for (size_t i = 0; i < input->rows.count; i++) {
        rows[i] = input->rows.items[i];
        for (size_t j = 0; j < omitter->fields.count; j++)
            rows[i].record = field_set(&omitter->shaper, format->scratch, rows[i].record,
                                       omitter->fields.items[j], weir_absent());
    }
    return rows;
}

static void *format_step(struct account *account, const struct step_type *type, size_t size,
                         struct outlet input, size_t seats) {
    struct step *step = step_for_part(account, type, size, input, PART_FORMAT, seats);
    for (size_t i = 0; i < seats && account->stage->rules.omit.count; i++)
        step->seats[i].context->partner = step_adopt(step, omitter_new(account->stage));
    return step;
}

static struct batch *survey(struct step *step, struct context *context, struct batch *input) {
    struct surveyor *surveyor = (struct surveyor *)step;
    struct instance *format = context_head(context);
    struct batch *out = batch_view(input);
    context->scratch = &out->arena;
    weir_layout layout = surveyor->layout;
    if (input->rows.count &&
        context_check(context,
                      format->plugin->survey(format->self, &format->host, &layout,
                                             shown_rows(context, input), input->rows.count)))
        surveyor->version += layout_keep(&surveyor->layout, layout, &context->pool);
    out->encoding.layout = layout_copy(&out->arena, surveyor->layout);
    out->encoding.layout_version = surveyor->version;
    return out;
}

static struct batch *encode(struct step *step, struct context *context, struct batch *input) {
    struct encoder *encoder = (struct encoder *)step;
    struct instance *format = context_head(context);
    struct batch *out = context_direct(context, batch_after(input));
    struct encoding *encoding = &out->encoding;
    size_t count = out->rows_taken = input->rows.count;
    if (step->account->stage->parts[PART_FORMAT].plugin->survey) {
        encoding->layout = input->encoding.layout;
        encoding->layout_version = input->encoding.layout_version;
    }
    if (!count)
        return out;
    VECTOR_RESERVE(encoding->rows, count);
    VECTOR_RESERVE(encoding->ends, count);
    buffer_room(&out->bytes, count * encoder->row_size);
    format->host.output = &out->bytes;
    encoding->whole = input->rows.items;
    encoding->shown = shown_rows(context, input);
    context_check(context, format->plugin->encode(format->self, &format->host, &encoding->layout,
                                                  encoding->shown, count));
    format->host.output = NULL;
    encoder->row_size = LESSER(out->bytes.size / count * 9 / 8 + 1, (size_t)4096);
    return out;
}

static void end_row(weir_host *host, const weir_row *row) {
    struct batch *out = context_of(host)->out;
    VECTOR_PUSH(out->encoding.rows) = *encoding_whole_row(out, row);
    VECTOR_PUSH(out->encoding.ends) = out->bytes.size;
}

/* The sink's refusals come after the format's, and must be put among them. */
static void sort_by_position(row_list *rows) {
    for (size_t i = 1; i < rows->count; i++) {
        weir_row row = rows->items[i];
        size_t at = i;
        for (; at && rows->items[at - 1].position > row.position; at--)
            rows->items[at] = rows->items[at - 1];
        rows->items[at] = row;
    }
}

static struct batch *write_batch(struct step *step, struct context *context, struct batch *batch) {
    struct writer *writer = (struct writer *)step;
    struct instance *sink = context_head(context);
    const struct encoding *encoding = &batch->encoding;
    if (encoding->layout_version != writer->layout_version) {
        layout_keep(&writer->layout, encoding->layout, &writer->format->pool);
        writer->layout_version = encoding->layout_version;
    }
    context_direct(context, batch);
    store_select_whole(context->store);
    weir_encoded encoded = {sizeof encoded, encoding->rows.items, encoding->rows.count,
                            batch->bytes.data, encoding->ends.items};
    if (encoded.count)
        context_check(context, sink->plugin->write(sink->self, &sink->host, &encoded));
    if (batch->wave.barrier && !batch->partial && context->status == WEIR_OK) {
        barrier_pass(batch->wave.barrier, context);
        barrier_note(batch->wave.barrier, context->facts.stage, "layout",
                     layout_to_value(&batch->arena, writer->layout));
    }
    sort_by_position(&batch->rows);
    return batch;
}

/* Before any row has come. */
static void set_layout(struct writer *writer, weir_layout layout) {
    layout_keep(&writer->layout, layout, &writer->format->pool);
    if (writer->surveyor)
        layout_keep(&writer->surveyor->layout, writer->layout,
                    &step_context(&writer->surveyor->step)->pool);
}

static void restore(struct step *step, weir_value notes) {
    set_layout((struct writer *)step, layout_from_value(value_member(notes, "layout")));
}

static void free_writer(struct step *step) {
    free(((struct writer *)step)->bytes.data);
}

static const struct step_type surveying = {survey}, encoding_type = {encode},
                              writing = {write_batch, .restore = restore, .free = free_writer};

struct step *writer_new(struct account *account, struct outlet input) {
    const struct stage *stage = account->stage;
    struct surveyor *surveyor = NULL;
    if (stage->parts[PART_FORMAT].plugin->survey) {
        surveyor = format_step(account, &surveying, sizeof *surveyor, input, 1);
        input = (struct outlet){&surveyor->step, ANY_PORT};
    }
    input.step = format_step(account, &encoding_type, sizeof(struct encoder), input,
                             account->engine->setup.threads);
    input.port = ANY_PORT;
    /* The format is opened first, since the sink may use it in its own open(). */
    struct context *format = step_adopt(input.step, stage_instantiate(stage, PART_FORMAT));
    struct writer *writer = step_for_part(account, &writing, sizeof *writer, input, PART_MAIN, 1);
    writer->format = format;
    writer->surveyor = surveyor;
    writer->step.blocks = stage_has(stage, WEIR_BLOCKS);
    store_new(step_context(&writer->step), false, 0);
    VECTOR_PUSH(account->keepers) = &writer->step;
    return &writer->step;
}

/* Readies the format to work on the sink's behalf. NULL, with the sink failed, if it has none. */
static struct writer *begin_formatting(weir_host *host) {
    struct context *context = context_of(host);
    if (!context->step || context->step->type != &writing) {
        context_fail(context, "only a sink with WEIR_FORMATTED has a format, from open() on");
        return NULL;
    }
    struct writer *writer = (struct writer *)context->step;
    writer->format->scratch = context->scratch;
    writer->bytes.size = 0;
    context_head(writer->format)->host.output = &writer->bytes;
    return writer;
}

static weir_text end_formatting(struct writer *writer) {
    struct context *sink = step_context(&writer->step);
    if (sink->status == WEIR_OK && writer->format->status != WEIR_OK) {
        sink->status = writer->format->status;
        sink->failure = writer->format->failure;
    }
    return buffer_text(&writer->bytes);
}

static weir_text format_header(weir_host *host) {
    struct writer *writer = begin_formatting(host);
    if (!writer)
        return weir_str("");
    struct instance *format = context_head(writer->format);
    if (format->plugin->begin)
        format->plugin->begin(format->self, &format->host, &writer->layout);
    return arena_text(context_of(host)->scratch, end_formatting(writer));
}

static weir_status format_adopt(weir_host *host, weir_text start) {
    struct writer *writer = begin_formatting(host);
    if (!writer)
        return WEIR_FATAL;
    struct instance *format = context_head(writer->format);
    weir_cut cut = {sizeof cut, .waiting = true, .max_record = SIZE_MAX / 2,
                    .bytes = arena_text(writer->format->scratch, start)};
    if (!writer->layout.header && format->plugin->frame && format->plugin->survey &&
        context_check(writer->format, format->plugin->frame(format->self, &format->host, &cut)))
        set_layout(writer, cut.layout);
    end_formatting(writer);
    return context_of(host)->status;
}

static weir_text format_revise(weir_host *host, weir_text rows, size_t *taken) {
    struct writer *writer = begin_formatting(host);
    *taken = rows.size;
    if (!writer || !context_head(writer->format)->plugin->revise)
        return rows;
    struct instance *format = context_head(writer->format);
    *taken = format->plugin->revise(format->self, &format->host, &writer->layout, rows);
    return end_formatting(writer);
}

static weir_status sync_later(weir_host *host, int descriptor, const char *path) {
    struct context *context = context_of(host);
    struct barrier *barrier = context->out ? context->out->wave.barrier : NULL;
    if (!(barrier ? barrier_sync(barrier, descriptor, path, &context->refusal)
                  : disk_sync(descriptor, path, &context->refusal)))
        context_fail(context, "%s", context->refusal.text);
    return context->status;
}

void writer_offer(weir_api *api) {
    api->end_row = end_row;
    api->format_header = format_header;
    api->format_adopt = format_adopt;
    api->format_revise = format_revise;
    api->sync = sync_later;
}

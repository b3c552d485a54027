#include "engine/intake.h"

#include "base/units.h"
#include "engine/barrier.h"
#include "engine/emit.h"
#include "engine/letters.h"
#include "record/mapping.h"

static struct batch *decode(struct step *step, struct context *context, struct batch *batch) {
    struct instance *format = context_head(context);
    const weir_chunk *chunk = &batch->reading.chunk;
    if (batch->reading.letters.count)
        letters_decode(context, context_direct(context, batch));
    if (!chunk->bytes.size)
        return batch;
    context_direct(context, batch);
    VECTOR_RESERVE(batch->rows, batch->rows.count + batch->reading.line_count + 1);
    context_check(context, format->plugin->decode(format->self, &format->host, chunk));
    return batch;
}

static struct batch *parse(struct step *step, struct context *context, struct batch *batch) {
    struct instance *parser = context_head(context);
    row_list rows = batch_take_rows(context_direct(context, batch));
    for (size_t i = 0; i < rows.count && context->status == WEIR_OK; i++) {
        if (rows.items[i].port != WEIR_MAIN_PORT || batch->reading.parsed) {
            batch_add(batch, rows.items[i]);
            continue;
        }
        if (context->store)
            store_select_whole(context->store);
        context_check(context,
                      parser->plugin->process(parser->self, &parser->host, &rows.items[i], 1));
    }
    free(rows.items);
    if (batch->wave.barrier && context->store)
        barrier_pass(batch->wave.barrier, context);
    return batch;
}

/* The `self` of a stamping context. */
struct stamper {
    const struct stage *stage;
    weir_mapping *model;
    struct field **typed;
    struct field *time;
};

static bool convert(struct context *context, const struct stamper *stamper, weir_row *row) {
    const weir_list *types = &stamper->stage->rules.types;
    const weir_record *record = row->record;
    for (size_t i = 0; i < types->count; i++) {
        weir_value value = field_get(stamper->typed[i], record);
        if (weir_is_null(value))
            continue;
        if (!model_convert(context->scratch, (weir_field_type)types->items[i].integer,
                           &stamper->stage->times, types->names[i], &value, &context->refusal))
            return false;
        record = field_set(&context->shaper, context->scratch, record, stamper->typed[i], value);
    }
    if (stamper->model &&
        !(record = mapping_apply(stamper->model, &context->shaper, context->scratch, NULL, record,
                                 &context->refusal)))
        return false;
    row->record = record;
    return true;
}

static bool read_time(const struct stamper *stamper, weir_row *row, int64_t latest,
                      struct problem *problem) {
    const char *name = stamper->time->public.name;
    weir_value value = field_get(stamper->time, row->record);
    if (value.type == WEIR_ABSENT)
        return FAIL(problem, "the time field \"%s\" is missing%s", name,
                    stamper->time->found ? "" : nearest_hint(&stamper->time->nearest).text);
    if (!time_parse(&stamper->stage->times, value, &row->time, problem))
        return FAIL(problem, "field \"%s\": %s", name, problem->text);
    return row->time <= latest ||
           FAIL(problem, "field \"%s\": %s is over an hour ahead of the clock", name,
                time_text(row->time).text);
}

/* The time is read first, since a model may leave its field out or respell it. */
static struct batch *stamp(struct step *step, struct context *context, struct batch *batch) {
    const struct stamper *stamper = context_head(context)->self;
    bool converts = stamper->model || stamper->stage->rules.types.count;
    int64_t latest = clock_wall() + HOUR;
    context_direct(context, batch);
    for (size_t i = 0; i < batch->rows.count; i++) {
        weir_row *row = &batch->rows.items[i];
        if (row->port != WEIR_MAIN_PORT ||
            ((!stamper->time || read_time(stamper, row, latest, &context->refusal)) &&
             (!converts || convert(context, stamper, row))))
            continue;
        emit_error(context, row, (weir_text){0}, "%s", context->refusal.text);
        batch->rows.items[i] = batch->rows.items[--batch->rows.count];
    }
    return batch;
}

static struct context *stamper_new(const struct stage *stage) {
    const struct rules *rules = &stage->rules;
    struct context *context = stage_context(stage);
    struct stamper *stamper = NEW(struct stamper);
    instance_new(context, NULL, stage->settings, "")->self = stamper;
    *stamper = (struct stamper){
        stage, .typed = ARENA_NEW(&context->lasting, struct field *, rules->types.count)};
    for (size_t i = 0; i < rules->types.count; i++)
        stamper->typed[i] = context_field(context, &rules->types.names[i], 1, WEIR_EXPECTED);
    if (rules->time)
        stamper->time = context_field(context, &rules->time, 1, WEIR_OPTIONAL);
    if (rules->model) {
        stamper->model =
            mapping_new(&(weir_mapping_rules){.into = rules->model}, &context->refusal);
        stamper->model->times = stage->times;
        VECTOR_PUSH(context->mappings) = stamper->model;
    }
    return context;
}

/* One step in place of two, so that a batch need not wait for its turn in between. */
static struct batch *decode_and_stamp(struct step *step, struct context *context,
                                      struct batch *batch) {
    struct context *stamper = context->partner;
    stamp(step, stamper, decode(step, context, batch));
    stamper->out = NULL;
    account_survey(step->account, stamper);
    engine_check(step->engine, stamper);
    return batch;
}

static const struct step_type decoding = {decode}, decoding_and_stamping = {decode_and_stamp},
                              parsing = {parse}, stamping = {stamp};

struct step *intake_new(struct account *account, struct step *reader) {
    const struct stage *stage = account->stage;
    size_t threads = account->engine->setup.threads;
    struct outlet last = {reader, ANY_PORT};
    if (stage->parts[PART_FORMAT].plugin)
        last.step =
            step_for_part(account, &decoding, sizeof(struct step), last, PART_FORMAT, threads);
    if (stage->parts[PART_PARSE].plugin) {
        bool parallel = stage->parts[PART_PARSE].setup.traits & WEIR_PARALLEL;
        last.step = step_for_part(account, &parsing, sizeof(struct step), last, PART_PARSE,
                                  parallel ? threads : 1);
        if (!parallel)
            store_new(step_context(account->parser = last.step), false, 0);
    }
    bool stamps = stage->rules.time || stage->rules.model || stage->rules.types.count;
    if (stamps && last.step->type == &decoding) {
        last.step->type = &decoding_and_stamping;
        for (size_t i = 0; i < threads; i++)
            last.step->seats[i].context->partner = step_adopt(last.step, stamper_new(stage));
    } else if (stamps) {
        struct step *step = step_new(account->engine, account, &stamping, sizeof *step, 1, threads);
        step_connect(step, 0, last);
        for (size_t i = 0; i < threads; i++)
            step_seat(step, i, stamper_new(stage));
        last.step = step;
    }
    return last.step;
}

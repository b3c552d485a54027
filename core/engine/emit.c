#include "engine/emit.h"

#include "engine/intake.h"
#include "record/value.h"

static void emit(weir_host *host, uint32_t port, const weir_row *cause, const weir_record *record) {
    struct context *context = context_of(host);
    struct turn *turn = &context->turn;
    if (!context->out || port >= context->ports->names.count || !record) {
        context_fail(context, "%s",
                     !context->out ? "records can be emitted only while the pipeline runs, not "
                                     "while a stage opens, commits or closes"
                                   : "weir_emit() needs a record and a port that exists");
        return;
    }
    if (cause && cause->position > turn->position)
        turn->position = LESSER(cause->position, turn->last_position);
    if (record == turn->abridged)
        record = turn->whole->record;
    batch_add(context->out, (weir_row){record, cause ? cause->time : turn->time,
                                       cause ? cause->origin : 0, turn->position, port});
}

static const weir_shape *error_shapes[2];

const weir_record *error_record(struct account *account, struct arena *arena, const weir_row *row,
                                weir_text raw, const char *error) {
    const char *where = labels_where(&account->engine->labels, arena, row->origin, true);
    weir_text reason = text_made_utf8(arena, weir_str(error));
    weir_record *record = record_new(arena, error_shapes[raw.data != NULL]);
    record->values[0] = value_string(account->stage->name);
    record->values[1] = weir_string(reason);
    record->values[2] = *where ? value_string(where) : weir_null();
    record->values[3] = raw.data      ? weir_string(text_made_utf8(arena, raw))
                        : row->record ? value_copy(arena, weir_nested(row->record))
                                      : weir_null();
    account_error(account, row->origin, where, error);
    if (account->gauge.probe)
        monitor_reject(account->engine->setup.monitor, account->gauge.probe, record);
    return record;
}

__attribute__((format(printf, 4, 0))) static void
reject(weir_host *host, const weir_row *row, weir_text raw, const char *format, va_list arguments) {
    struct context *context = context_of(host);
    struct batch *out = context->out;
    struct problem error;
    problem_vset(&error, format, arguments);
    if (!out) {
        context_fail(context, "%s", error.text);
        return;
    }
    if (context->facts.kind != context->step->account->stage->kind)
        problem_set(&error, PARSE_ERROR "%s", error.text);
    weir_row cause = row ? *encoding_whole_row(out, row) : (weir_row){.time = context->turn.time};
    if (cause.record && cause.record == context->turn.abridged)
        cause.record = context->turn.whole->record;
    if (out->reading.letter)
        cause.origin = out->reading.letter->origin;
    if (!cause.origin)
        cause.origin = out->reading.chunk.origin;
    /* A format may have begun to write the row. */
    if (host->output == &out->bytes)
        out->bytes.size =
            out->encoding.ends.count ? out->encoding.ends.items[out->encoding.ends.count - 1] : 0;
    emit(host, ERRORS_PORT, &cause,
         error_record(context->step->account, &out->arena, &cause, raw, error.text));
}

void emit_error(struct context *context, const weir_row *row, weir_text raw, const char *format,
                ...) {
    va_list arguments;
    va_start(arguments, format);
    reject(&context_head(context)->host, row, raw, format, arguments);
    va_end(arguments);
}

void emit_failure(struct context *context, const weir_row *row, weir_text raw) {
    struct problem failure = context->failure;
    context->status = WEIR_OK;
    emit_error(context, row, raw, "%s", failure.text + strlen(context->facts.stage) + strlen(": "));
}

void emit_offer(weir_api *api) {
    error_shapes[0] = shape_of_strings((const char *[]){"stage", "error", "where", "record"}, 4);
    error_shapes[1] = shape_of_strings((const char *[]){"stage", "error", "where", "raw"}, 4);
    api->emit = emit;
    api->reject = reject;
}

#include "engine/letters.h"

#include "engine/emit.h"
#include "record/value.h"

static const weir_record *with_extra(struct context *context, const weir_record *record,
                                     const weir_record *extra) {
    size_t count = record->shape->count;
    weir_record *result = arena_take(
        context->scratch, sizeof *result + (count + extra->shape->count) * sizeof(weir_value));
    memcpy(result, record, sizeof *result + count * sizeof(weir_value));
    for (size_t i = 0; i < extra->shape->count; i++) {
        weir_text name = extra->shape->names[i];
        int32_t slot = shape_find(result->shape, name);
        if (slot < 0) {
            slot = (int32_t)result->shape->count;
            result->shape = shape_with(&context->shaper, context->scratch, result->shape, name);
        }
        result->values[slot] = extra->values[i];
    }
    return result;
}

static void decode_letter(struct context *context, const struct letter *letter, size_t max_record) {
    struct instance *format = context_head(context);
    weir_cut cut = {sizeof cut, .last = true, .bytes = letter->body, .max_record = max_record};
    if (!letter->body.size) {
        emit_error(context, NULL, weir_str(""), "the message is empty");
    } else if (!context_check(context, format->plugin->frame(format->self, &format->host, &cut))) {
        emit_failure(context, NULL, letter->body);
    } else if (cut.skip > cut.bytes.size || cut.length > cut.bytes.size - cut.skip) {
        context_fail(context, "the format cut more bytes than there are");
    } else {
        const struct batch *out = context->out;
        size_t before = out->rows.count;
        weir_chunk chunk = {sizeof chunk,
                            {cut.bytes.data + cut.skip, cut.length},
                            cut.layout,
                            letter->origin,
                            max_record};
        if (cut.length)
            context_check(context, format->plugin->decode(format->self, &format->host, &chunk));
        if (cut.layout.header && out->rows.count == before)
            emit_error(context, NULL, letter->body, "the message has a header and no record");
    }
}

void letters_decode(struct context *context, struct batch *batch) {
    struct reading *reading = &batch->reading;
    size_t max_record = (size_t)context->step->account->stage->rules.max_record;
    VECTOR_RESERVE(batch->rows, batch->rows.count + reading->letters.count);
    for (size_t i = 0; i < reading->letters.count && context->status == WEIR_OK; i++) {
        const struct letter *letter = reading->letter = &reading->letters.items[i];
        size_t first = batch->rows.count;
        decode_letter(context, letter, max_record);
        for (size_t j = first; j < batch->rows.count; j++) {
            weir_row *row = &batch->rows.items[j];
            row->origin = letter->origin;
            if (letter->extra && row->port == WEIR_MAIN_PORT)
                row->record = with_extra(context, row->record, letter->extra);
        }
    }
    reading->letter = NULL;
}

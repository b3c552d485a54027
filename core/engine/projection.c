#include "engine/projection.h"

static void cutting_free(struct cutting *cutting) {
    if (cutting)
        free(cutting->record);
    free(cutting);
}

static bool is_read(const struct context *context, weir_text name) {
    for (size_t i = 0; i < context->fields.count; i++)
        if (field_may_use(context->fields.items[i], name))
            return true;
    return false;
}

static struct cutting *cutting_new(struct context *context, const weir_record *sample) {
    const weir_shape *from = sample->shape;
    struct cutting *cutting = allocated(malloc(sizeof *cutting + from->count * sizeof(uint32_t)));
    weir_text *names = NEW_ARRAY(weir_text, from->count);
    size_t count = 0;
    for (uint32_t slot = 0; slot < from->count; slot++) {
        if (is_read(context, from->names[slot])) {
            names[count] = from->names[slot];
            cutting->slots[count++] = slot;
        }
    }
    /* A field that is missing is to be compared with the names of the whole record. */
    for (size_t i = 0; i < context->fields.count; i++)
        field_get(context->fields.items[i], sample);
    const weir_shape *shape = shape_of(&context->shaper, context->scratch, names, count);
    free(names);
    cutting->from = shape->lasting ? from : NULL;
    cutting->record = allocated(malloc(record_size(shape)));
    cutting->record->shape = shape;
    return cutting;
}

const struct cutting *projection_learn(struct projection *projection, const weir_record *record) {
    struct cutting **known = &projection->cuttings[shape_bucket(record->shape, 0, 3)];
    cutting_free(*known);
    *known = cutting_new(projection->context, record);
    return (*known)->from ? *known : NULL;
}

const weir_record *projection_apply(struct projection *projection, const weir_record *record) {
    const struct cutting *cutting = projection_cutting(projection, record);
    if (!cutting || cutting->record->shape == record->shape)
        return record;
    for (size_t i = 0; i < cutting->record->shape->count; i++)
        cutting->record->values[i] = record->values[cutting->slots[i]];
    return cutting->record;
}

void projection_free(struct projection *projection) {
    for (size_t i = 0; i < COUNT_OF(projection->cuttings); i++)
        cutting_free(projection->cuttings[i]);
}

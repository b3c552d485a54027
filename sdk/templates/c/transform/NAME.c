#include <weir.h>

struct scale {
    weir_field *field;
    double factor;
};

static const weir_option options[] = {
    WEIR_OPTION(struct scale, field, FIELD, .flags = WEIR_REQUIRED, .help = "The field to change"),
    WEIR_OPTION(struct scale, factor, FLOAT, .fallback = "1", .help = "What to multiply it by"),
    {0},
};

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    const struct scale *scale = self;
    for (const weir_row *row = rows; row < rows + count; row++) {
        weir_value number = weir_number(host, weir_get(host, scale->field, row->record));
        if (number.type == WEIR_ABSENT) {
            weir_reject(host, row, "%s is not a number", scale->field->name);
            continue;
        }
        weir_value product = weir_float(weir_real(number) * scale->factor);
        weir_emit(host, row, weir_set(host, row->record, scale->field, product));
    }
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    /* It keeps nothing between calls, so any thread may take any batch. */
    .traits = WEIR_PARALLEL,
    .name = "@NAME@",
    .summary = "Multiplies a field by a factor",
    .options = options,
    .self_size = sizeof(struct scale),
    .process = process,
};

WEIR_EXPORT(&plugin)

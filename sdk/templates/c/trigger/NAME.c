/* Fires a window once a field's total reaches a limit. */
#include <weir.h>

struct quota {
    weir_field *field;
    double limit;
};

static const weir_option options[] = {
    WEIR_OPTION(struct quota, field, FIELD, .flags = WEIR_REQUIRED, .help = "The field to add up"),
    WEIR_OPTION(struct quota, limit, FLOAT, .fallback = "100", .help = "The total that fires"),
    {0},
};

/* `state` belongs to one window, and is zeroed each time that it fires. */
static weir_verdict on_record(void *self, weir_host *host, void *state, const weir_row *row) {
    const struct quota *quota = self;
    double *total = state;
    weir_value number = weir_number(host, weir_get(host, quota->field, row->record));
    if (number.type != WEIR_ABSENT)
        *total += weir_real(number);
    return *total >= quota->limit ? WEIR_FIRE : WEIR_PASS;
}

/* Two sessions have become one. */
static weir_status merge(void *self, weir_host *host, void *into, void *from) {
    *(double *)into += *(double *)from;
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRIGGER,
    .traits = WEIR_ORDERED, /* it wants each key's records in event-time order */
    .name = "@NAME@",
    .summary = "Fires once a field's total reaches a limit",
    .options = options,
    .self_size = sizeof(struct quota),
    .window_state = {.size = sizeof(double)},
    .on_record = on_record,
    .merge = merge,
};

WEIR_EXPORT(&plugin)

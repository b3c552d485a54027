/* Gives a window's mean of `value`, weighted by `weight`. */
#include <weir.h>

struct mean {
    weir_field *value, *weight;
    const weir_shape *shape;
};

/* One for each window. The host zeroes it and checkpoints it. */
struct totals {
    double weighted, weight;
};

static const weir_option options[] = {
    WEIR_OPTION(struct mean, value, FIELD, .flags = WEIR_REQUIRED, .help = "The field to average"),
    WEIR_OPTION(struct mean, weight, FIELD, .flags = WEIR_REQUIRED, .help = "Its weight"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct mean *mean = self;
    const weir_text name = weir_str("mean");
    mean->shape = weir_shape_of(host, &name, 1);
    return WEIR_OK;
}

static bool add(void *self, weir_host *host, void *state, const weir_row *row) {
    const struct mean *mean = self;
    struct totals *totals = state;
    weir_value value = weir_number(host, weir_get(host, mean->value, row->record));
    weir_value weight = weir_number(host, weir_get(host, mean->weight, row->record));
    if (value.type == WEIR_ABSENT || weight.type == WEIR_ABSENT) {
        weir_reject(host, row, "%s and %s must be numbers", mean->value->name, mean->weight->name);
        return false;
    }
    totals->weighted += weir_real(value) * weir_real(weight);
    totals->weight += weir_real(weight);
    return true;
}

/* Joins the parts of a sliding window, or two sessions. */
static weir_status merge(void *self, weir_host *host, void *into, void *from) {
    struct totals *totals = into, *more = from;
    totals->weighted += more->weighted;
    totals->weight += more->weight;
    return WEIR_OK;
}

static const weir_record *result(void *self, weir_host *host, void *state) {
    const struct mean *mean = self;
    const struct totals *totals = state;
    weir_record *record = weir_record_new(host, mean->shape);
    record->values[0] =
        totals->weight ? weir_float(totals->weighted / totals->weight) : weir_null();
    return record;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_REDUCER,
    .name = "@NAME@",
    .summary = "Gives the mean of one field, weighted by another",
    .options = options,
    .self_size = sizeof(struct mean),
    .window_state = {.size = sizeof(struct totals)},
    .configure = configure,
    .add = add,
    .merge = merge,
    .result = result,
};

WEIR_EXPORT(&plugin)

/* Numbers each key's records in the field `seen`, as the job "counter" does in Lua. */
#include <weir.h>

struct counter {
    weir_field *seen;
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct counter *counter = self;
    counter->seen = weir_field_named(host, "seen", WEIR_OPTIONAL);
    return WEIR_OK;
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    const struct counter *counter = self;
    int64_t *seen = weir_state(host);
    for (const weir_row *row = rows; row < rows + count; row++)
        weir_emit(host, row, weir_set(host, row->record, counter->seen, weir_int(++*seen)));
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_KEYED | WEIR_ORDERED,
    .name = "counter",
    .summary = "Numbers each key's records",
    .self_size = sizeof(struct counter),
    .state = {.size = sizeof(int64_t)},
    .configure = configure,
    .process = process,
};

WEIR_EXPORT(&plugin)

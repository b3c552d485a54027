/* Fires after every n records. */
#include <weir.h>

struct count {
    int64_t n;
};

static const weir_option options[] = {
    WEIR_OPTION(struct count, n, INT, .flags = WEIR_REQUIRED, .min = 1,
                .help = "How many records make a result"),
    {0},
};

static weir_verdict on_record(void *self, weir_host *host, void *state, const weir_row *row) {
    const struct count *count = self;
    int64_t *seen = state;
    return ++*seen >= count->n ? WEIR_FIRE : WEIR_PASS;
}

static weir_status merge(void *self, weir_host *host, void *into, void *from) {
    *(int64_t *)into += *(int64_t *)from;
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRIGGER,
    .traits = WEIR_ORDERED | WEIR_READS_FIELDS,
    .name = "count",
    .summary = "Fires after every n records",
    .options = options,
    .self_size = sizeof(struct count),
    .window_state = {sizeof(int64_t)},
    .on_record = on_record,
    .merge = merge,
};

WEIR_EXPORT(&plugin)

/* Makes the squares of 1, 2, 3 and so on. */
#include <weir.h>

struct squares {
    int64_t count;
    const weir_shape *shape;
};

static const weir_option options[] = {
    WEIR_OPTION(struct squares, count, INT, .fallback = "10", .min = 0, .max = 1e9,
                .help = "How many records to make"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct squares *squares = self;
    const weir_text names[] = {weir_str("n"), weir_str("square")};
    squares->shape = weir_shape_of(host, names, 2);
    return WEIR_OK;
}

/* Gives a batch and returns, so that a checkpoint can fall before the next call. */
static weir_status read_batch(void *self, weir_host *host) {
    const struct squares *squares = self;
    int64_t *made = weir_state(host);
    for (int i = 0; i < 1000 && *made < squares->count; i++) {
        int64_t n = ++*made;
        weir_record *record = weir_record_new(host, squares->shape);
        record->values[0] = weir_int(n);
        record->values[1] = weir_int(n * n);
        weir_emit(host, NULL, record);
    }
    return *made < squares->count ? WEIR_OK : WEIR_DONE;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_REPLAYS, /* its position is in its state, which the host checkpoints */
    .name = "@NAME@",
    .summary = "Makes the squares of 1, 2, 3 and so on",
    .options = options,
    .self_size = sizeof(struct squares),
    .state = {.size = sizeof(int64_t)},
    .configure = configure,
    .read = read_batch,
};

WEIR_EXPORT(&plugin)

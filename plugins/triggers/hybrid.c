/* Fires a window that has received nothing for some wall time. The window does the waiting, since
 * only it knows of the records that are still held for ordering. */
#include <weir.h>

struct hybrid {
    int64_t quiet;
};

static const weir_option options[] = {
    WEIR_OPTION(struct hybrid, quiet, DURATION, .min = 1, .max = 1e15,
                .help = "The wall time without a record after which a window fires; by default "
                        "its size or gap, plus out_of_order"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    setup->wall_time = "the trigger `hybrid` fires a window whose input falls quiet";
    return WEIR_OK;
}

static int64_t patience(void *self, weir_host *host, int64_t usual) {
    const struct hybrid *hybrid = self;
    if (!hybrid->quiet && !usual)
        weir_mistake(host, "quiet", "hybrid needs `quiet` in a window with no `size` or `gap`");
    return hybrid->quiet ? hybrid->quiet : usual;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRIGGER,
    .traits = WEIR_READS_FIELDS,
    .name = "hybrid",
    .summary = "Fires a window that has received nothing for some wall time; no record is late",
    .options = options,
    .self_size = sizeof(struct hybrid),
    .configure = configure,
    .patience = patience,
};

WEIR_EXPORT(&plugin)

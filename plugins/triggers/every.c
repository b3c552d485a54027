/* Fires at intervals of wall time, counted from a key's first record. A key that has had no record
 * for a whole interval keeps no timer. */
#include <weir.h>

struct every {
    int64_t interval;
};

struct beat {
    bool running; /* the key has a timer */
    bool heard;   /* and has had a record since the last one */
};

static const weir_option options[] = {
    WEIR_OPTION(struct every, interval, DURATION, .flags = WEIR_REQUIRED, .min = 1, .max = 1e15,
                .help = "The wall time between firings"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    setup->wall_time = "the trigger `every` fires by the wall clock";
    return WEIR_OK;
}

static weir_verdict on_record(void *self, weir_host *host, void *state, const weir_row *row) {
    const struct every *every = self;
    struct beat *beat = weir_state(host);
    if (!beat->running)
        weir_timer_set(host, WEIR_WALL_CLOCK, weir_now(host, WEIR_WALL_CLOCK) + every->interval, 0);
    *beat = (struct beat){.running = true, .heard = true};
    return WEIR_PASS;
}

static weir_verdict on_alarm(void *self, weir_host *host, const weir_timer *timer) {
    const struct every *every = self;
    struct beat *beat = weir_state(host);
    if (!beat->heard || weir_ending(host)) {
        weir_forget(host);
        return WEIR_FIRE;
    }
    /* Beats that were missed, as while weir was stopped, are not made up for. */
    int64_t now = weir_now(host, WEIR_WALL_CLOCK);
    int64_t missed = now > timer->time ? (now - timer->time) / every->interval : 0;
    weir_timer_set(host, WEIR_WALL_CLOCK, timer->time + (missed + 1) * every->interval, 0);
    beat->heard = false;
    return WEIR_FIRE;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRIGGER,
    .traits = WEIR_READS_FIELDS,
    .name = "every",
    .summary = "Fires at intervals of wall time",
    .options = options,
    .self_size = sizeof(struct every),
    .configure = configure,
    .state = {sizeof(struct beat)},
    .on_record = on_record,
    .on_alarm = on_alarm,
};

WEIR_EXPORT(&plugin)

/* Keeps the first record with each key, for ever or for a span of event time. */
#include "timeline.h"

/* One key's state. */
struct seen {
    bool ever;            /* without `within` */
    struct timeline kept; /* with it: several times, since records may come in any order */
};

struct dedupe {
    int64_t within;

    bool limited;
    size_t key_count;
    uint64_t last_rank;
};

static const weir_option options[] = {
    WEIR_OPTION(struct dedupe, within, DURATION, .flags = WEIR_DEFINES_STATE,
                .help = "How far in event time a kept record hides others; by default no limit"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct dedupe *dedupe = self;
    dedupe->limited = weir_given(host, "within");
    dedupe->key_count = weir_about(host)->key.count;
    return WEIR_OK;
}

static void remember(struct dedupe *dedupe, weir_host *host, struct seen *seen, int64_t time) {
    struct moment *moment = weir_allocate(host, sizeof *moment);
    *moment = (struct moment){time, ++dedupe->last_rank};
    timeline_add(&seen->kept, moment);
}

static void discard(weir_host *host, struct seen *seen, struct moment *moment) {
    timeline_remove(&seen->kept, moment);
    weir_free(host, moment, sizeof *moment);
}

static void set_timer(const struct dedupe *dedupe, weir_host *host, int64_t kept) {
    weir_timer_set(host, WEIR_EVENT_CLOCK, time_plus(kept, dedupe->within), 0);
}

static bool is_first(struct dedupe *dedupe, weir_host *host, int64_t time) {
    struct seen *seen = weir_state(host);
    if (!dedupe->limited) {
        bool first = !seen->ever;
        seen->ever = true;
        return first;
    }
    const struct moment *near = timeline_from(&seen->kept, time_plus(time, -dedupe->within), 0);
    if (near && near->time <= time_plus(time, dedupe->within))
        return false;
    if (time < timeline_start(&seen->kept))
        set_timer(dedupe, host, time);
    remember(dedupe, host, seen, time);
    return true;
}

/* Records that have no key at all are not known to be the same. */
static bool key_is_null(const struct dedupe *dedupe, weir_host *host) {
    for (size_t i = 0; i < dedupe->key_count; i++)
        if (!weir_is_null(weir_key(host, i)))
            return false;
    return dedupe->key_count > 0;
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct dedupe *dedupe = self;
    bool unknown = key_is_null(dedupe, host);
    for (const weir_row *row = rows; row < rows + count; row++) {
        if (!dedupe->key_count)
            weir_select(host, weir_to_text(host, weir_nested(row->record)));
        if (unknown || is_first(dedupe, host, row->time))
            weir_emit(host, row, row->record);
    }
    return WEIR_OK;
}

static weir_status on_timer(void *self, weir_host *host, const weir_timer *timer) {
    const struct dedupe *dedupe = self;
    struct seen *seen = weir_state(host);
    struct moment *first;
    while ((first = timeline_first(&seen->kept)) &&
           time_plus(first->time, dedupe->within) <= timer->time)
        discard(host, seen, first);
    if (first)
        set_timer(dedupe, host, first->time);
    else
        weir_forget(host);
    return WEIR_OK;
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct seen *seen = state;
    if (!seen->kept.root)
        return weir_bool(seen->ever);
    size_t count = timeline_count(&seen->kept);
    weir_value *times = weir_scratch(host, count * sizeof *times), *time = times;
    for (struct moment *at = timeline_first(&seen->kept); at; at = timeline_next(&seen->kept, at))
        *time++ = weir_int(at->time);
    return weir_array(times, count);
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct seen *seen = state;
    if (saved.type == WEIR_ARRAY)
        for (size_t i = 0; i < saved.size; i++)
            remember(self, host, seen, saved.items[i].integer);
    else
        seen->ever = weir_is_true(saved);
    return WEIR_OK;
}

static void drop(void *self, weir_host *host, void *state) {
    struct seen *seen = state;
    while (seen->kept.root)
        discard(host, seen, seen->kept.root);
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_KEYED,
    .name = "dedupe",
    .summary = "Keeps the first record with each key, or the first of each set of equal records",
    .options = options,
    .self_size = sizeof(struct dedupe),
    .configure = configure,
    .state = {sizeof(struct seen), save, load, drop},
    .process = process,
    .on_timer = on_timer,
};

WEIR_EXPORT(&plugin)

/* A source of numbered records, for demos, tests and benchmarks. */
#include <weir.h>

enum {
    BATCH = 2048,
    LONGEST_SLEEP = 3600 * 1000,
};

struct generate {
    int64_t count;
    double rate;
    weir_list fields;

    bool endless;
    const weir_shape *shape; /* {n} */
    weir_field **targets;
    /* The pace is kept from the moment `since`, when `made_before` records had been made. */
    int64_t since, made_before;
};

static const weir_option options[] = {
    WEIR_OPTION(struct generate, count, INT, .help = "How many records to make (default: no end)"),
    WEIR_OPTION(struct generate, rate, FLOAT,
                .help = "Records per second (default: as many as the pipeline takes)"),
    WEIR_OPTION(struct generate, fields, EXPRESSION, .flags = WEIR_GROUP,
                .help = "Further fields, as Lua expressions over `n` and the fields before them"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct generate *generate = self;
    if (generate->count < 0)
        return weir_mistake(host, "count", "count must be 0 or more; leave it out for no end");
    if (weir_given(host, "rate") && !(generate->rate > 0))
        return weir_mistake(host, "rate", "rate must be above 0; leave it out for full speed");
    if (!weir_given(host, "count")) {
        generate->count = INT64_MAX;
        setup->traits |= WEIR_ENDLESS;
    }
    generate->endless = setup->traits & WEIR_ENDLESS;

    weir_text name = weir_str("n");
    generate->shape = weir_shape_of(host, &name, 1);
    generate->targets = weir_scratch(host, generate->fields.count * sizeof(weir_field *));
    for (size_t i = 0; i < generate->fields.count; i++)
        generate->targets[i] = weir_field_named(host, generate->fields.names[i], WEIR_OPTIONAL);
    return WEIR_OK;
}

static void make(const struct generate *generate, weir_host *host, int64_t n) {
    weir_record *first = weir_record_new(host, generate->shape);
    first->values[0] = weir_int(n);
    const weir_record *record = first;
    for (size_t i = 0; i < generate->fields.count; i++) {
        weir_value value;
        if (!weir_evaluate(host, generate->fields.items[i].expression, record, &value)) {
            weir_reject(host, &(weir_row){.record = record}, "field \"%s\": %s",
                        generate->fields.names[i], weir_error(host));
            return;
        }
        record = weir_set(host, record, generate->targets[i], value);
    }
    weir_emit(host, NULL, record);
}

/* Milliseconds until the record after the first `made` is due. */
static double delay_after(const struct generate *generate, int64_t made, int64_t now) {
    if (generate->rate == 0)
        return 0;
    return (double)(made - generate->made_before) * 1000 / generate->rate -
           (double)(now - generate->since);
}

static weir_status read_records(void *self, weir_host *host) {
    struct generate *generate = self;
    int64_t *made = weir_state(host);
    int64_t now = weir_now(host, WEIR_WALL_CLOCK);
    if (generate->since == 0 || now < generate->since) {
        generate->since = now;
        generate->made_before = *made;
    }
    for (int i = 0; i < BATCH; i++) {
        bool finished = *made >= generate->count;
        if (finished && !generate->endless)
            return WEIR_DONE;
        double delay = finished ? LONGEST_SLEEP : delay_after(generate, *made, now);
        if (delay > 0) {
            weir_wake_after(host, delay < LONGEST_SLEEP ? (int64_t)delay + 1 : LONGEST_SLEEP);
            return WEIR_WAIT;
        }
        make(generate, host, ++*made);
    }
    if (!generate->endless)
        weir_progress(host, (uint64_t)*made, (uint64_t)generate->count);
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_REPLAYS,
    .name = "generate",
    .summary = "Makes the records {n = 1}, {n = 2} and so on",
    .options = options,
    .self_size = sizeof(struct generate),
    .configure = configure,
    .state = {.size = sizeof(int64_t)},
    .read = read_records,
};

WEIR_EXPORT(&plugin)

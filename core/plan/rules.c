#include "plan/rules.h"

#include "isolate/isolation.h"

#define RULE(...) WEIR_OPTION(struct rules, __VA_ARGS__)

static const weir_option reading[] = {
    RULE(from, TEXT, .flags = WEIR_LIST,
         .help = "The stages, or \"stage.port\", to read (default: the transform above)"),
    RULE(
        buffer, CHOICE, .choices = "memory|durable", .fallback = "memory",
        .help =
            "In a cluster, \"durable\" puts a buffer before it, so that it scales and fails apart"),
    {0},
};

static const weir_option placing[] = {
    RULE(machine, TEXT, .help = "In a cluster, the only machine that may run it"),
    {0},
};

static const weir_option timing[] = {
    RULE(time, TEXT, .help = "The field that holds the event time (default: the arrival time)"),
    RULE(time_unit, CHOICE, .fallback = "auto",
         .choices = "auto|s|ms|us|ns|seconds|milliseconds|microseconds|nanoseconds",
         .help = "The unit of a time that is a number"),
    RULE(time_format, TEXT, .help = "A strptime format, with %f for fractions (default: ISO 8601)"),
    RULE(time_zone, TEXT, .help = "The zone of times that name none (default: UTC)"),
    RULE(out_of_order, DURATION,
         .help = "How far behind a record may be (default: any way if the source ends, else 5s)"),
    RULE(idle, DURATION, .min = 1,
         .help = "After this long without a record, stop holding the watermark back"),
    RULE(follow, BOOL, .fallback = "false", .help = "Wait for more at the end"),
    RULE(model, MODEL, .help = "Convert each record to this model"),
    RULE(types, CHOICE, .flags = WEIR_GROUP, .choices = FIELD_TYPE_CHOICES,
         .help = "Convert these fields"),
    RULE(parse, VALUE, .help = "A transform that runs before the time is read"),
    {0},
};

static const weir_option formatting[] = {
    RULE(format, TEXT, .help = "A format plugin, whose options go here too"),
    {0},
};

static const weir_option framing[] = {
    RULE(max_record, SIZE, .fallback = "16MB", .min = 1, .max = 1 << 30,
         .help = "A longer record is set aside"),
    {0},
};

static const weir_option encoding[] = {
    RULE(omit, TEXT, .flags = WEIR_LIST,
         .help = "Fields that are not written, such as one that only says where to write"),
    {0},
};

static const weir_option keying[] = {
    RULE(key, TEXT, .flags = WEIR_LIST | WEIR_DEFINES_STATE,
         .help = "The fields by which state is kept"),
    RULE(ttl, DURATION, .min = 1,
         .help = "Forget a key's state after this much event time without a record or timer"),
    {0},
};

static const weir_option ordering[] = {
    RULE(order, CHOICE, .fallback = "time", .choices = "time|arrival|any",
         .help = "\"arrival\" does not sort by event time; with \"any\", results of calls that "
                 "wait also leave as they finish"),
    {0},
};

static const weir_option keeping[] = {
    RULE(max_state, SIZE, .min = 1,
         .help = "Fail if the state outgrows this (default: 60% of memory, for all stages)"),
    {0},
};

static const weir_option waiting[] = {
    RULE(concurrency, INT, .fallback = "64", .min = 1, .max = 100000,
         .help = "How many calls may wait at once"),
    {0},
};

static const weir_option isolating[] = {
    RULE(isolate, BOOL, .fallback = "false",
         .help = "Run a native plugin in a child process, so that its crash costs no data"),
    {0},
};

static const weir_option tabling[] = {
    RULE(key, TEXT, .flags = WEIR_LIST | WEIR_REQUIRED, .help = "The fields that name a row"),
    RULE(refresh, TEXT, .help = "How often to load it again, or \"change\""),
    {0},
};

void rules_for(struct vocabulary *vocabulary, const weir_plugin *plugin, bool is_table) {
    bool source = plugin->kind == WEIR_SOURCE;
    bool keyed = !source && plugin->traits & WEIR_KEYED;
    bool waits = !source && (plugin->resume || plugin->traits & WEIR_BLOCKS);
    if (plugin->kind != WEIR_TRANSFORM && plugin->kind != WEIR_SINK && !source)
        return;
    vocabulary_add(vocabulary, source ? timing : reading);
    vocabulary_add(vocabulary, placing);
    if (plugin->traits & WEIR_FORMATTED)
        vocabulary_add(vocabulary, formatting);
    if (plugin->traits & WEIR_FORMATTED)
        vocabulary_add(vocabulary, plugin->kind == WEIR_SINK ? encoding : framing);
    if (is_table)
        vocabulary_add(vocabulary, tabling);
    if (keyed)
        vocabulary_add(vocabulary, keying);
    if (keyed || waits)
        vocabulary_add(vocabulary, ordering);
    if (plugin->kind == WEIR_TRANSFORM && (keyed || plugin->state.size))
        vocabulary_add(vocabulary, keeping);
    if (waits)
        vocabulary_add(vocabulary, waiting);
    if (!isolation_obstacle(plugin))
        vocabulary_add(vocabulary, isolating);
}

enum time_unit rules_time_unit(const struct rules *rules) {
    return (enum time_unit)(rules->time_unit ? (rules->time_unit - 1) % 4 + 1 : UNIT_BY_SIZE);
}

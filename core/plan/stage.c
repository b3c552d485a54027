#include "plan/stage.h"

#include "base/units.h"
#include "io/clock.h"
#include "isolate/isolation.h"
#include "plugin/catalog.h"

/* The host's tables come after these in a stage's vocabulary. */
enum {
    PLUGIN_TABLES = 2
};

static struct vocabulary vocabulary_of(const struct stage *stage, bool is_table) {
    const weir_plugin *plugin = stage->parts[PART_MAIN].plugin;
    struct vocabulary vocabulary = {{use_options, plugin->options}, PLUGIN_TABLES};
    rules_for(&vocabulary, plugin, is_table);
    vocabulary_add(&vocabulary, stage->parts[PART_FORMAT].plugin
                                    ? stage->parts[PART_FORMAT].plugin->options
                                    : NULL);
    return vocabulary;
}

static bool find_part(struct stage *stage, enum part_role role, struct setting *settings,
                      weir_kind kind) {
    const weir_plugin *plugin = options_find_plugin(stage->host, settings, kind);
    if (plugin)
        stage->parts[role] = (struct part){plugin, setting_member(settings, "use")->text, settings};
    return plugin;
}

static const weir_plugin *find_format(struct stage *stage, const char *use,
                                      const struct setting *place) {
    struct setting *choice =
        setting_add(&stage->host->lasting, NULL, "format", SETTING_TEXT, place->place);
    choice->text = use;
    return options_find_plugin(stage->host, choice, WEIR_FORMAT);
}

/* An option of the format that the stage names is no slip, however like the plugin's it is. */
static bool check_names_early(struct stage *stage, struct vocabulary vocabulary) {
    const struct setting *named = setting_member(stage->settings, "format");
    if (vocabulary.partial && named && named->type == SETTING_TEXT) {
        const weir_plugin *format = find_format(stage, named->text, named);
        if (!format)
            return false;
        vocabulary_add(&vocabulary, format->options);
    }
    return options_check_names(stage->host, stage->settings, &vocabulary);
}

struct stage *stage_declare(struct plan *plan, weir_kind kind, struct setting *settings,
                            bool is_table) {
    struct stage *stage = ARENA_NEW(&plan->arena, struct stage, 1);
    *stage = (struct stage){.name = settings->name,
                            .kind = kind,
                            .index = plan->stages.count,
                            .plan = plan,
                            .settings = settings,
                            .facts = {.kind = kind, .stage = settings->name, .shard_count = 1},
                            .ports.arena = &plan->arena};
    VECTOR_PUSH(plan->stages) = stage;
    ports_find(&stage->ports, "");
    ports_find(&stage->ports, "errors");
    stage->host = stage_context(stage);
    struct part *part = &stage->parts[PART_MAIN];
    if (!find_part(stage, PART_MAIN, settings, kind) ||
        !(part->plugin = isolation_apply(stage->host, part->plugin, settings)))
        return stage;

    struct vocabulary vocabulary = vocabulary_of(stage, is_table);
    /* A format's options are not known before the plugin has chosen the format. */
    vocabulary.partial = stage->parts[PART_MAIN].plugin->traits & WEIR_FORMATTED;
    struct instance *reader = instance_new(stage->host, NULL, settings, "");
    bool sound = check_names_early(stage, vocabulary);
    for (size_t i = PLUGIN_TABLES; sound && i < vocabulary.count; i++)
        sound = options_bind(reader, vocabulary.tables[i], &stage->rules);
    return stage;
}

struct context *stage_context(const struct stage *stage) {
    return context_new(stage->plan->scope, &stage->facts, (struct ports *)&stage->ports);
}

struct context *stage_instantiate(const struct stage *stage, enum part_role role) {
    const struct part *part = &stage->parts[role];
    struct context *context = stage_context(stage);
    size_t key_count = stage->kind == WEIR_SOURCE ? 0 : stage->rules.key.count;
    const char **key = ARENA_NEW(&context->lasting, const char *, key_count);
    for (size_t i = 0; i < key_count; i++)
        key[i] = stage->rules.key.items[i].text;
    context_set_key(context, key, key_count);
    if (role == PART_FORMAT && stage_has(stage, WEIR_ENDLESS | WEIR_APPENDS))
        context->facts.endless = true;
    if (role == PART_FORMAT && stage->kind == WEIR_TRANSFORM)
        context->facts.endless = false; /* each batch is a file of its own */
    if (role == PART_PARSE)
        context->facts.kind = WEIR_TRANSFORM;

    struct instance *instance = instance_new(context, part->plugin, part->settings, part->use);
    if (role == PART_FORMAT)
        instance->setup.extension = stage->parts[PART_MAIN].setup.extension;
    if (role == PART_MAIN && stage->rules.follow)
        instance->setup.traits |= WEIR_ENDLESS;
    instance_configure(instance);
    return context;
}

static const char *kept(struct stage *stage, const char *text) {
    return text ? arena_string(&stage->host->lasting, weir_str(text)) : NULL;
}

static const char *path_of(const struct instance *instance) {
    for (const weir_option *option = instance->plugin->options; option->name; option++) {
        const void *member = (const char *)instance->self + option->offset;
        if (strcmp(option->name, "path") == 0 && !(option->flags & (WEIR_LIST | WEIR_GROUP)) &&
            (option->type == WEIR_OPTION_PATH || option->type == WEIR_OPTION_PATTERN))
            return *(const char *const *)member;
    }
    return NULL;
}

/* Configures an instance just to learn what it decides. */
static bool try_part(struct stage *stage, enum part_role role) {
    struct context *trial = stage_instantiate(stage, role);
    weir_setup setup = context_head(trial)->setup;
    setup.format = kept(stage, setup.format);
    setup.extension = kept(stage, setup.extension);
    setup.caveat = kept(stage, setup.caveat);
    setup.log_suffix = kept(stage, setup.log_suffix);
    setup.wall_time = NULL;
    stage->parts[role].setup = setup;
    if (role == PART_MAIN)
        stage->pattern = kept(stage, path_of(context_head(trial)));
    for (size_t i = 0; i < trial->family.count && !stage->wall_time; i++)
        stage->wall_time = kept(stage, trial->family.items[i]->setup.wall_time);
    buffer_add(&stage->host->definition, buffer_text(&trial->definition));
    if (trial->status != WEIR_OK) {
        stage->host->status = trial->status;
        stage->host->failure = trial->failure;
    }
    context_free(trial);
    return stage->host->status == WEIR_OK;
}

static bool configure_format(struct stage *stage) {
    const char *use =
        stage->rules.format ? stage->rules.format : stage->parts[PART_MAIN].setup.format;
    use = use ? use : "json";
    const struct setting *place = setting_nearest(stage->settings, "format");
    const weir_plugin *format = find_format(stage, use, place);
    if (!format)
        return false;
    bool unreadable = stage->kind != WEIR_SINK && (!format->frame || !format->decode);
    if (unreadable || (stage->kind != WEIR_SOURCE && !format->encode))
        return context_mistake(stage->host, place, "the format \"%s\" cannot be %s", use,
                               unreadable ? "read" : "written");
    stage->parts[PART_FORMAT] = (struct part){format, use, stage->settings};
    buffer_printf(&stage->host->definition, "format=%s ", format->name);
    return true;
}

static bool configure_parse(struct stage *stage) {
    struct setting *settings = setting_member(stage->settings, "parse");
    if (!settings)
        return true;
    if (!find_part(stage, PART_PARSE, settings, WEIR_TRANSFORM))
        return false;
    const struct part *part = &stage->parts[PART_PARSE];
    if (!options_check_names(stage->host, settings,
                             &(struct vocabulary){{use_options, part->plugin->options}, 2}) ||
        !try_part(stage, PART_PARSE))
        return false;
    if (part->setup.traits & WEIR_WAITS || part->plugin->on_timer)
        return context_mistake(stage->host, settings,
                               "parse can neither wait nor set timers; use a transform for that");
    return true;
}

static bool configure_times(struct stage *stage) {
    static const char *const needing_time[] = {"out_of_order", "time_unit", "time_format",
                                               "time_zone"};
    struct rules *rules = &stage->rules;
    /* The others also say how the fields of a model or of `types` are read. */
    size_t count = rules->model || rules->types.count ? 1 : COUNT_OF(needing_time);
    for (size_t i = 0; !rules->time && i < count; i++) {
        const struct setting *setting = setting_member(stage->settings, needing_time[i]);
        if (setting)
            return context_mistake(stage->host, setting,
                                   "%s needs `time`, the field that holds the event time",
                                   setting->name);
    }
    stage->times = (struct time_style){rules_time_unit(rules), rules->time_format};
    struct problem problem;
    if (rules->time_zone && !(stage->times.zone = zone_named(rules->time_zone, &problem)))
        return context_mistake(stage->host, setting_nearest(stage->settings, "time_zone"), "%s",
                               problem.text);
    if (rules->time && !setting_member(stage->settings, "out_of_order"))
        rules->out_of_order = stage_has(stage, WEIR_ENDLESS) ? 5 * SECOND : NEVER;
    stage->facts.out_of_order = rules->out_of_order == NEVER ? 0 : rules->out_of_order;
    stage->orderable = rules->time;
    stage->by_arrival = !rules->time;
    if (rules->idle && !stage->wall_time)
        stage->wall_time = "`idle` lets the watermark pass a source that has fallen silent";
    return true;
}

static void inherit(struct stage *stage) {
    weir_facts *facts = &stage->facts;
    for (size_t i = 0; i < stage->inputs.count; i++) {
        const struct stage *from = stage->inputs.items[i].from;
        stage->orderable |= from->orderable;
        stage->by_arrival |= from->by_arrival;
        if (!facts->time_field && from->orderable)
            facts->time_field =
                from->kind == WEIR_SOURCE ? from->rules.time : from->facts.time_field;
        facts->out_of_order = GREATER(facts->out_of_order, from->facts.out_of_order);
    }
    facts->format = stage->rules.format;
    facts->input_count = (uint32_t)stage->inputs.count;
    facts->timed = stage->orderable && stage->rules.order == ORDER_TIME;
    facts->endless = stage->kind == WEIR_SOURCE ? stage->rules.follow : stage->plan->endless;
    facts->endless |= stage->kind == WEIR_SINK && stage->plan->adds_to_output;
}

bool stage_configure(struct stage *stage, bool is_table) {
    const weir_plugin *plugin = stage->parts[PART_MAIN].plugin;
    inherit(stage);
    if (!try_part(stage, PART_MAIN))
        return false;
    if (plugin->traits & WEIR_FORMATTED) {
        if (!configure_format(stage))
            return false;
        struct vocabulary vocabulary = vocabulary_of(stage, is_table);
        if (!options_check_names(stage->host, stage->settings, &vocabulary) ||
            !try_part(stage, PART_FORMAT))
            return false;
        stage->facts.format_traits = stage->parts[PART_FORMAT].setup.traits;
    }
    if (stage->kind == WEIR_SOURCE && !(configure_parse(stage) && configure_times(stage)))
        return false;
    if (stage_has(stage, WEIR_WAITS) && !plugin->resume)
        return context_mistake(stage->host, stage->settings, "WEIR_WAITS needs resume()");
    if (stage_has(stage, WEIR_WAITS) && stage->kind == WEIR_TRANSFORM && !stage->wall_time)
        stage->wall_time =
            "its calls may time out, and their results meet other streams as they come";
    stage->orderable &= !stage_has(stage, WEIR_SUMMARIZES);
    if (stage->by_arrival && stage_has(stage, WEIR_SUMMARIZES) && !stage->wall_time)
        stage->wall_time = "its source names no `time`, so records are timed by their arrival";
    if (!stage_has(stage, WEIR_OPEN_PORTS))
        stage->ports.arena = NULL;
    /* Each part of the definition ends in a space. */
    char *definition = arena_printf(&stage->host->lasting, "%s %s", plugin->name,
                                    buffer_string(&stage->host->definition));
    definition[strlen(definition) - 1] = '\0';
    stage->definition = definition;
    return true;
}

void stage_free(struct stage *stage) {
    context_free(stage->host);
    free(stage->inputs.items);
    free(stage->ports.names.items);
}

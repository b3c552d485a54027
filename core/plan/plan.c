#include "plan/plan.h"

#include "base/units.h"
#include "config/read.h"
#include "io/clock.h"
#include "io/disk.h"
#include "plan/graph.h"
#include "plan/stage.h"
#include "plugin/catalog.h"
#include "table/table.h"

enum {
    MOST_STAGES = 1000
};

struct top {
    const char *name, *state;
    int64_t checkpoint, restarts;
};

static const weir_option top_options[] = {
    WEIR_OPTION(struct top, name, TEXT, .help = "The pipeline's name"),
    WEIR_OPTION(struct top, state, PATH, .help = "The folder for state"),
    WEIR_OPTION(struct top, checkpoint, DURATION, .fallback = "1s", .min = 1,
                .help = "The least time between checkpoints"),
    WEIR_OPTION(struct top, restarts, INT, .fallback = "5", .max = 1e9,
                .help = "How often in a row a failed stage restarts the pipeline"),
    {0},
};

static const weir_option cluster_options[] = {
    WEIR_OPTION(struct cluster_rules, shards, INT, .fallback = "12", .min = 1, .max = 128,
                .help = "How many tasks a part is cut into, if it can be"),
    WEIR_OPTION(struct cluster_rules, buffer_size, SIZE, .fallback = "64MB", .min = 2 << 20,
                .help = "The most that waits for one task on one edge"),
    WEIR_OPTION(struct cluster_rules, replicas, INT, .min = 1, .max = 5,
                .help = "Of each new stream (default: 3, or 1 on a lone server)"),
    {0},
};

static const weir_option sections[] = {{"sources"}, {"transforms"}, {"sinks"}, {"tables"},
                                       {"models"},  {"cluster"},    {0}};

struct loading {
    struct plan *plan;
    struct setting *root;
    struct context *context; /* for what belongs to no stage */
    struct problem *problem;
};

static bool passed(const struct loading *loading, const struct context *context) {
    return context->status == WEIR_OK || FAIL(loading->problem, "%s", context->failure.text);
}

static weir_text without_extension(const char *path) {
    const char *file = path_name(path), *point = strrchr(file, '.');
    return (weir_text){path, point && point > file ? (size_t)(point - path) : strlen(path)};
}

const char *plan_default_state_folder(struct arena *arena, const char *path) {
    return arena_printf(arena, "%s.state", arena_string(arena, without_extension(path)));
}

static bool read_top(const struct loading *loading, const struct plan_request *request) {
    struct plan *plan = loading->plan;
    struct top top = {0};
    if (options_check_names(loading->context, loading->root,
                            &(struct vocabulary){{sections, top_options}, 2}))
        options_bind(instance_new(loading->context, NULL, loading->root, ""), top_options, &top);
    const char *base = arena_string(&plan->arena, without_extension(plan->path));
    const char *state = request->state_folder ? request->state_folder : top.state;
    plan->name = arena_string(&plan->arena, weir_str(top.name ? top.name : path_name(base)));
    plan->state_folder = state ? arena_string(&plan->arena, weir_str(state))
                               : plan_default_state_folder(&plan->arena, plan->path);
    plan->checkpoint_interval = top.checkpoint;
    plan->restarts = top.restarts;
    for (const weir_option *option = sections; option->name; option++) {
        const struct setting *section = setting_member(loading->root, option->name);
        if (section && section->type != SETTING_GROUP)
            context_mistake(loading->context, section,
                            "write %s = { NAME = { ... }; }, with braces", option->name);
    }
    return passed(loading, loading->context);
}

static bool read_cluster(const struct loading *loading) {
    const struct setting *group = setting_member(loading->root, "cluster");
    if (!group)
        group = setting_add(&loading->plan->arena, NULL, "cluster", SETTING_GROUP,
                            loading->root->place);
    if (options_check_names(loading->context, group, &(struct vocabulary){{cluster_options}, 1}))
        options_bind(instance_new(loading->context, NULL, group, ""), cluster_options,
                     &loading->plan->cluster);
    return passed(loading, loading->context);
}

static bool read_models(const struct loading *loading) {
    struct arena *arena = &loading->plan->arena;
    const struct setting *models = setting_member(loading->root, "models");
    struct instance *reader = instance_new(loading->context, NULL, models, "");
    EACH_SETTING (setting, models) {
        weir_option as_option[] = {{setting->name, WEIR_OPTION_CHOICE,
                                    .flags = WEIR_GROUP | WEIR_REQUIRED,
                                    .choices = FIELD_TYPE_CHOICES},
                                   {0}};
        weir_list fields;
        if (!options_bind(reader, as_option, &fields))
            return passed(loading, loading->context);
        weir_field_type *types = ARENA_NEW(arena, weir_field_type, fields.count);
        for (size_t i = 0; i < fields.count; i++)
            types[i] = (weir_field_type)fields.items[i].integer;
        weir_model *model = ARENA_NEW(arena, weir_model, 1);
        *model = (weir_model){setting->name, shape_of_strings(fields.names, fields.count), types};
        VECTOR_PUSH(loading->plan->scope->models) = model;
    }
    return true;
}

static bool check_name(const struct loading *loading, const struct setting *stage) {
    for (const weir_option *option = sections; strcmp(option->name, "models") != 0; option++) {
        const struct setting *first =
            setting_member(setting_member(loading->root, option->name), stage->name);
        if (first && first != stage)
            return setting_mistake(stage, loading->problem, "the name \"%s\" is also used at %s",
                                   stage->name, first->place.label);
    }
    return loading->plan->stages.count < MOST_STAGES ||
           setting_mistake(stage, loading->problem, "there are over %d stages", MOST_STAGES);
}

static bool read_refresh(struct side_input *input, const struct stage *stage) {
    const char *refresh = stage->rules.refresh;
    const struct setting *place = setting_nearest(stage->settings, "refresh");
    struct problem problem;
    input->refresh = refresh ? 0 : NEVER;
    if (!refresh)
        return true;
    if (input->plan->endless)
        return context_mistake(stage->host, place,
                               "a table that follows its source is always fresh");
    if (strcmp(refresh, "change") == 0)
        return stage->pattern ||
               context_mistake(stage->host, place, "only a table with a `path` can tell a change");
    return (duration_parse(weir_str(refresh), &input->refresh, &problem) && input->refresh) ||
           context_mistake(stage->host, place,
                           "refresh is a duration such as \"5m\", or \"change\"");
}

static bool read_table(const struct loading *loading, struct setting *settings) {
    struct plan *plan = loading->plan, *side = NEW(struct plan);
    struct side_input *input = ARENA_NEW(&plan->arena, struct side_input, 1);
    input->plan = side;
    VECTOR_PUSH(plan->tables) = input;
    *side = (struct plan){.path = plan->path,
                          .name = settings->name,
                          .state_folder = plan->state_folder,
                          .checkpoint_interval = plan->checkpoint_interval,
                          .scope = plan->scope,
                          .source_count = 1};
    struct stage *stage = stage_declare(side, WEIR_SOURCE, settings, true);
    if (stage->host->status != WEIR_OK || !stage_configure(stage, true))
        return passed(loading, stage->host);
    side->endless = stage_has(stage, WEIR_ENDLESS);
    input->is_saved = side->endless && stage_has(stage, WEIR_FORGETS);
    if (input->is_saved)
        side->state_folder = arena_printf(&plan->arena, "%s/" TABLE_FOLDER_PREFIX "%s",
                                          plan->state_folder, stage->name);
    stage->ports.arena = NULL;
    stage->port_read = ARENA_NEW(&side->arena, bool, stage->ports.names.count);
    const char **key = ARENA_NEW(&plan->arena, const char *, stage->rules.key.count);
    for (size_t i = 0; i < stage->rules.key.count; i++)
        key[i] = stage->rules.key.items[i].text;
    input->table = table_new(stage->name, key, stage->rules.key.count);
    VECTOR_PUSH(plan->scope->tables) = input->table;
    return read_refresh(input, stage) || passed(loading, stage->host);
}

static bool read_tables(const struct loading *loading) {
    EACH_SETTING (settings, setting_member(loading->root, "tables"))
        if (!check_name(loading, settings) || !read_table(loading, settings))
            return false;
    return true;
}

static bool read_stages(const struct loading *loading, const char *name, weir_kind kind) {
    const struct setting *section = setting_member(loading->root, name);
    if (kind != WEIR_TRANSFORM && (!section || !section->count))
        return setting_mistake(section ? section : loading->root, loading->problem,
                               "a pipeline needs %s = { NAME = { use = ...; }; };", name);
    EACH_SETTING (settings, section)
        if (!check_name(loading, settings) ||
            !passed(loading, stage_declare(loading->plan, kind, settings, false)->host))
            return false;
    if (kind == WEIR_SOURCE)
        loading->plan->source_count = section->count;
    return true;
}

static bool load(struct loading *loading, const struct plan_request *request) {
    struct plan *plan = loading->plan;
    struct problem *problem = loading->problem;
    struct setting *root = loading->root =
        request->settings ? request->settings
                          : settings_read(&plan->arena, plan->path, request->stamps, problem);
    if (!(plan->settings = root))
        return false;
    for (size_t i = 0; i < request->override_count; i++)
        if (!settings_override(&plan->arena, root, request->overrides[i], problem))
            return false;
    struct setting *needed = request->only_settings ? setting_member(root, "state") : root;
    if ((needed && !settings_expand(&plan->arena, needed, problem)) || !read_top(loading, request))
        return false;
    if (request->revise)
        request->revise(request->revise_data, &plan->arena, root);
    return request->only_settings ||
           (read_cluster(loading) && read_models(loading) && read_tables(loading) &&
            read_stages(loading, "sources", WEIR_SOURCE) &&
            read_stages(loading, "transforms", WEIR_TRANSFORM) &&
            read_stages(loading, "sinks", WEIR_SINK) && graph_build(plan, problem));
}

struct plan *plan_load(const struct plan_request *request, struct problem *problem) {
    struct plan *plan = NEW(struct plan);
    plan->path = arena_string(&plan->arena, weir_str(request->path));
    plan->scope = ARENA_NEW(&plan->arena, struct scope, 1);
    plan->adds_to_output = request->adds_to_output;
    plan->scope->api = request->api;
    plan->scope->book = request->book;
    plan->scope->catalog =
        catalog_new(request->api, request->plugin_folders, request->plugin_folder_count,
                    path_folder(&plan->arena, plan->path));
    plan->scope->catalog->built_in = request->built_in;
    plan->scope->catalog->built_in_count = request->built_in_count;
    plan->scope->catalog->stamps = request->stamps;
    struct loading loading = {plan, NULL, context_new(plan->scope, &(weir_facts){0}, NULL),
                              problem};
    bool loaded = load(&loading, request);
    plan->scope->catalog->stamps = NULL;
    context_free(loading.context);
    if (loaded)
        return plan;
    plan_free(plan);
    return NULL;
}

static void free_stages(struct plan *plan) {
    for (size_t i = 0; i < plan->stages.count; i++)
        stage_free(plan->stages.items[i]);
    free(plan->stages.items);
    arena_free(&plan->arena);
    free(plan);
}

void plan_free(struct plan *plan) {
    struct scope scope = *plan->scope;
    for (size_t i = 0; i < plan->tables.count; i++) {
        free_stages(plan->tables.items[i]->plan);
        if (plan->tables.items[i]->table)
            table_free(plan->tables.items[i]->table);
    }
    free(plan->tables.items);
    free_stages(plan);
    catalog_free(scope.catalog);
    free(scope.models.items);
    free(scope.tables.items);
}

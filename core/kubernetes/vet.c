#include "kubernetes/vet.h"

#include "cluster/layout.h"
#include "config/read.h"
#include "engine/engine.h"
#include "kubernetes/workers.h"
#include "plugin/catalog.h"

#define UNSEEN "left to the workers"
#define NO_PINS "a pod has no lasting name or disk"

static const weir_option no_options[] = {{0}};
#define UNSEEN_PLUGIN(role, its_traits)                                                            \
    {                                                                                              \
        WEIR_DESCRIPTOR, .kind = (role), .traits = WEIR_OPEN_PORTS | (its_traits), .name = UNSEEN, \
                         .options = no_options                                                     \
    }

/* With the traits to which the fewest rules apply. */
static const weir_plugin stand_ins[] = {
    UNSEEN_PLUGIN(WEIR_SOURCE, WEIR_REPLAYS),
    UNSEEN_PLUGIN(WEIR_TRANSFORM, WEIR_PARALLEL),
    UNSEEN_PLUGIN(WEIR_SINK, WEIR_TRANSACTIONAL),
};

struct vetting {
    struct arena *arena;
    weir_value files;
    bool has_own_image;
    struct catalog *stock;
    weir_value stock_names, unchecked;
    bool is_opaque; /* so much is hidden that nothing can be checked */
};

static bool read_file(void *data, const char *path, weir_buffer *contents,
                      struct problem *problem) {
    struct vetting *vetting = data;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    weir_value file = AT(vetting->files, path);
    buffer_add(contents, text_in(file));
    vetting->is_opaque |= strchr(path, '/') != NULL;
    return is_there(file) || FAIL(problem, "spec.files has no \"%s\"", path);
}

static bool is_one_of(const char *name, const char *const *names) {
    while (name && *names && strcmp(name, *names) != 0)
        names++;
    return name && *names;
}

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){__VA_ARGS__, NULL})

/* NULL unless the setting names one of weir's own. Nothing else is ever loaded. */
static const weir_plugin *stock_plugin(const struct vetting *vetting, const struct setting *name,
                                       weir_kind kind) {
    if (!name || !name->text || !has_item(vetting->stock_names, value_string(name->text)))
        return NULL;
    return catalog_try(vetting->stock, &(struct wish){kind, name->text}, &(struct problem){""});
}

/* Whether configuring the plugin would look for files or programs. librdkafka's `properties` can
 * name a library to load. */
static bool looks_around(const weir_plugin *plugin, const struct setting *group) {
    for (const weir_option *option = plugin ? plugin->options : no_options; option->name;
         option++) {
        bool is_path = option->type == WEIR_OPTION_PATH || option->type == WEIR_OPTION_PATTERN;
        if (setting_member(group, option->name) ? is_path || IS_ONE_OF(option->name, "properties")
                                                : is_path && option->fallback)
            return true;
    }
    return false;
}

/* Whether checking it would take a variable, a file, or a plugin that is not weir's own. */
static bool is_foreign(const struct vetting *vetting, const struct setting *setting,
                       const char *option) {
    option = setting->name ? setting->name : option;
    EACH_SETTING (member, setting)
        if (is_foreign(vetting, member, option))
            return true;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (looks_around(stock_plugin(vetting, setting_member(setting, "use"), kind), setting))
            return true;
    const char *text = setting->text ? setting->text : "";
    return strstr(text, "${") || text_ends_with(text, ".lua") || text_ends_with(text, ".so") ||
           (*text && vetting->has_own_image &&
            IS_ONE_OF(option, "use", "format", "parse", "reduce", "triggers") &&
            !has_item(vetting->stock_names, value_string(text)));
}

/* A section of the file that holds stages. */
struct section {
    const char *name;
    weir_kind kind;
    bool has_tables;
    const char *link; /* the option by which others know such a stage */
};

static const struct section sections[] = {
    {"sources", WEIR_SOURCE},
    {"tables", WEIR_SOURCE, true, "key"},
    {"transforms", WEIR_TRANSFORM, false, "from"},
    {"sinks", WEIR_SINK, false, "from"},
};

static bool check_names(const struct vetting *vetting, const struct section *section,
                        const struct setting *stage, struct problem *problem) {
    const weir_plugin *plugin = stock_plugin(vetting, setting_member(stage, "use"), section->kind);
    const struct setting *named = setting_member(stage, "format");
    const weir_plugin *format = stock_plugin(vetting, named, WEIR_FORMAT);
    if (!plugin || (named && !format) || setting_member(stage, "isolate"))
        return true;
    struct vocabulary vocabulary = {{use_options, plugin->options, format ? format->options : NULL},
                                    3,
                                    !format && plugin->traits & WEIR_FORMATTED};
    rules_for(&vocabulary, plugin, section->has_tables);
    struct context *context =
        context_new(&(struct scope){engine_api()}, &(weir_facts){.stage = stage->name}, NULL);
    bool are_known = options_check_names(context, stage, &vocabulary) ||
                     FAIL(problem, "%s", context->failure.text);
    context_free(context);
    return are_known;
}

static bool check_mobility(const struct vetting *vetting, const struct section *section,
                           const struct setting *stage, struct problem *problem) {
    const weir_plugin *plugin = stock_plugin(vetting, setting_member(stage, "use"), section->kind);
    const struct setting *tie = setting_member(stage, "machine");
    if (section->has_tables && tie && tie->text && strcmp(tie->text, EVERY_MACHINE) == 0)
        return true;
    if (!tie && looks_around(plugin, stage))
        tie = setting_member(stage, "path");
    if (tie && section->has_tables)
        return setting_mistake(
            tie, problem, "%s: each pod has the files, so write machine = \"" EVERY_MACHINE "\";",
            stage->name);
    return !tie || setting_mistake(tie, problem, "%s: `%s` ties it to one machine; " NO_PINS,
                                   stage->name, tie->name);
}

static void leave_out(struct vetting *vetting, const char *name) {
    vetting->unchecked = with_item(vetting->arena, vetting->unchecked, value_string(name));
}

static bool vet_stage(struct vetting *vetting, const struct section *section, struct setting *stage,
                      struct problem *problem) {
    if (!setting_use(vetting->arena, stage, problem) ||
        !check_mobility(vetting, section, stage, problem))
        return false;
    if (!is_foreign(vetting, stage, NULL))
        return true;
    if (!check_names(vetting, section, stage, problem))
        return false;
    leave_out(vetting, stage->name);
    EACH_SETTING (member, stage) {
        bool is_kept = IS_ONE_OF(member->name, section->link);
        vetting->is_opaque |= is_kept && is_foreign(vetting, member, NULL);
        if (!is_kept)
            setting_remove(stage, member->name);
    }
    setting_put_text(vetting->arena, stage, "use", UNSEEN);
    return true;
}

static bool vet_top(struct vetting *vetting, struct setting *root, struct setting *setting,
                    struct problem *problem) {
    for (const struct section *section = sections; section < sections + COUNT_OF(sections);
         section++) {
        if (strcmp(setting->name, section->name) != 0 || setting->type != SETTING_GROUP)
            continue;
        EACH_SETTING (stage, setting)
            if (!vet_stage(vetting, section, stage, problem))
                return false;
        return true;
    }
    if (is_foreign(vetting, setting, NULL)) {
        vetting->is_opaque |= !setting->text;
        leave_out(vetting, setting->name);
        setting_remove(root, setting->name);
    }
    return true;
}

static bool fits_pods(const struct plan *plan, struct problem *problem) {
    struct layout layout;
    bool fits = layout_make(&layout, plan, problem);
    layout_free(&layout);
    const char *advice = fits ? NULL : strstr(problem->text, "pin it");
    if (advice)
        problem_set(problem, "%.*s" NO_PINS, (int)(advice - problem->text), problem->text);
    return fits;
}

static bool check(struct vetting *vetting, struct problem *problem) {
    struct setting *root = settings_read_by(vetting->arena, PIPELINE_FILE,
                                            (struct file_reader){read_file, vetting}, problem);
    EACH_SETTING (setting, root)
        if (!vet_top(vetting, root, setting, problem))
            return false;
    if (!root || vetting->is_opaque)
        return vetting->is_opaque;
    /* No folder of plugins can lie beside that path. */
    struct plan_request request = {engine_api(), "/dev/null/" PIPELINE_FILE, .settings = root,
                                   .built_in = stand_ins, .built_in_count = COUNT_OF(stand_ins)};
    struct plan *plan = plan_load(&request, problem);
    bool is_valid = plan && fits_pods(plan, problem);
    if (plan)
        plan_free(plan);
    return is_valid;
}

weir_value vet(struct arena *arena, weir_value request) {
    struct vetting vetting = {arena, AT(request, "files"), is_true(AT(request, "hasOwnImage")),
                              catalog_new(engine_api(), NULL, 0, "/dev/null")};
    for (const char **name = catalog_names(vetting.stock); *name; name++)
        vetting.stock_names = with_item(arena, vetting.stock_names, value_string(*name));
    struct problem problem;
    bool is_valid = check(&vetting, &problem);
    catalog_free(vetting.stock);
    weir_value revision = AT(request, "revision");
    if (!is_valid)
        return JSON(arena, "{'revision': $, 'mistake': $}", revision,
                    weir_string(text_made_utf8(arena, weir_str(problem.text))));
    return JSON(arena, "{'revision': $, 'unchecked': [@]}", revision,
                vetting.is_opaque ? JSON(arena, "[$]", value_string(PIPELINE_FILE))
                                  : vetting.unchecked);
}

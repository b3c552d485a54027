#include "trial/rig.h"

#include "config/read.h"
#include "io/clock.h"
#include "io/disk.h"
#include "plugin/catalog.h"
#include "trial/subject.h"

static bool is_listed(weir_list names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i].text, name) == 0)
            return true;
    return false;
}

static bool is_real(const struct rig *rig, const char *name) {
    return is_listed(rig->trial->real, name) ||
           (!rig->trial->pipeline && strcmp(name, SOLE_STAGE) == 0);
}

bool rig_ignores(const struct rig *rig, const struct stand_in *sink) {
    return sink->role == ROLE_SINK && is_listed(rig->trial->ignore, sink->name);
}

static bool check_list(const struct rig *rig, weir_list names, const char *option,
                       struct problem *problem) {
    struct place place = setting_nearest(rig->trial->settings, option)->place;
    for (size_t i = 0; i < names.count; i++)
        if (!settings_find_stage(rig->root, names.items[i].text, place, problem))
            return false;
    return true;
}

/* Has the source's own plugin say whether it is endless, and which format it would read. Nothing
 * else is asked of its options, so a secret that is not set stays as it is written. */
static bool consult(struct rig *rig, struct setting *source, struct instance *instance) {
    const struct setting *follow = setting_member(instance->settings, "follow");
    instance->facts.endless = follow && follow->text && strcmp(follow->text, "true") == 0;
    if (instance->facts.endless)
        instance->setup.traits |= WEIR_ENDLESS;
    struct problem *failure = &instance->context->failure;
    if (!instance_configure(instance) && !follow)
        return FAIL(failure,
                    "%s; if that does not matter here, set `follow` to say whether %s is "
                    "endless",
                    failure->text, source->name);
    if (instance->context->status == WEIR_OK && instance->setup.traits & WEIR_ENDLESS)
        setting_put_text(&rig->arena, source, "follow", "true");
    if (instance->setup.format && !setting_member(source, "format"))
        setting_put_text(&rig->arena, source, "format", instance->setup.format);
    return true;
}

/* What is left are the options of the host and of the format. */
static bool replace_source(struct rig *rig, struct setting *source, const struct scope *scope,
                           struct problem *problem) {
    struct setting *settings = setting_put(&rig->arena, NULL, NULL, source);
    if (!settings_expand(&rig->arena, settings, problem))
        settings = source;
    struct ports ports = {&rig->arena};
    struct context *context =
        context_new(scope, &(weir_facts){.kind = WEIR_SOURCE, .stage = source->name}, &ports);
    const weir_plugin *plugin = options_find_plugin(context, settings, WEIR_SOURCE);
    bool known = plugin && consult(rig, source,
                                   instance_new(context, plugin, settings,
                                                setting_member(settings, "use")->text));
    *problem = context->failure;
    context_free(context);
    free(ports.names.items);
    if (!known)
        return false;
    for (const weir_option *option = plugin->options; option && option->name; option++)
        setting_remove(source, option->name);
    setting_put_text(&rig->arena, source, "use", STAND_IN);
    return true;
}

static bool fill_table(struct rig *rig, struct setting *table, struct problem *problem) {
    const struct setting *rows = setting_member(table, "rows");
    if (!rows)
        return setting_mistake(rig->trial->settings, problem,
                               "give the table's rows, as in tables = { %s = { rows = ( ... ); }; "
                               "}, or let it read its source with real = \"%s\"",
                               table->name, table->name);
    setting_remove(table, "rows");
    setting_put_text(&rig->arena, table, "follow", "false");
    struct action *action = VECTOR_PUSH(rig->table_rows) = ARENA_NEW(&rig->arena, struct action, 1);
    action->deed = DEED_SEND;
    stand_in_give(cast_add(&rig->cast, ROLE_TABLE, table->name, table->name), action);
    return samples_of_setting(&action->samples, &rig->arena, rows, problem);
}

/* A table is loaded once, since a later load would fall anywhere among the steps. */
static bool replace_tables(struct rig *rig, const struct scope *scope, struct problem *problem) {
    EACH_SETTING (table, setting_member(rig->root, "tables")) {
        if ((setting_member(table, "rows") || !is_real(rig, table->name)) &&
            !(fill_table(rig, table, problem) && replace_source(rig, table, scope, problem)))
            return false;
        setting_remove(table, "refresh");
        setting_remove(table, "follow");
    }
    return true;
}

static bool replace_sources(struct rig *rig, const struct scope *scope, struct problem *problem) {
    EACH_SETTING (source, setting_member(rig->root, "sources")) {
        if (is_real(rig, source->name))
            continue;
        if (!replace_source(rig, source, scope, problem))
            return false;
        cast_add(&rig->cast, ROLE_SOURCE, source->name, source->name);
    }
    return true;
}

static void replace_sinks(struct rig *rig) {
    EACH_SETTING (sink, setting_member(rig->root, "sinks")) {
        if (is_real(rig, sink->name))
            continue;
        EACH_SETTING (option, sink)
            if (strcmp(option->name, "from") != 0)
                setting_remove(sink, option->name);
        setting_put_text(&rig->arena, sink, "use", STAND_IN);
        cast_add(&rig->cast, ROLE_SINK, sink->name, sink->name);
    }
}

/* The plan checks the name. */
static struct stand_in *add_tap(struct rig *rig, const struct action *action) {
    const char *stage =
        arena_printf(&rig->arena, "(step %zu)", (size_t)(action - rig->trial->actions.items) + 1);
    struct setting *tap = setting_add(&rig->arena, setting_member(rig->root, "sinks"), stage,
                                      SETTING_GROUP, action->settings->place);
    setting_put_text(&rig->arena, tap, "use", STAND_IN);
    setting_put_text(&rig->arena, tap, "from", action->target);
    return cast_add(&rig->cast, ROLE_TAP, action->target, stage);
}

/* The source or sink that an action means by naming none. */
static struct stand_in *find_sole(const struct rig *rig, const struct action *action,
                                  enum role role, struct problem *problem) {
    struct stand_in *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < rig->cast.members.count; i++) {
        if (rig->cast.members.items[i]->role == role &&
            !rig_ignores(rig, rig->cast.members.items[i])) {
            found = rig->cast.members.items[i];
            count++;
        }
    }
    if (count == 1)
        return found;
    setting_mistake(action->settings, problem,
                    role == ROLE_SINK ? "`from` must name the output, as the case checks %zu sinks"
                                      : "`to` must name the source, as the case replaces %zu",
                    count);
    return NULL;
}

static struct stand_in *find_target(struct rig *rig, const struct action *action,
                                    struct problem *problem) {
    bool expects = action->deed == DEED_EXPECT;
    if (!action->target)
        return find_sole(rig, action, expects ? ROLE_SINK : ROLE_SOURCE, problem);
    struct nearest nearest = {action->target};
    for (size_t i = 0; i < rig->cast.members.count; i++) {
        struct stand_in *member = rig->cast.members.items[i];
        if (expects ? member->role < ROLE_SINK : member->role != ROLE_SOURCE)
            continue;
        if (strcmp(member->name, action->target) == 0)
            return member;
        nearest_offer(&nearest, weir_str(member->name));
    }
    if (expects)
        return add_tap(rig, action);
    setting_mistake(action->settings, problem, "the case replaces no source \"%s\"%s",
                    action->target, nearest_hint(&nearest).text);
    return NULL;
}

static bool follows_end(const struct rig *rig, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (rig->trial->actions.items[i].deed == DEED_END &&
            (!rig->targets[i] || rig->targets[i] == rig->targets[index]))
            return true;
    return false;
}

static bool find_targets(struct rig *rig, struct problem *problem) {
    rig->targets = ARENA_NEW(&rig->arena, struct stand_in *, rig->trial->actions.count);
    for (size_t i = 0; i < rig->trial->actions.count; i++) {
        const struct action *action = &rig->trial->actions.items[i];
        bool sends = action->deed == DEED_SEND || action->deed == DEED_SEND_BYTES;
        if ((sends || action->deed == DEED_EXPECT || action->target) &&
            !(rig->targets[i] = find_target(rig, action, problem)))
            return false;
        if (sends && follows_end(rig, i))
            return setting_mistake(action->settings, problem, "an earlier step has ended %s",
                                   rig->targets[i]->name);
    }
    return true;
}

static bool assemble(struct rig *rig, const struct scope *scope, struct problem *problem) {
    const struct trial *trial = rig->trial;
    rig->root = subject_settings(&rig->arena, trial, scope, problem);
    if (!rig->root || !check_list(rig, trial->real, "real", problem) ||
        !check_list(rig, trial->ignore, "ignore", problem) ||
        !replace_tables(rig, scope, problem) || !replace_sources(rig, scope, problem))
        return false;
    replace_sinks(rig);
    setting_remove(rig->root, "state");
    return find_targets(rig, problem);
}

bool rig_build(struct rig *rig, const struct trial *trial, const struct plan_request *request,
               struct problem *problem) {
    *rig = (struct rig){trial, *request};
    cast_init(&rig->cast);
    rig->request.path = trial->pipeline ? trial->pipeline : trial->path;
    rig->request.built_in = rig->cast.plugins;
    rig->request.built_in_count = COUNT_OF(rig->cast.plugins);
    struct scope scope = {request->api, catalog_new(request->api, request->plugin_folders,
                                                    request->plugin_folder_count,
                                                    path_folder(&rig->arena, rig->request.path))};
    bool built = assemble(rig, &scope, problem);
    catalog_free(scope.catalog);
    return built;
}

struct plan *rig_load(struct rig *rig, struct problem *problem) {
    rig->request.settings = setting_put(&rig->arena, NULL, NULL, rig->root);
    struct plan *plan = plan_load(&rig->request, problem);
    if (plan) {
        /* Only steps take checkpoints and restart, so that both fall in the same place each time.
         */
        plan->checkpoint_interval = NEVER;
        plan->restarts = 0;
    }
    return plan;
}

void rig_free(struct rig *rig) {
    for (size_t i = 0; i < rig->table_rows.count; i++)
        free(rig->table_rows.items[i]->samples.items);
    free(rig->table_rows.items);
    cast_free(&rig->cast);
    arena_free(&rig->arena);
}

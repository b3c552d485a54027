#include "trial/subject.h"

#include "config/read.h"
#include "plugin/options.h"

static const char *const sections[] = {"sources", "transforms", "sinks", "tables"};

static struct setting *group_in(struct arena *arena, struct setting *parent, const char *name,
                                struct place place) {
    struct setting *group = setting_member(parent, name);
    return group ? group : setting_add(arena, parent, name, SETTING_GROUP, place);
}

static void put_all(struct arena *arena, struct setting *group, const struct setting *members) {
    EACH_SETTING (member, members)
        setting_put(arena, group, member->name, member);
}

/* A transform if it can be one, and also if it is nothing, for the plan to explain. */
static weir_kind kind_of(struct setting *stage, const struct scope *scope) {
    static const weir_kind kinds[] = {WEIR_TRANSFORM, WEIR_SOURCE, WEIR_SINK};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct context *context = context_new(scope, &(weir_facts){0}, NULL);
        bool found = options_find_plugin(context, stage, kinds[i]);
        context_free(context);
        if (found)
            return kinds[i];
    }
    return WEIR_TRANSFORM;
}

/* A source that follows the first file that the case sends, and so has that one's format. */
static void add_input(struct arena *arena, const struct trial *trial, struct setting *root,
                      const char *name) {
    const char *path = "-";
    for (size_t i = trial->actions.count; i-- > 0;)
        if (trial->actions.items[i].deed == DEED_SEND_BYTES && trial->actions.items[i].path)
            path = trial->actions.items[i].path;
    struct setting *sources = group_in(arena, root, "sources", root->place);
    struct setting *source = group_in(arena, sources, name, root->place);
    setting_put_text(arena, source, "use", "file");
    setting_put_text(arena, source, "path", path);
    setting_put_text(arena, source, "follow", "true");
    put_all(arena, source, setting_member(trial->settings, "source"));
}

static struct setting *wrap_stage(struct arena *arena, const struct trial *trial,
                                  const struct scope *scope, struct problem *problem) {
    struct setting *stage =
        setting_put(arena, NULL, NULL, setting_member(trial->settings, "stage"));
    if (!setting_use(arena, stage, problem))
        return NULL;
    weir_kind kind = kind_of(stage, scope);
    struct setting *root = setting_add(arena, NULL, NULL, SETTING_GROUP, stage->place);
    const char *section = sections[kind == WEIR_SOURCE ? 0 : kind == WEIR_TRANSFORM ? 1 : 2];
    setting_put(arena, group_in(arena, root, section, root->place), SOLE_STAGE, stage);

    const struct setting *from = setting_member(stage, "from");
    if (kind != WEIR_SOURCE && (!from || from->text))
        add_input(arena, trial, root, from ? from->text : "input");
    EACH_SETTING (input, from)
        if (input->text)
            add_input(arena, trial, root, input->text);
    if (kind != WEIR_SINK) {
        struct setting *sinks = group_in(arena, root, "sinks", root->place);
        struct setting *output = group_in(arena, sinks, "output", root->place);
        setting_put_text(arena, output, "use", "file");
        setting_put_text(arena, output, "from", SOLE_STAGE);
    }
    return root;
}

static bool check_sections(struct arena *arena, struct setting *root, struct problem *problem) {
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct setting *section = group_in(arena, root, sections[i], root->place);
        if (!setting_make_group(section, problem))
            return false;
        EACH_SETTING (stage, section)
            if (!setting_use(arena, stage, problem))
                return false;
    }
    return setting_make_group(group_in(arena, root, "models", root->place), problem);
}

/* A table that the pipeline lacks is made as if it were a file's. */
static bool put_table(struct arena *arena, struct setting *root, const struct setting *given,
                      struct problem *problem) {
    if (!setting_member(given, "rows"))
        return setting_mistake(given, problem, "write %s = { rows = ( ... ); }", given->name);
    struct setting *table =
        group_in(arena, setting_member(root, "tables"), given->name, given->place);
    if (!table->count)
        setting_put_text(arena, table, "use", "file");
    put_all(arena, table, given);
    return true;
}

static bool put_changes(struct arena *arena, struct setting *root, const struct setting *given,
                        struct problem *problem) {
    put_all(arena, setting_member(root, "models"), setting_member(given, "models"));
    EACH_SETTING (table, setting_member(given, "tables"))
        if (!put_table(arena, root, table, problem))
            return false;
    EACH_SETTING (options, setting_member(given, "set")) {
        struct setting *stage = settings_find_stage(root, options->name, options->place, problem);
        if (!stage || !setting_make_group(options, problem))
            return false;
        put_all(arena, stage, options);
    }
    return true;
}

struct setting *subject_settings(struct arena *arena, const struct trial *trial,
                                 const struct scope *scope, struct problem *problem) {
    struct setting *root = trial->pipeline ? settings_read(arena, trial->pipeline, NULL, problem)
                                           : wrap_stage(arena, trial, scope, problem);
    if (!root && trial->pipeline)
        setting_mistake(setting_member(trial->settings, "pipeline"), problem, "%s", problem->text);
    return root && check_sections(arena, root, problem) &&
                   put_changes(arena, root, trial->settings, problem)
               ? root
               : NULL;
}

#include "trial/suite.h"

#include "base/time_text.h"
#include "config/read.h"
#include "io/disk.h"
#include "plugin/options.h"
#include "record/value.h"

/* After the time of any real record, since one that is far ahead of the clock is an error. */
#define DEFAULT_START "2100-01-01T00:00:00Z"
/* A thousand years, so that no sum of waits leaves the range of times. */
#define LONGEST_WAIT 3.2e13

#define TRIAL(...) WEIR_OPTION(struct trial, __VA_ARGS__)
#define MEMBER(option, kind, member) option, WEIR_OPTION_##kind, offsetof(struct action, member)

/* What a case may set, and a file for all its cases. */
static const weir_option shared_values[] = {
    TRIAL(pipeline, PATH, .flags = 0),
    TRIAL(timeout, DURATION, .fallback = "30s", .min = 1, .max = 1e9),
    TRIAL(real, TEXT, .flags = WEIR_LIST),
    TRIAL(ignore, TEXT, .flags = WEIR_LIST),
    {0},
};
static const weir_option shared_groups[] = {{"set"}, {"tables"}, {"models"}, {"source"}, {0}};
static const weir_option shared_others[] = {{"stage"}, {"clock"}, {0}};

static const weir_option of_file[] = {{"cases"}, {0}}, of_case[] = {{"steps"}, {0}};
static const weir_option naming[] = {
    TRIAL(name, TEXT, .flags = WEIR_REQUIRED, .help = "what the case shows"), {0}};

static const weir_option sending[] = {{MEMBER("to", TEXT, target)}, {0}};
static const weir_option restarting[] = {{MEMBER("after", DURATION, duration), .max = LONGEST_WAIT},
                                         {0}};
static const weir_option expecting[] = {
    {MEMBER("from", TEXT, target)},
    {MEMBER("partial", BOOL, leeway.partial)},
    {MEMBER("any_order", BOOL, leeway.any_order)},
    {MEMBER("tolerance", FLOAT, leeway.tolerance), .max = 1e300},
    {0},
};

/* What follows a verb. */
enum object {
    OBJECT_RECORDS,
    OBJECT_FILE,
    OBJECT_TEXT,
    OBJECT_DURATION,
    OBJECT_TRUE,
    OBJECT_TRUE_OR_NAME,
};

static const struct verb {
    const char *name;
    enum deed deed;
    enum object object;
    const weir_option *options;
} verbs[] = {
    {"send", DEED_SEND, OBJECT_RECORDS, sending},
    {"send_text", DEED_SEND_BYTES, OBJECT_TEXT, sending},
    {"send_file", DEED_SEND_BYTES, OBJECT_FILE, sending},
    {"wait", DEED_WAIT, OBJECT_DURATION},
    {"restart", DEED_RESTART, OBJECT_TRUE, restarting},
    {"end", DEED_END, OBJECT_TRUE_OR_NAME},
    {"expect", DEED_EXPECT, OBJECT_RECORDS, expecting},
    {"expect_file", DEED_EXPECT, OBJECT_FILE, expecting},
    {"prints", DEED_PRINTS, OBJECT_TEXT},
};

/* Every function below fails the context when it gives false. */

static bool bind(struct context *context, const struct setting *group, const weir_option *options,
                 void *target) {
    return options_bind(instance_new(context, NULL, group, ""), options, target);
}

/* For a mistake that is in `failure` already. */
static bool give_up(struct context *context) {
    context->status = WEIR_FATAL;
    return false;
}

static bool read_file(struct context *context, const struct setting *object,
                      struct action *action) {
    struct problem problem;
    weir_buffer contents = {0};
    action->path = path_from(&context->lasting, object->place.folder, object->text);
    bool sound = disk_read_file(action->path, &contents, &problem);
    if (sound && action->deed == DEED_EXPECT)
        sound = samples_of_json(&action->samples, &context->lasting, buffer_text(&contents),
                                action->path, &problem);
    else
        action->bytes = arena_text(&context->lasting, buffer_text(&contents));
    free(contents.data);
    return sound || context_mistake(context, object, "%s", problem.text);
}

static bool read_object(struct context *context, const struct verb *verb, struct action *action) {
    const struct setting *object = setting_member(action->settings, verb->name);
    bool is_text = object->type == SETTING_TEXT;
    bool is_true = object->type == SETTING_BOOL && strcmp(object->text, "true") == 0;
    switch (verb->object) {
    case OBJECT_RECORDS:
        return samples_of_setting(&action->samples, &context->lasting, object, &context->failure) ||
               give_up(context);
    case OBJECT_DURATION:
        return bind(
            context, action->settings,
            (weir_option[]){{MEMBER(verb->name, DURATION, duration), .max = LONGEST_WAIT}, {0}},
            action);
    case OBJECT_TRUE:
        return is_true || context_mistake(context, object, "write %s = true", verb->name);
    case OBJECT_TRUE_OR_NAME:
        action->target = is_text ? object->text : NULL;
        return is_true || is_text ||
               context_mistake(context, object, "write %s = true, or name a source", verb->name);
    default:
        if (!is_text)
            return context_mistake(context, object, "%s: give text in quotes", verb->name);
        action->bytes = weir_str(object->text);
        return verb->object == OBJECT_TEXT || read_file(context, object, action);
    }
}

static const struct verb *find_verb(struct context *context, const struct setting *step) {
    const struct verb *found = NULL;
    struct nearest nearest = {step->type == SETTING_GROUP && step->first ? step->first->name : ""};
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        nearest_offer(&nearest, weir_str(verb->name));
        if (!setting_member(step, verb->name))
            continue;
        if (found) {
            context_mistake(context, step, "give %s and %s a step each", found->name, verb->name);
            return NULL;
        }
        found = verb;
    }
    if (!found)
        context_mistake(context, step, "a step must say what to do, as in { wait = \"1m\"; }%s",
                        *nearest.wanted ? nearest_hint(&nearest).text : "");
    return found;
}

static bool read_action(struct context *context, struct action *action) {
    const struct verb *verb = find_verb(context, action->settings);
    if (!verb)
        return false;
    action->deed = verb->deed;
    struct vocabulary vocabulary = {{(weir_option[]){{verb->name}, {0}}, verb->options}, 2};
    return options_check_names(context, action->settings, &vocabulary) &&
           bind(context, action->settings, verb->options, action) &&
           read_object(context, verb, action);
}

/* NULL unless the member is a list with something in it. */
static const struct setting *list_in(struct context *context, const struct setting *group,
                                     const char *name) {
    const struct setting *list = setting_member(group, name);
    if (list && list->type == SETTING_LIST && list->count)
        return list;
    context_mistake(context, list ? list : group, "write %s = ( { ... }, { ... } );", name);
    return NULL;
}

static bool read_actions(struct context *context, struct trial *trial) {
    const struct setting *steps = list_in(context, trial->settings, "steps");
    EACH_SETTING (step, steps) {
        struct action *action = &VECTOR_PUSH(trial->actions);
        *action = (struct action){.settings = step};
        if (!read_action(context, action))
            return false;
    }
    return steps;
}

/* A case has what the file sets for all, unless it sets that itself. */
static void inherit(struct arena *arena, struct setting *own, const struct setting *file) {
    bool has_subject = setting_member(own, "pipeline") || setting_member(own, "stage");
    EACH_SETTING (shared, file) {
        bool is_subject = !strcmp(shared->name, "pipeline") || !strcmp(shared->name, "stage");
        if (strcmp(shared->name, "cases") != 0 && !setting_member(own, shared->name) &&
            !(is_subject && has_subject))
            setting_put(arena, own, shared->name, shared);
    }
}

static bool check_subject(struct context *context, const struct trial *trial) {
    const struct setting *source = setting_member(trial->settings, "source");
    if (!trial->pipeline == !setting_member(trial->settings, "stage"))
        return context_mistake(context, trial->settings,
                               "a case needs either pipeline = \"FILE\" or stage = { use = ...; }");
    if (trial->pipeline && source)
        return context_mistake(context, source,
                               "source goes with a stage; change a pipeline's with `set`");
    for (const weir_option *option = shared_groups; option->name; option++) {
        struct setting *group = setting_member(trial->settings, option->name);
        if (group && !setting_make_group(group, &context->failure))
            return give_up(context);
    }
    return true;
}

static bool read_clock(struct context *context, struct trial *trial) {
    const struct setting *clock = setting_member(trial->settings, "clock");
    weir_value time = clock ? setting_value(&context->lasting, clock) : value_string(DEFAULT_START);
    struct problem problem;
    if (!time_parse(&(struct time_style){0}, time, &trial->start, &problem))
        return context_mistake(context, clock, "clock: %s", problem.text);
    return trial->start > 0 || context_mistake(context, clock, "clock: give a time after 1970");
}

static bool check_names(struct context *context, const struct setting *group,
                        const weir_option *own, const weir_option *more) {
    return options_check_names(
        context, group,
        &(struct vocabulary){{shared_values, shared_groups, shared_others, own, more}, 5});
}

static bool read_trial(struct suite *suite, const char *path, struct setting *settings,
                       const struct setting *file) {
    struct context *context = suite->context;
    if (settings->type != SETTING_GROUP)
        return context_mistake(context, settings, "write { name = \"...\"; steps = ( ... ); }");
    inherit(&context->lasting, settings, file);
    struct trial *trial = &VECTOR_PUSH(suite->trials);
    *trial = (struct trial){path, settings};
    return check_names(context, settings, of_case, naming) &&
           bind(context, settings, naming, trial) &&
           bind(context, settings, shared_values, trial) && check_subject(context, trial) &&
           read_clock(context, trial) && read_actions(context, trial);
}

static bool read_trials(struct suite *suite, const char *path) {
    struct context *context = suite->context;
    const struct setting *file = settings_read(&context->lasting, path, NULL, &context->failure);
    if (!file)
        return give_up(context);
    const struct setting *cases =
        check_names(context, file, of_file, NULL) ? list_in(context, file, "cases") : NULL;
    EACH_SETTING (settings, cases)
        if (!read_trial(suite, path, settings, file))
            return false;
    return cases;
}

bool suite_read(struct suite *suite, const char *path, struct problem *problem) {
    if (!suite->context)
        suite->context = context_new(&suite->scope, &(weir_facts){0}, NULL);
    struct context *context = suite->context;
    context->status = WEIR_OK;
    return read_trials(suite, arena_string(&context->lasting, weir_str(path))) ||
           FAIL(problem, "%s", context->failure.text);
}

void suite_free(struct suite *suite) {
    for (size_t i = 0; i < suite->trials.count; i++) {
        const struct trial *trial = &suite->trials.items[i];
        for (size_t j = 0; j < trial->actions.count; j++)
            free(trial->actions.items[j].samples.items);
        free(trial->actions.items);
    }
    free(suite->trials.items);
    context_free(suite->context);
}

#include "plugin/options.h"

#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "base/units.h"
#include "config/read.h"
#include "io/disk.h"
#include "lua/script.h"
#include "plugin/catalog.h"
#include "record/json_write.h"
#include "record/model.h"

const weir_option use_options[] = {
    {.name = "use", .type = WEIR_OPTION_TEXT, .help = "A plugin's name, or a path to one"},
    {0},
};

/* One value on its way into an instance. */
struct binding {
    struct instance *instance;
    const weir_option *option;
    struct setting *setting;
    struct arena *arena;
    struct problem problem;
};

static bool read_bool(struct binding *binding, bool *truth) {
    weir_value value = setting_value(binding->arena, binding->setting);
    const char *text = binding->setting->text;
    *truth = value.type == WEIR_BOOL ? value.integer : strcmp(text, "true") == 0;
    return *truth || strcmp(text, "false") == 0 || FAIL(&binding->problem, "give true or false");
}

static struct quantity bound_text(const weir_option *option, double bound) {
    if (option->type == WEIR_OPTION_DURATION)
        return duration_text((int64_t)bound);
    if (option->type == WEIR_OPTION_SIZE)
        return size_text((int64_t)bound);
    struct quantity quantity = {""};
    bool whole = bound == floor(bound) && fabs(bound) < 1e18;
    *(whole ? number_put_int(quantity.text, (int64_t)bound)
            : number_put_real(quantity.text, bound)) = '\0';
    return quantity;
}

static bool check_range(struct binding *binding, double number) {
    const weir_option *option = binding->option;
    if ((option->min != 0 || option->max != 0) && number < option->min)
        return FAIL(&binding->problem, "the least is %s", bound_text(option, option->min).text);
    if (option->max != 0 && number > option->max)
        return FAIL(&binding->problem, "the most is %s", bound_text(option, option->max).text);
    return true;
}

static bool read_number(struct binding *binding, weir_setting *result) {
    weir_text text = weir_str(binding->setting->text);
    if (!is_number(text))
        return FAIL(&binding->problem, "give a number");
    weir_value number = number_parse(text);
    double real = weir_real(number);
    if (binding->option->type == WEIR_OPTION_FLOAT)
        result->real = real;
    else if (number.type == WEIR_INT)
        result->integer = number.integer;
    else if (real == floor(real) && fabs(real) <= 0x1p53)
        result->integer = (int64_t)real;
    else
        return FAIL(&binding->problem, "give a whole number of 64 bits at most");
    return check_range(binding, real);
}

static bool read_choice(struct binding *binding, int64_t *index) {
    const char *choices = binding->option->choices ? binding->option->choices : "";
    struct nearest nearest = {binding->setting->text};
    *index = 0;
    for (const char *choice = choices; *choice; ++*index) {
        weir_text name = {choice, strcspn(choice, "|")};
        if (text_is(name, nearest.wanted))
            return true;
        nearest_offer(&nearest, name);
        choice += name.size + (choice[name.size] == '|');
    }
    return FAIL(&binding->problem, "\"%s\" is not one of %s%s", nearest.wanted, choices,
                nearest_hint(&nearest).text);
}

static const char *glob_escaped(struct arena *arena, const char *folder) {
    char *escaped = arena_zeroed(arena, 2 * strlen(folder) + 1), *out = escaped;
    for (; *folder; *out++ = *folder++)
        if (strchr("*?[]{}\\", *folder))
            *out++ = '\\';
    return escaped;
}

static bool read_path(struct binding *binding, const char **path) {
    const char *text = binding->setting->text, *folder = binding->setting->place.folder;
    if (binding->option->type == WEIR_OPTION_PATTERN)
        folder = glob_escaped(binding->arena, folder);
    *path = strcmp(text, "-") == 0 ? text : path_from(binding->arena, folder, text);
    return *text || FAIL(&binding->problem, "the path is empty");
}

static bool read_model(struct binding *binding, const weir_model **model) {
    const struct scope *scope = binding->instance->context->scope;
    struct nearest nearest = {binding->setting->text};
    for (size_t i = 0; i < scope->models.count; i++) {
        *model = scope->models.items[i];
        if (strcmp((*model)->name, nearest.wanted) == 0)
            return true;
        nearest_offer(&nearest, weir_str((*model)->name));
    }
    return FAIL(&binding->problem, "`models` has no \"%s\"%s", nearest.wanted,
                nearest_hint(&nearest).text);
}

const weir_table *scope_table(const struct scope *scope, const char *name,
                              struct problem *problem) {
    struct nearest nearest = {name};
    for (size_t i = 0; i < scope->tables.count; i++) {
        if (strcmp(scope->tables.items[i]->name, name) == 0)
            return scope->tables.items[i];
        nearest_offer(&nearest, weir_str(scope->tables.items[i]->name));
    }
    problem_set(problem, "`tables` has no \"%s\"%s", name, nearest_hint(&nearest).text);
    return NULL;
}

static bool read_expression(struct binding *binding, weir_expression **expression) {
    *expression = expression_compile(&binding->instance->host, binding->setting->text,
                                     binding->problem.text, sizeof binding->problem.text);
    if (*expression)
        VECTOR_PUSH(binding->instance->context->expressions) = *expression;
    return *expression;
}

const weir_plugin *options_find_plugin(struct context *context, struct setting *settings,
                                       weir_kind kind) {
    struct catalog *catalog = context->scope->catalog;
    struct problem problem;
    const struct setting *use = setting_use(&catalog->arena, settings, &problem);
    if (!use) {
        context->status = WEIR_FATAL;
        context->failure = problem;
        return NULL;
    }
    const struct setting *trusted = setting_member(settings, "trusted");
    struct wish wish = {kind, use->text, use->place.folder,
                        trusted && trusted->text && strcmp(trusted->text, "true") == 0};
    const weir_plugin *plugin = catalog_find(catalog, &wish, &problem);
    if (!plugin)
        context_mistake(context, use, "%s", problem.text);
    return plugin;
}

static bool read_child(struct binding *binding, const weir_child **child) {
    struct context *context = binding->instance->context;
    weir_kind kind = binding->option->type == WEIR_OPTION_TRIGGER ? WEIR_TRIGGER : WEIR_REDUCER;
    const weir_plugin *plugin = options_find_plugin(context, binding->setting, kind);
    struct vocabulary vocabulary = {{use_options, plugin ? plugin->options : NULL}, 2};
    if (!plugin || !options_check_names(context, binding->setting, &vocabulary))
        return false;
    if (context->family.count == LARGEST_FAMILY)
        return FAIL(&binding->problem, "a stage holds %d plugins at most", LARGEST_FAMILY);
    struct instance *instance = instance_new(context, plugin, binding->setting,
                                             setting_member(binding->setting, "use")->text);
    *child = &instance->as_child;
    buffer_printf(&context->definition, "%s ", plugin->name);
    return instance_configure(instance);
}

static bool read_single(struct binding *binding, weir_setting *result) {
    const char *text = binding->setting->text;
    switch (binding->option->type) {
    case WEIR_OPTION_BOOL:
        return read_bool(binding, &result->truth);
    case WEIR_OPTION_INT:
    case WEIR_OPTION_FLOAT:
        return read_number(binding, result);
    case WEIR_OPTION_DURATION:
        return duration_parse(weir_str(text), &result->integer, &binding->problem) &&
               check_range(binding, (double)result->integer);
    case WEIR_OPTION_SIZE:
        return size_parse(weir_str(text), &result->integer, &binding->problem) &&
               check_range(binding, (double)result->integer);
    case WEIR_OPTION_CHOICE:
        return read_choice(binding, &result->integer);
    case WEIR_OPTION_PATH:
    case WEIR_OPTION_PATTERN:
        return read_path(binding, &result->text);
    case WEIR_OPTION_FIELD:
        result->field = &context_field(binding->instance->context, &text, 1, WEIR_NEEDED)->public;
        return true;
    case WEIR_OPTION_EXPRESSION:
        return read_expression(binding, &result->expression);
    case WEIR_OPTION_MODEL:
        return read_model(binding, &result->model);
    default:
        result->text = text;
        return true;
    }
}

static bool read_value(struct binding *binding, weir_setting *result) {
    uint32_t type = binding->option->type;
    if (type == WEIR_OPTION_TRIGGER || type == WEIR_OPTION_REDUCER)
        return read_child(binding, &result->child);
    if (type == WEIR_OPTION_VALUE) {
        weir_value *value = ARENA_NEW(binding->arena, weir_value, 1);
        *value = setting_value(binding->arena, binding->setting);
        result->value = value;
        return true;
    }
    if (!binding->setting->text)
        return FAIL(&binding->problem, "give one value, not a list or group");
    return read_single(binding, result);
}

/* Adds to the text by which state saved under other options is told. */
static void define(const struct binding *binding, weir_setting result) {
    const weir_option *option = binding->option;
    const struct setting *setting = binding->setting;
    weir_buffer *definition = &binding->instance->context->definition;
    if (!(option->flags & WEIR_DEFINES_STATE) || option->type > WEIR_OPTION_VALUE ||
        (option->fallback && setting->text && strcmp(option->fallback, setting->text) == 0))
        return;
    bool member = option->flags & WEIR_GROUP;
    buffer_printf(definition, "%s%s%s=", option->name, member ? "." : "",
                  member ? setting->name : "");
    if (option->flags & WEIR_SECRET)
        buffer_add_byte(definition, '*');
    else if (option->type == WEIR_OPTION_DURATION)
        buffer_add(definition, weir_str(duration_text(result.integer).text));
    else if (setting->text)
        buffer_add(definition, weir_str(setting->text));
    else
        json_write(definition, *result.value);
    buffer_add_byte(definition, ' ');
}

static bool bind_one(struct instance *instance, const weir_option *option, struct setting *setting,
                     weir_setting *result) {
    struct binding binding = {instance, option, setting, &instance->context->lasting};
    if (!read_value(&binding, result))
        return context_mistake(instance->context, setting, "%s: %s", option->name,
                               binding.problem.text);
    define(&binding, *result);
    return true;
}

static bool bind_many(struct instance *instance, const weir_option *option, struct setting *setting,
                      weir_list *list) {
    struct context *context = instance->context;
    bool named = option->flags & WEIR_GROUP;
    if (named && !setting_make_group(setting, &context->failure)) {
        context->status = WEIR_FATAL;
        return false;
    }
    bool single = !named && setting->type != SETTING_LIST;
    size_t count = single ? 1 : setting->count;
    weir_setting *items = ARENA_NEW(&context->lasting, weir_setting, count);
    const char **names = named ? ARENA_NEW(&context->lasting, const char *, count) : NULL;
    *list = (weir_list){count, items, names};
    struct setting *item = single ? setting : setting->first;
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (named)
            names[i] = item->name;
        if (!bind_one(instance, option, item, &items[i]))
            return false;
    }
    return count || !(option->flags & WEIR_REQUIRED) ||
           context_mistake(context, setting, "%s: give at least one", option->name);
}

static bool bind_option(struct instance *instance, const weir_option *option, char *member) {
    struct context *context = instance->context;
    struct setting *setting = setting_member(instance->settings, option->name);
    if (!setting && option->flags & WEIR_REQUIRED)
        return context_mistake(context, instance->settings, "the option \"%s\" is missing: %s",
                               option->name, option->help ? option->help : "it is required");
    if (setting && option->flags & WEIR_SECRET && !setting->secret)
        setting->secret = true;
    if (!setting && option->fallback) {
        setting = setting_parse(&context->lasting, option->name, option->fallback,
                                instance->settings->place, &context->refusal);
        if (!setting)
            return context_fail(context, "%s, in a default", context->refusal.text);
    }
    if (!setting)
        return true;
    if (option->flags & (WEIR_LIST | WEIR_GROUP))
        return bind_many(instance, option, setting, (weir_list *)member);
    weir_setting result = {.integer = 0};
    if (!bind_one(instance, option, setting, &result))
        return false;
    memcpy(member, &result, option_size(option));
    return true;
}

bool options_bind(struct instance *instance, const weir_option *options, void *target) {
    for (const weir_option *option = options; option && option->name; option++)
        if (!bind_option(instance, option, (char *)target + option->offset))
            return false;
    return true;
}

static bool is_known(const struct vocabulary *vocabulary, struct nearest *nearest) {
    for (size_t i = 0; i < vocabulary->count; i++) {
        for (const weir_option *option = vocabulary->tables[i]; option && option->name; option++) {
            if (strcmp(option->name, nearest->wanted) == 0)
                return true;
            nearest_offer(nearest, weir_str(option->name));
        }
    }
    return false;
}

bool options_check_names(struct context *context, const struct setting *group,
                         const struct vocabulary *vocabulary) {
    EACH_SETTING (member, group) {
        struct nearest nearest = {member->name};
        if (!is_known(vocabulary, &nearest) && (!vocabulary->partial || nearest_is_close(&nearest)))
            return context_mistake(context, member, "unknown option \"%s\"%s", member->name,
                                   nearest_hint(&nearest).text);
    }
    return true;
}

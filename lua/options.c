/* A script's `options`: from its declarations to the plugin's table, and from an instance to
 * ctx.options. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "library.h"
#include "stage.h"

#define KIND(kind) (1U << (kind))
#define MAY_WAIT (KIND(WEIR_SOURCE) | KIND(WEIR_TRANSFORM) | KIND(WEIR_SINK))

static const weir_option common_options[] = {
    WEIR_OPTION(stage, timeout, DURATION, .fallback = "5s", .min = 1,
                .help = "How long one call may run and wait"),
    WEIR_OPTION(stage, memory, SIZE, .fallback = "256MB", .min = 1 << 18,
                .help = "The most memory for one interpreter"),
    WEIR_OPTION(stage, trusted, BOOL, .fallback = "false",
                .help = "Lets the script use files and processes"),
};

static const weir_option transform_options[] = {
    WEIR_OPTION(stage, parallel, BOOL, .fallback = "false",
                .help = "Runs several interpreters, for a script that keeps nothing between calls"),
    WEIR_OPTION(stage, fallback, VALUE, .flags = WEIR_GROUP,
                .help = "Fields to set on a record whose call fails, which then goes on"),
};

static const weir_option http_options[] = {WEIR_HTTP_OPTIONS(offsetof(stage, http))};

/* In the order of weir_option_type. */
static const char *const type_names[] = {
    "bool", "int",  "float",   "duration", "size",       "choice",
    "text", "path", "pattern", "field",    "expression",
};

static const struct {
    const char *name;
    weir_option_flag flag;
} flags[] = {
    {"required", WEIR_REQUIRED},
    {"list", WEIR_LIST},
    {"group", WEIR_GROUP},
    {"secret", WEIR_SECRET},
    {"defines_state", WEIR_DEFINES_STATE},
};

/* A member of the declaration on top of the stack, as text that lasts, or NULL. */
static const char *text_member(lua_State *lua, script *loaded, const char *name) {
    int type = lua_getfield(lua, -1, name);
    const char *text = NULL;
    if (type == LUA_TSTRING || type == LUA_TNUMBER || type == LUA_TBOOLEAN) {
        weir_text spelt = weir_to_text(vm_host(lua), convert_scalar(lua, -1, type, true));
        text = script_keep(loaded, lua_pushlstring(lua, spelt.data, spelt.size));
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    return text;
}

/* A bound is a number, or for a duration also text. */
static double bound_member(lua_State *lua, const char *name, const weir_option *option,
                           double none) {
    int type = lua_getfield(lua, -1, name);
    double bound = type == LUA_TNIL ? none : lua_tonumber(lua, -1);
    if (type == LUA_TSTRING && option->type == WEIR_OPTION_DURATION)
        bound = (double)library_check_duration(lua, -1);
    else if (type != LUA_TNIL && type != LUA_TNUMBER)
        luaL_error(lua, "option \"%s\": %s must be a number", option->name, name);
    lua_pop(lua, 1);
    return bound;
}

/* To the host a bound of 0 can mean none, so a script's 0 has to be put another way. */
static void read_range(lua_State *lua, weir_option *option) {
    option->min = bound_member(lua, "min", option, -HUGE_VAL);
    option->max = bound_member(lua, "max", option, HUGE_VAL);
    if (option->max == 0)
        option->max = DBL_TRUE_MIN;
    else if (option->min == -HUGE_VAL && option->max == HUGE_VAL)
        option->min = option->max = 0;
}

static const char *choices_member(lua_State *lua, script *loaded) {
    if (lua_getfield(lua, -1, "choices") != LUA_TTABLE) {
        lua_pop(lua, 1);
        return text_member(lua, loaded, "choices");
    }
    lua_pushliteral(lua, "");
    for (lua_Integer i = 1; lua_rawgeti(lua, -2, i) != LUA_TNIL; i++) {
        lua_pushstring(lua, i > 1 ? "|" : "");
        lua_insert(lua, -2);
        lua_concat(lua, 3);
    }
    const char *choices = script_keep(loaded, lua_tostring(lua, -2));
    lua_pop(lua, 3);
    return choices;
}

/* With no `type`, the choices or the default tell. */
static uint32_t type_member(lua_State *lua, script *loaded, const weir_option *option) {
    const char *name = text_member(lua, loaded, "type");
    if (name && strcmp(name, "value") == 0)
        return WEIR_OPTION_VALUE;
    if (name && strcmp(name, "string") == 0)
        return WEIR_OPTION_TEXT;
    if (name)
        return (uint32_t)library_check_name(lua, name, "the list of option types", type_names,
                                            COUNT_OF(type_names));
    int type = lua_getfield(lua, -1, "default");
    lua_pop(lua, 1);
    if (option->choices)
        return WEIR_OPTION_CHOICE;
    return type == LUA_TSTRING    ? WEIR_OPTION_TEXT
           : type == LUA_TBOOLEAN ? WEIR_OPTION_BOOL
                                  : WEIR_OPTION_VALUE;
}

/* Reads the declaration on top of the stack, whose key is under it. */
static weir_option read_declaration(lua_State *lua, script *loaded) {
    static const char *const known[] = {
        "name",     "type", "help",  "default", "fallback",      "choices", "min",
        "required", "list", "group", "secret",  "defines_state", "max",
    };
    if (!lua_istable(lua, -1))
        luaL_error(lua, "declare each option as { name = \"n\", type = \"int\", default = 1 }");
    library_check_keys(lua, lua_gettop(lua), "an option's declaration", known, COUNT_OF(known));
    weir_option option = {.name = text_member(lua, loaded, "name")};
    if (!option.name && lua_type(lua, -2) != LUA_TSTRING)
        luaL_error(lua, "an option has no `name`");
    option.name = option.name ? option.name : script_keep(loaded, lua_tostring(lua, -2));
    option.help = text_member(lua, loaded, "help");
    option.help = option.help ? option.help : "";
    option.fallback = text_member(lua, loaded, "default");
    option.fallback = option.fallback ? option.fallback : text_member(lua, loaded, "fallback");
    option.choices = choices_member(lua, loaded);
    option.type = type_member(lua, loaded, &option);
    if (option.choices && option.type == WEIR_OPTION_TEXT)
        option.type = WEIR_OPTION_CHOICE;
    if ((option.type == WEIR_OPTION_CHOICE) != (option.choices != NULL))
        luaL_error(lua, "option \"%s\": `choices` and the type \"choice\" go together",
                   option.name);
    read_range(lua, &option);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        lua_getfield(lua, -1, flags[i].name);
        option.flags |= lua_toboolean(lua, -1) ? flags[i].flag : 0;
        lua_pop(lua, 1);
    }
    return option;
}

static int compare_options(const void *a, const void *b) {
    return strcmp(((const weir_option *)a)->name, ((const weir_option *)b)->name);
}

static bool is_taken(const weir_option *options, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(options[i].name, name) == 0)
            return true;
    return false;
}

static void append(lua_State *lua, weir_option *options, size_t *count, weir_option option) {
    if (is_taken(options, *count, option.name))
        luaL_error(lua, "there already is an option \"%s\"; give it another name", option.name);
    options[(*count)++] = option;
}

/* A script may have its own `rate` or `retries`; the requests then do without. */
static void append_standard(lua_State *lua, weir_option *options, size_t count, uint32_t kind) {
    for (size_t i = 0; i < COUNT_OF(common_options); i++)
        append(lua, options, &count, common_options[i]);
    for (size_t i = 0; kind == WEIR_TRANSFORM && i < COUNT_OF(transform_options); i++)
        append(lua, options, &count, transform_options[i]);
    for (size_t i = 0; (KIND(kind) & MAY_WAIT) && i < COUNT_OF(http_options); i++)
        if (http_options[i].min > 0 || !is_taken(options, count, http_options[i].name))
            append(lua, options, &count, http_options[i]);
}

static void push_declarations(lua_State *lua) {
    int type = lua_getfield(lua, -1, "options");
    if (type == LUA_TNIL) {
        lua_pop(lua, 1);
        lua_newtable(lua);
    } else if (type != LUA_TTABLE) {
        luaL_error(lua, "`options` must be a table");
    }
}

void script_declare_options(lua_State *lua, script *loaded) {
    push_declarations(lua);
    bool is_sequence;
    int declarations = lua_gettop(lua);
    size_t own = convert_count_keys(lua, declarations, &is_sequence), count = 0;
    size_t standard =
        COUNT_OF(common_options) + COUNT_OF(transform_options) + COUNT_OF(http_options);
    weir_option *options = script_allocate(loaded, (own + standard + 1) * sizeof *options);
    for (lua_pushnil(lua); count < own && lua_next(lua, declarations); lua_pop(lua, 1))
        append(lua, options, &count, read_declaration(lua, loaded));
    lua_settop(lua, declarations - 1);
    if (!is_sequence)
        qsort(options, count, sizeof *options, compare_options);
    for (size_t i = 0; i < count; i++)
        options[i].offset = (uint32_t)(offsetof(stage, settings) + i * sizeof(script_setting));
    append_standard(lua, options, count, loaded->plugin.kind);
    loaded->option_count = count;
    loaded->plugin.options = options;
    loaded->plugin.self_size = sizeof(stage) + count * sizeof(script_setting);
}

static int evaluate_expression(lua_State *lua) {
    weir_value result;
    if (!weir_evaluate(vm_host(lua), lua_touserdata(lua, lua_upvalueindex(1)),
                       convert_record(lua, 1, "an expression takes"), &result))
        return vm_refuse(lua);
    convert_push(lua, result);
    return 1;
}

static void push_choice(lua_State *lua, const char *choices, int64_t chosen) {
    for (; chosen > 0; chosen--)
        choices += strcspn(choices, "|") + 1;
    lua_pushlstring(lua, choices, strcspn(choices, "|"));
}

static void push_setting(lua_State *lua, const weir_option *option, const weir_setting *setting) {
    switch (option->type) {
    case WEIR_OPTION_BOOL:
        lua_pushboolean(lua, setting->truth);
        break;
    case WEIR_OPTION_INT:
    case WEIR_OPTION_DURATION:
    case WEIR_OPTION_SIZE:
        lua_pushinteger(lua, setting->integer);
        break;
    case WEIR_OPTION_FLOAT:
        lua_pushnumber(lua, setting->real);
        break;
    case WEIR_OPTION_CHOICE:
        push_choice(lua, option->choices, setting->integer);
        break;
    case WEIR_OPTION_FIELD:
        lua_pushstring(lua, setting->field->name);
        break;
    case WEIR_OPTION_EXPRESSION:
        lua_pushlightuserdata(lua, setting->expression);
        lua_pushcclosure(lua, evaluate_expression, 1);
        break;
    case WEIR_OPTION_VALUE:
        convert_push(lua, *setting->value);
        break;
    default:
        lua_pushstring(lua, setting->text);
    }
}

static void push_list(lua_State *lua, const weir_option *option, const weir_list *list) {
    lua_newtable(lua);
    for (size_t i = 0; i < list->count; i++) {
        if (option->flags & WEIR_GROUP)
            lua_pushstring(lua, list->names[i]);
        else
            lua_pushinteger(lua, (lua_Integer)i + 1);
        push_setting(lua, option, &list->items[i]);
        lua_rawset(lua, -3);
    }
}

/* The host takes defaults as text, so those that are tables are filled in here. */
static void push_table_defaults(lua_State *lua) {
    push_declarations(lua);
    lua_newtable(lua);
    for (lua_pushnil(lua); lua_next(lua, -3); lua_pop(lua, 1)) {
        int declaration = lua_gettop(lua);
        if (lua_getfield(lua, declaration, "name") == LUA_TNIL)
            lua_copy(lua, declaration - 1, -1);
        if (lua_getfield(lua, declaration, "default") == LUA_TTABLE)
            lua_rawset(lua, declaration - 2);
        lua_settop(lua, declaration);
    }
    lua_remove(lua, -2);
}

void script_push_options(lua_State *lua, const stage *self) {
    push_table_defaults(lua);
    for (size_t i = 0; i < self->script->option_count; i++) {
        const weir_option *option = &self->script->plugin.options[i];
        if (!option->fallback && !weir_given(self->host, option->name))
            continue;
        if (option->flags & (WEIR_LIST | WEIR_GROUP))
            push_list(lua, option, &self->settings[i].list);
        else
            push_setting(lua, option, &self->settings[i].single);
        lua_setfield(lua, -2, option->name);
    }
}

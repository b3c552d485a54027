/* weir.copy_fields and weir.map_fields, on the host's mappings. */
#include "convert.h"
#include "library.h"

enum {
    TARGET = 1,
    SOURCE,
    MAP,
    IGNORE,
    MOST_MAPPINGS = 64,
};

static const char *scratch_string(lua_State *lua, weir_text text) {
    char *copy = memset(vm_scratch(lua, text.size + 1), 0, text.size + 1);
    return memcpy(copy, text.data, text.size);
}

static weir_list list_of_names(lua_State *lua, const weir_value *values, size_t count) {
    weir_setting *items = vm_scratch(lua, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        if (values[i].type != WEIR_TEXT)
            luaL_error(lua, "`ignore` is a list of names, and `map` is { target = \"source\" }");
        items[i].text = scratch_string(lua, weir_bytes(values[i]));
    }
    return (weir_list){count, items, NULL};
}

static weir_mapping *compile_mapping(lua_State *lua, weir_value map, weir_value ignore) {
    weir_mapping_rules rules = {.size = sizeof rules, .unchecked = true};
    if (map.type == WEIR_RECORD) {
        const weir_shape *targets = map.record->shape;
        const char **names = vm_scratch(lua, targets->count * sizeof *names);
        for (size_t i = 0; i < targets->count; i++)
            names[i] = scratch_string(lua, targets->names[i]);
        rules.map = list_of_names(lua, map.record->values, targets->count);
        rules.map.names = names;
    }
    if (ignore.type == WEIR_ARRAY)
        rules.ignore = list_of_names(lua, ignore.items, ignore.size);
    else if (!weir_is_null(ignore) && !(ignore.type == WEIR_RECORD && !ignore.record->shape->count))
        rules.ignore = list_of_names(lua, &ignore, 1);
    weir_mapping *mapping = weir_mapping_new(vm_host(lua), &rules);
    if (!mapping)
        vm_refuse(lua);
    return mapping;
}

static void forget_mappings(lua_State *lua, int cache) {
    for (lua_pushnil(lua); lua_next(lua, cache);) {
        weir_mapping_free(vm_host(lua), lua_touserdata(lua, -1));
        lua_copy(lua, -2, -1);
        lua_pushnil(lua);
        lua_rawset(lua, cache);
    }
    vm_of(lua)->mapping_count = 0;
}

/* Scripts build their rules anew for each call, so mappings are cached by the rules' JSON. */
static weir_mapping *find_mapping(lua_State *lua) {
    weir_value rules[] = {
        lua_isnil(lua, MAP) ? weir_null() : weir_nested(convert_record(lua, MAP, "`map` must be")),
        convert_value(lua, IGNORE, 0),
    };
    vm_push(lua, ANCHOR_MAPPINGS);
    int cache = lua_gettop(lua);
    vm_push_text(lua, weir_to_text(vm_host(lua), weir_array(rules, COUNT_OF(rules))));
    lua_pushvalue(lua, -1);
    if (lua_rawget(lua, cache) != LUA_TNIL)
        return lua_touserdata(lua, -1);
    lua_pop(lua, 1);
    if (vm_of(lua)->mapping_count++ == MOST_MAPPINGS)
        forget_mappings(lua, cache);
    weir_mapping *mapping = compile_mapping(lua, rules[0], rules[1]);
    lua_pushlightuserdata(lua, mapping);
    lua_rawset(lua, cache);
    return mapping;
}

int library_map_fields(lua_State *lua) {
    lua_settop(lua, IGNORE);
    const weir_record *source = convert_record(lua, SOURCE, "the source must be");
    bool is_plain = lua_istable(lua, TARGET), is_new = lua_isnil(lua, TARGET);
    const weir_record *target =
        is_plain || is_new ? NULL : convert_record(lua, TARGET, "the target must be");
    const weir_record *result = weir_map(vm_host(lua), find_mapping(lua), target, source);
    if (!result)
        return vm_refuse(lua);
    vm_charge(lua, result->shape->count * sizeof(weir_value));
    if (is_new) {
        proxy_push(lua, weir_nested(result));
        return 1;
    }
    if (target)
        proxy_replace(lua, TARGET, target, result);
    for (size_t i = 0; is_plain && i < result->shape->count; i++)
        convert_set_exactly(lua, TARGET, result->shape->names[i], result->values[i]);
    lua_settop(lua, TARGET);
    return 1;
}

int library_copy_fields(lua_State *lua) {
    lua_settop(lua, MAP);
    lua_pushnil(lua);
    lua_insert(lua, MAP);
    return library_map_fields(lua);
}

#include "saved.h"

#include "convert.h"

#define PAIRS "$pairs"
#define ARRAY "$array"
#define RECORD "$record"

enum {
    MOST_NAMES = 32,
};

static weir_value save(lua_State *lua, int index, int depth);

static weir_value tagged(lua_State *lua, const char *tag, weir_value value) {
    return convert_sorted(lua, &(named_value){weir_str(tag), value}, 1);
}

static bool is_in_vocabulary(lua_State *lua, int key) {
    vm_push(lua, ANCHOR_VOCABULARY);
    lua_pushvalue(lua, key);
    bool known = lua_rawget(lua, -2) != LUA_TNIL;
    lua_pop(lua, 2);
    return known;
}

static weir_value record_of_pairs(lua_State *lua, const weir_value *pairs, size_t count) {
    named_value members[MOST_NAMES];
    for (size_t i = 0; i < count; i++)
        members[i] = (named_value){weir_bytes(pairs[2 * i]), pairs[2 * i + 1]};
    return convert_sorted(lua, members, count);
}

static weir_value save_table(lua_State *lua, int index, int depth) {
    convert_enter(lua, depth);
    bool is_sequence;
    size_t count = convert_count_keys(lua, index, &is_sequence);
    bool is_record = count <= MOST_NAMES;
    weir_value *items = vm_scratch(lua, (is_sequence ? 1 : 2) * count * sizeof *items),
               *next = items;
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1)) {
        int key = lua_gettop(lua) - 1;
        if (is_sequence) {
            items[lua_tointeger(lua, key) - 1] = save(lua, key + 1, depth + 1);
        } else {
            is_record = is_record && is_in_vocabulary(lua, key);
            *next++ = save(lua, key, depth + 1);
            *next++ = save(lua, key + 1, depth + 1);
        }
    }
    if (is_sequence)
        return weir_array(items, count);
    return is_record ? record_of_pairs(lua, items, count)
                     : tagged(lua, PAIRS, weir_array(items, 2 * count));
}

static weir_value save(lua_State *lua, int index, int depth) {
    int type = lua_type(lua, index);
    if (type == LUA_TTABLE) {
        weir_value table = save_table(lua, index, depth);
        return convert_is_marked_array(lua, index) ? tagged(lua, ARRAY, table) : table;
    }
    if (type == LUA_TUSERDATA && proxy_test(lua, index))
        return tagged(lua, RECORD, convert_value(lua, index, 0));
    weir_value scalar = convert_scalar(lua, index, type, false);
    vm_charge(lua, scalar.size); /* for the copy that the host will make */
    return scalar;
}

weir_value saved_from(lua_State *lua, int index) {
    return save(lua, lua_absindex(lua, index), 0);
}

static void push_sequence(lua_State *lua, weir_value items) {
    lua_createtable(lua, (int)items.size, 0);
    for (uint32_t i = 0; i < items.size; i++) {
        saved_push(lua, items.items[i]);
        lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
}

static void push_pairs(lua_State *lua, weir_value pairs) {
    lua_createtable(lua, 0, (int)(pairs.size / 2));
    for (uint32_t i = 0; i + 1 < pairs.size; i += 2) {
        saved_push(lua, pairs.items[i]);
        saved_push(lua, pairs.items[i + 1]);
        lua_rawset(lua, -3);
    }
}

static void push_named(lua_State *lua, const weir_record *record) {
    lua_createtable(lua, 0, (int)record->shape->count);
    for (uint32_t i = 0; i < record->shape->count; i++) {
        vm_push_text(lua, record->shape->names[i]);
        saved_push(lua, record->values[i]);
        lua_rawset(lua, -3);
    }
}

static bool has_tag(const weir_record *record, const char *tag) {
    return record->shape->count == 1 && record->values[0].type > WEIR_TEXT &&
           weir_text_equal(record->shape->names[0], weir_str(tag));
}

void saved_push(lua_State *lua, weir_value saved) {
    if (saved.type <= WEIR_TEXT) {
        convert_push_exactly(lua, saved);
        return;
    }
    luaL_checkstack(lua, 8, NULL);
    if (saved.type == WEIR_ARRAY) {
        push_sequence(lua, saved);
    } else if (has_tag(saved.record, PAIRS) && saved.record->values[0].type == WEIR_ARRAY) {
        push_pairs(lua, saved.record->values[0]);
    } else if (has_tag(saved.record, RECORD)) {
        proxy_push(lua, weir_copy(vm_host(lua), saved.record->values[0]));
    } else if (has_tag(saved.record, ARRAY)) {
        saved_push(lua, saved.record->values[0]);
        vm_push(lua, ANCHOR_ARRAY_METATABLE);
        lua_setmetatable(lua, -2);
    } else {
        push_named(lua, saved.record);
    }
}

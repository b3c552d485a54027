#include "convert.h"

#include <stdlib.h>

#include "frozen.h"

enum {
    FEW_MEMBERS = 16, /* are sorted and gathered on the stack */
};

weir_value convert_scalar(lua_State *lua, int index, int type, bool strict) {
    if (type == LUA_TNUMBER)
        return lua_isinteger(lua, index) ? weir_int(lua_tointeger(lua, index))
                                         : weir_float(lua_tonumber(lua, index));
    if (type == LUA_TSTRING) {
        weir_text text;
        text.data = lua_tolstring(lua, index, &text.size);
        if (text.size > UINT32_MAX)
            luaL_error(lua, "text must be shorter than 4GB");
        if (strict && !weir_is_utf8(vm_host(lua), text))
            luaL_error(lua,
                       "text in a record must be UTF-8 (string.sub cuts bytes; see utf8.offset)");
        return weir_string(text);
    }
    if (type == LUA_TBOOLEAN)
        return weir_bool(lua_toboolean(lua, index));
    if (type > LUA_TLIGHTUSERDATA)
        luaL_error(lua, "a %s value is not data", lua_typename(lua, type));
    return weir_null();
}

void convert_enter(lua_State *lua, int depth) {
    if (depth >= WEIR_MAX_DEPTH)
        luaL_error(lua, "tables nest more than %d deep, or one contains itself", WEIR_MAX_DEPTH);
    luaL_checkstack(lua, 8, NULL);
    vm_check_time(lua);
}

/* For a value that may have been moved deeper than where it was read. */
static void check_depth(lua_State *lua, weir_value value, int depth) {
    if (value.type <= WEIR_TEXT)
        return;
    convert_enter(lua, depth);
    bool array = value.type == WEIR_ARRAY;
    const weir_value *items = array ? value.items : value.record->values;
    for (size_t i = 0; i < (array ? value.size : value.record->shape->count); i++)
        check_depth(lua, items[i], depth + 1);
}

static weir_value gather_proxy(lua_State *lua, int index, const proxy *self, int depth) {
    weir_record *record = vm_scratch(lua, sizeof *record + self->length * sizeof(weir_value));
    bool reshaped = self->length > self->count;
    for (uint32_t i = 0; i < self->count; i++)
        reshaped |= self->values[i].type == WEIR_ABSENT;
    weir_text *names =
        self->shape && reshaped ? vm_scratch(lua, self->length * sizeof *names) : NULL;
    size_t count = 0;
    for (uint32_t position = 0; position < self->length; position++) {
        weir_value value = proxy_peek(lua, index, self, position);
        if (value.type == WEIR_ABSENT)
            continue;
        if (value.type == PROXY_HELD) {
            value = convert_value(lua, -1, depth + 1);
            lua_pop(lua, 1);
        } else {
            check_depth(lua, value, depth + 1);
            value = self->frozen ? frozen_thaw(lua, value) : value;
        }
        if (names)
            names[count] = proxy_name(lua, index, self, position);
        record->values[count++] = value;
    }
    if (!self->shape)
        return weir_array(record->values, count);
    record->shape = names ? vm_shape(lua, names, count) : frozen_thaw_shape(lua, self->shape);
    return weir_nested(record);
}

static weir_value from_proxy(lua_State *lua, int index, proxy *self, int depth) {
    if (!proxy_is_whole(self)) {
        convert_enter(lua, depth);
        return gather_proxy(lua, index, self, depth);
    }
    self->room = 0;
    weir_value value =
        self->shape ? weir_nested(proxy_share(self)) : weir_array(self->values, self->count);
    if (depth > 0)
        check_depth(lua, value, depth);
    return value;
}

bool convert_is_marked_array(lua_State *lua, int index) {
    if (!lua_getmetatable(lua, index))
        return false;
    vm_push(lua, ANCHOR_ARRAY_METATABLE);
    bool marked = lua_rawequal(lua, -1, -2);
    lua_pop(lua, 2);
    return marked;
}

size_t convert_count_keys(lua_State *lua, int index, bool *is_sequence) {
    size_t count = 0;
    lua_Unsigned length = lua_rawlen(lua, index);
    *is_sequence = length > 0;
    for (lua_pushnil(lua); lua_next(lua, index); count++) {
        lua_pop(lua, 1);
        *is_sequence = *is_sequence && lua_isinteger(lua, -1) &&
                       (lua_Unsigned)lua_tointeger(lua, -1) - 1 < length;
    }
    *is_sequence = *is_sequence && count == length;
    return count;
}

static int compare_members(const void *left, const void *right) {
    weir_text a = ((const named_value *)left)->name, b = ((const named_value *)right)->name;
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

weir_value convert_sorted(lua_State *lua, named_value *members, size_t count) {
    if (count > 1)
        qsort(members, count, sizeof *members, compare_members);
    weir_text few[FEW_MEMBERS];
    weir_text *names = count <= FEW_MEMBERS ? few : vm_scratch(lua, count * sizeof *names);
    weir_record *record = vm_scratch(lua, sizeof *record + count * sizeof(weir_value));
    for (size_t i = 0; i < count; i++) {
        names[i] = members[i].name;
        record->values[i] = members[i].value;
    }
    record->shape = vm_shape(lua, count ? names : &(weir_text){0}, count);
    return weir_nested(record);
}

bool convert_is_spelling(weir_host *host, weir_value digits, weir_value value) {
    if (digits.type != WEIR_DIGITS || (value.type != WEIR_INT && value.type != WEIR_FLOAT))
        return false;
    weir_value number = weir_number(host, digits);
    return number.type == value.type && number.integer == value.integer;
}

/* `value` as it was spelt when it was copied into the table, if it still is that number. */
static weir_value respell(lua_State *lua, int table, int key, weir_value value) {
    int top = lua_gettop(lua);
    vm_push(lua, ANCHOR_SPELLINGS);
    lua_pushvalue(lua, table);
    if (lua_rawget(lua, -2) == LUA_TTABLE) {
        lua_pushvalue(lua, key);
        if (lua_rawget(lua, -2) == LUA_TSTRING) {
            weir_value digits = weir_string(vm_scratch_text(lua, vm_text(lua, -1)));
            digits.type = WEIR_DIGITS;
            value = convert_is_spelling(vm_host(lua), digits, value) ? digits : value;
        }
    }
    lua_settop(lua, top);
    return value;
}

static void note_spelling(lua_State *lua, int table, weir_text name, weir_value digits) {
    vm_of(lua)->has_spellings = true;
    vm_push(lua, ANCHOR_SPELLINGS);
    lua_pushvalue(lua, table);
    if (lua_rawget(lua, -2) == LUA_TNIL) {
        lua_pop(lua, 1);
        lua_newtable(lua);
        lua_pushvalue(lua, table);
        lua_pushvalue(lua, -2);
        lua_rawset(lua, -4);
    }
    vm_push_text(lua, name);
    vm_push_text(lua, weir_bytes(digits));
    lua_rawset(lua, -3);
    lua_pop(lua, 2);
}

void convert_set_exactly(lua_State *lua, int index, weir_text name, weir_value value) {
    vm_push_text(lua, name);
    convert_push_exactly(lua, value);
    /* An integer prints as it was spelt, but for -0. */
    if (value.type == WEIR_DIGITS && !(lua_isinteger(lua, -1) && value.text[0] != '-'))
        note_spelling(lua, index, name, value);
    lua_rawset(lua, index);
}

static weir_text name_of_key(lua_State *lua, int index) {
    int type = lua_type(lua, index);
    if (type != LUA_TSTRING && type != LUA_TNUMBER)
        luaL_error(lua, "a field's name must be text, not a %s value", lua_typename(lua, type));
    return weir_to_text(vm_host(lua), convert_scalar(lua, index, type, true));
}

static weir_value from_keyed_table(lua_State *lua, int index, int depth) {
    named_value few[FEW_MEMBERS], *members = few;
    size_t count = 0, room = FEW_MEMBERS;
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1)) {
        if (count == room)
            members =
                memcpy(vm_scratch(lua, (room *= 2) * sizeof *few), members, count * sizeof *few);
        weir_value value = convert_value(lua, -1, depth + 1);
        if (vm_of(lua)->has_spellings && (value.type == WEIR_FLOAT || value.type == WEIR_INT))
            value = respell(lua, index, lua_gettop(lua) - 1, value);
        members[count++] = (named_value){name_of_key(lua, -2), value};
    }
    return convert_sorted(lua, members, count);
}

/* An empty table is a record unless it is marked. */
static weir_value from_table(lua_State *lua, int index, int depth) {
    convert_enter(lua, depth);
    bool is_sequence = false;
    size_t count = 0;
    if (lua_rawlen(lua, index) > 0 || convert_is_marked_array(lua, index)) {
        count = convert_count_keys(lua, index, &is_sequence);
        is_sequence |= count == 0;
    }
    if (!is_sequence)
        return from_keyed_table(lua, index, depth);
    weir_value *items = vm_scratch(lua, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(lua, index, (lua_Integer)i + 1);
        items[i] = convert_value(lua, -1, depth + 1);
        lua_pop(lua, 1);
    }
    return weir_array(items, count);
}

weir_value convert_value(lua_State *lua, int index, int depth) {
    int type = lua_type(lua, index);
    if (type == LUA_TTABLE)
        return from_table(lua, lua_absindex(lua, index), depth);
    proxy *self = type == LUA_TUSERDATA ? proxy_test(lua, index) : NULL;
    if (self)
        return from_proxy(lua, lua_absindex(lua, index), self, depth);
    weir_value value = convert_scalar(lua, index, type, true);
    if (value.type == WEIR_TEXT)
        value.text = vm_scratch_text(lua, weir_bytes(value)).data;
    return value;
}

const weir_record *convert_record(lua_State *lua, int index, const char *role) {
    int type = lua_type(lua, index);
    weir_value value =
        type == LUA_TTABLE || type == LUA_TUSERDATA ? convert_value(lua, index, 0) : weir_null();
    if (value.type == WEIR_ARRAY)
        luaL_error(lua, "%s a record, not an array", role);
    else if (value.type != WEIR_RECORD)
        luaL_error(lua, "%s a record, not a %s value", role,
                   lua_typename(lua, type < 0 ? 0 : type));
    return value.record;
}

/* Inside an array, text is quoted like everything else. */
void convert_push_json(lua_State *lua, int index) {
    weir_value value = convert_value(lua, index, 0);
    weir_text json = weir_to_text(vm_host(lua), weir_array(&value, 1));
    vm_charge(lua, json.size);
    lua_pushlstring(lua, json.data + 1, json.size - 2);
}

/* Between weir's values and Lua's. */
#ifndef WEIR_LUA_CONVERT_H
#define WEIR_LUA_CONVERT_H

#include "proxy.h"

/* For a value up to WEIR_TEXT. Null is nil. */
static inline void convert_push_scalar(lua_State *lua, weir_value value) {
    if (value.type == WEIR_DIGITS)
        value = weir_number(vm_host(lua), value);
    if (value.type == WEIR_INT)
        lua_pushinteger(lua, value.integer);
    else if (value.type == WEIR_TEXT)
        lua_pushlstring(lua, value.text, value.size);
    else if (value.type == WEIR_FLOAT)
        lua_pushnumber(lua, value.real);
    else if (value.type == WEIR_BOOL)
        lua_pushboolean(lua, (int)value.integer);
    else
        lua_pushnil(lua);
}

/* A record or array must last until the current call ends. */
static inline void convert_push(lua_State *lua, weir_value value) {
    if (value.type <= WEIR_TEXT)
        convert_push_scalar(lua, value);
    else
        proxy_push(lua, value);
}

/* The same, but null is weir.null. */
static inline void convert_push_exactly(lua_State *lua, weir_value value) {
    if (weir_is_null(value))
        lua_pushlightuserdata(lua, NULL);
    else
        convert_push(lua, value);
}

/* The value at `index`, which has this Lua type and is no table or proxy. Text points into Lua's
 * string, and with `strict` must be UTF-8. */
weir_value convert_scalar(lua_State *lua, int index, int type, bool strict);

/* The value at `index`, in scratch memory, to go inside `depth` arrays and records. */
weir_value convert_value(lua_State *lua, int index, int depth);

/* The same for a record; `role` says in an error what it should have been, as in "emit takes". */
const weir_record *convert_record(lua_State *lua, int index, const char *role);

void convert_push_json(lua_State *lua, int index);

/* Raises an error if a container cannot go inside `depth` others. Also guards the stack and the
 * time, for a walk that is about to enter it. */
void convert_enter(lua_State *lua, int depth);

/* Whether weir.array marked the table at `index`. */
bool convert_is_marked_array(lua_State *lua, int index);

/* How many keys the table at the absolute `index` has, and whether they run from 1 to that. */
size_t convert_count_keys(lua_State *lua, int index, bool *is_sequence);

typedef struct named_value {
    weir_text name;
    weir_value value;
} named_value;

/* A record of these, sorted by name. */
weir_value convert_sorted(lua_State *lua, named_value *members, size_t count);

/* Whether `digits` are the input's own spelling of the number `value`. */
bool convert_is_spelling(weir_host *host, weir_value digits, weir_value value);

/* Sets a field of the plain table at the absolute `index`, so that a null or a number's digits
 * come out again as they are. */
void convert_set_exactly(lua_State *lua, int index, weir_text name, weir_value value);

#endif

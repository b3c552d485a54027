/* Lua's data as a weir value, and back again with nothing lost but metatables and sharing.
 *
 * A sequence is an array, and a table whose keys are all names in the script is a record. The rest
 * are records of one field: {"$pairs": [key, value, ...]}, {"$array": the table} for one marked by
 * weir.array, and {"$record": the value} for a proxy. Keys that come from data so never become
 * shapes. */
#ifndef WEIR_LUA_SAVED_H
#define WEIR_LUA_SAVED_H

#include "vm.h"

/* The result points into scratch memory and into Lua's strings. */
weir_value saved_from(lua_State *lua, int index);

void saved_push(lua_State *lua, weir_value saved);

#endif

/* Brings string.find, match, gmatch and gsub under the timeout. */
#ifndef WEIR_LUA_PATTERN_H
#define WEIR_LUA_PATTERN_H

#include "vm.h"

void pattern_open(lua_State *lua);

#endif

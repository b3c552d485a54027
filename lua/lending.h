/* A record that a function might keep has to be copied when the call ends. Most functions plainly
 * cannot keep theirs, and are lent one proxy for all records instead. */
#ifndef WEIR_LUA_LENDING_H
#define WEIR_LUA_LENDING_H

#include "lexer.h"
#include "vm.h"

/* Whether the function on top of the stack does nothing with its `parameter`, counted from 1, but
 * index it and return it. `tokens` are those of the chunk named `chunk`. */
bool lending_is_safe(lua_State *lua, int parameter, const char *chunk, const token *tokens);

#endif

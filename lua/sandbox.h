/* The standard libraries, less what reaches outside the interpreter or escapes its limits. */
#ifndef WEIR_LUA_SANDBOX_H
#define WEIR_LUA_SANDBOX_H

#include "vm.h"

void sandbox_open(lua_State *lua);

/* From now on, writing a global is an error. */
void sandbox_seal(lua_State *lua);

/* What to add to an error that comes of using something that needs `trusted`; else "". */
const char *sandbox_advice(const char *message);

/* Replaces a function of the global table `library`. The wrapper reaches the function that it
 * replaces by sandbox_call_wrapped(), with the arguments as it leaves them. */
void sandbox_wrap(lua_State *lua, const char *library, const char *name, lua_CFunction wrapper);

/* The wrapped function runs in the wrapper's frame, so that its errors name the script's line. */
static inline int sandbox_call_wrapped(lua_State *lua) {
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

#endif

/* Values copied into Lua's memory, where the collector frees them and `memory` counts them.
 *
 * Only the host can copy a shape, so one that does not last is frozen as its names alone, and must
 * not be shown to the host until it is thawed. */
#ifndef WEIR_LUA_FROZEN_H
#define WEIR_LUA_FROZEN_H

#include "vm.h"

/* Pushes a userdata that holds a deep copy of the values and of their shape, which may be NULL.
 * Returns the copied values, and updates `shape`. */
weir_value *frozen_push(lua_State *lua, const weir_shape **shape, const weir_value *values,
                        size_t count);

/* Deep copies in scratch memory. */
weir_value frozen_thaw(lua_State *lua, weir_value value);
const weir_shape *frozen_thaw_shape(lua_State *lua, const weir_shape *shape);

#endif

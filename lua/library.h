/* The global table `weir`. */
#ifndef WEIR_LUA_LIBRARY_H
#define WEIR_LUA_LIBRARY_H

#include "vm.h"

void library_open(lua_State *lua);

/* A duration, as text or as a number of milliseconds. */
int64_t library_check_duration(lua_State *lua, int index);

/* A time: a number of milliseconds, or text as a source reads it. */
int64_t library_check_time(lua_State *lua, int index);

/* Raises an error, with the nearest name, if `name` is not known; else returns its place. */
size_t library_check_name(lua_State *lua, const char *name, const char *owner,
                          const char *const *known, size_t count);

/* The same for each key of the table at the absolute `index`. */
void library_check_keys(lua_State *lua, int index, const char *owner, const char *const *known,
                        size_t count);

/* In fields.c. */
int library_copy_fields(lua_State *lua);
int library_map_fields(lua_State *lua);

/* In tables.c: pushes what ctx.tables is, and weir.geo.nearest once its position is checked. */
void library_push_tables(lua_State *lua);
int library_push_nearest(lua_State *lua, int table, double lat, double lon, double meters);

#endif

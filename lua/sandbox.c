#include "sandbox.h"

#include <lualib.h>
#include <stdio.h>

#include "pattern.h"
#include "stage.h"

/* What only a trusted script has, as Lua's messages name it. */
static const struct {
    const char *library, *name;
} privileges[] = {
    {"_G", "io"},     {"_G", "package"}, {"_G", "dofile"}, {"_G", "loadfile"}, {"os", "execute"},
    {"os", "getenv"}, {"os", "remove"},  {"os", "rename"}, {"os", "tmpname"},
};

const char *sandbox_advice(const char *message) {
    for (size_t i = 0; i < COUNT_OF(privileges); i++) {
        char mention[64];
        bool global = strcmp(privileges[i].library, "_G") == 0;
        (void)snprintf(mention, sizeof mention, "%s a nil value (%s '%s')", global ? "" : "call",
                       global ? "global" : "field", privileges[i].name);
        if (strstr(message, mention))
            return "; files and processes need `trusted = true` on the stage";
    }
    return "";
}

static void remove_function(lua_State *lua, const char *library, const char *name) {
    lua_getglobal(lua, library);
    lua_pushnil(lua);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
}

void sandbox_wrap(lua_State *lua, const char *library, const char *name, lua_CFunction wrapper) {
    lua_getglobal(lua, library);
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, wrapper, 1);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
}

/* Lua does not verify compiled chunks. */
static int load_text(lua_State *lua) {
    if (lua_gettop(lua) < 3)
        lua_settop(lua, 3);
    lua_pushliteral(lua, "t");
    lua_replace(lua, 3);
    return sandbox_call_wrapped(lua);
}

/* Finalizers run with hooks off, where no timeout reaches them. */
static int set_metatable(lua_State *lua) {
    if (lua_istable(lua, 2)) {
        lua_pushliteral(lua, "__gc");
        if (lua_rawget(lua, 2) != LUA_TNIL)
            return luaL_error(lua, "__gc is not available; use <close> or the script's close()");
        lua_pop(lua, 1);
    }
    return sandbox_call_wrapped(lua);
}

/* So does the handler of an error that a hook raised. */
static int handle_unless_interrupted(lua_State *lua) {
    if (vm_of(lua)->interrupted)
        return 1;
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, 1);
    return 1;
}

static void enclose_function(lua_State *lua, int index, lua_CFunction wrapper) {
    luaL_checktype(lua, index, LUA_TFUNCTION);
    lua_pushvalue(lua, index);
    lua_pushcclosure(lua, wrapper, 1);
    lua_replace(lua, index);
}

static int call_with_handler(lua_State *lua) {
    enclose_function(lua, 2, handle_unless_interrupted);
    return sandbox_call_wrapped(lua);
}

static int finish_coroutine(lua_State *lua, int status, lua_KContext unused) {
    return status == LUA_OK || status == LUA_YIELD ? lua_gettop(lua) : lua_error(lua);
}

/* And so would the __close methods of a coroutine that a hook ended, but for this pcall. */
static int run_coroutine(lua_State *lua) {
    vm_watch_coroutine(lua);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    int status = lua_pcallk(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0, 0, finish_coroutine);
    return finish_coroutine(lua, status, 0);
}

static int make_coroutine(lua_State *lua) {
    vm_check_time(lua);
    enclose_function(lua, 1, run_coroutine);
    return sandbox_call_wrapped(lua);
}

/* The coroutine that weir runs a call on is weir's own: to the script it is the main thread. */
static int yield_own_coroutine(lua_State *lua) {
    if (lua == vm_of(lua)->watch.lua)
        return luaL_error(lua, "attempt to yield from outside a coroutine");
    return sandbox_call_wrapped(lua);
}

static int find_own_coroutine(lua_State *lua) {
    if (lua != vm_of(lua)->watch.lua)
        return sandbox_call_wrapped(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_pushboolean(lua, true);
    return 2;
}

static int collect_garbage(lua_State *lua) {
    static const char *const allowed[] = {"collect", "count", "step", NULL};
    luaL_checkoption(lua, 1, "collect", allowed);
    return sandbox_call_wrapped(lua);
}

/* The memory limit ends any other long repetition. */
static int repeat_string(lua_State *lua) {
    bool separated = !lua_isnoneornil(lua, 3) && vm_text(lua, 3).size > 0;
    if (vm_text(lua, 1).size == 0 && !separated && luaL_checkinteger(lua, 2) > 1) {
        lua_pushinteger(lua, 1);
        lua_replace(lua, 2);
    }
    return sandbox_call_wrapped(lua);
}

/* Moving nils takes no memory, and no hook runs meanwhile. */
static void check_span(lua_State *lua, lua_Integer first, lua_Integer last) {
    lua_Unsigned most = (lua_Unsigned)vm_of(lua)->settings.memory / sizeof(weir_value);
    if (last > first && (lua_Unsigned)last - (lua_Unsigned)first > most)
        luaL_error(lua, "more items to move than `memory` can hold");
}

static int move_items(lua_State *lua) {
    check_span(lua, luaL_checkinteger(lua, 2), luaL_checkinteger(lua, 3));
    return sandbox_call_wrapped(lua);
}

static int insert_item(lua_State *lua) {
    if (lua_gettop(lua) > 2 && lua_istable(lua, 1))
        check_span(lua, luaL_checkinteger(lua, 2), luaL_len(lua, 1));
    return sandbox_call_wrapped(lua);
}

static int remove_item(lua_State *lua) {
    if (!lua_isnoneornil(lua, 2) && lua_istable(lua, 1))
        check_span(lua, luaL_checkinteger(lua, 2), luaL_len(lua, 1));
    return sandbox_call_wrapped(lua);
}

/* Pushes the module's file name, its path, and its chunk or an error. Gives the load's status. */
static int load_beside_script(lua_State *lua, const char *name) {
    const char *file = lua_pushfstring(lua, "%s.lua", luaL_gsub(lua, name, ".", "/"));
    return script_load_module(lua,
                              lua_pushfstring(lua, "%s/%s", vm_of(lua)->settings.folder, file));
}

/* One of package.searchers. */
static int search_beside_script(lua_State *lua) {
    int status = load_beside_script(lua, luaL_checkstring(lua, 1));
    if (status == LUA_ERRFILE)
        return 0;
    if (status != LUA_OK)
        return lua_error(lua);
    lua_insert(lua, -2);
    return 2;
}

/* A name has no slash, and its dots become slashes, so it cannot lead out of the folder. */
static int require_beside_script(lua_State *lua) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    weir_text name = vm_text(lua, 1);
    lua_settop(lua, 1);
    if (lua_getfield(lua, lua_upvalueindex(1), name.data) != LUA_TNIL)
        return 1;
    if (strspn(name.data, allowed) != name.size)
        return luaL_error(lua, "require takes the name of a module beside the script, not a path");
    int status = load_beside_script(lua, name.data);
    if (status == LUA_ERRFILE)
        return luaL_error(lua, "there is no %s beside the script; others need `trusted = true`",
                          lua_tostring(lua, -3));
    if (status != LUA_OK)
        return lua_error(lua);
    lua_pushvalue(lua, 1);
    lua_call(lua, 1, 1);
    if (lua_isnil(lua, -1))
        lua_pushboolean(lua, true);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, lua_upvalueindex(1), name.data);
    return 1;
}

static void open_trusted(lua_State *lua, const char *folder) {
    luaL_requiref(lua, LUA_IOLIBNAME, luaopen_io, true);
    luaL_requiref(lua, LUA_LOADLIBNAME, luaopen_package, true);
    lua_getfield(lua, -1, "path");
    lua_pushfstring(lua, "%s/?.lua;%s", folder, lua_tostring(lua, -1));
    lua_setfield(lua, -3, "path");
    /* It comes after package.preload's. */
    lua_getfield(lua, -2, "searchers");
    for (lua_Integer i = luaL_len(lua, -1); i > 1; i--) {
        lua_rawgeti(lua, -1, i);
        lua_rawseti(lua, -2, i + 1);
    }
    lua_pushcfunction(lua, search_beside_script);
    lua_rawseti(lua, -2, 2);
    lua_pop(lua, 4);
}

static void open_untrusted(lua_State *lua, const char *folder) {
    for (size_t i = 0; i < COUNT_OF(privileges); i++)
        remove_function(lua, privileges[i].library, privileges[i].name);
    if (folder) {
        luaL_getsubtable(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
        lua_pushcclosure(lua, require_beside_script, 1);
        lua_setglobal(lua, "require");
    }
}

void sandbox_open(lua_State *lua) {
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base},       {LUA_COLIBNAME, luaopen_coroutine},
        {LUA_TABLIBNAME, luaopen_table}, {LUA_STRLIBNAME, luaopen_string},
        {LUA_MATHLIBNAME, luaopen_math}, {LUA_UTF8LIBNAME, luaopen_utf8},
        {LUA_OSLIBNAME, luaopen_os},
    };
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
        lua_pop(lua, 1);
    }
    remove_function(lua, "os", "exit");
    remove_function(lua, "os", "setlocale");
    const vm_settings *settings = &vm_of(lua)->settings;
    if (settings->trusted)
        open_trusted(lua, settings->folder);
    else
        open_untrusted(lua, settings->folder);

    sandbox_wrap(lua, "_G", "load", load_text);
    sandbox_wrap(lua, "_G", "setmetatable", set_metatable);
    sandbox_wrap(lua, "_G", "xpcall", call_with_handler);
    sandbox_wrap(lua, "_G", "collectgarbage", collect_garbage);
    sandbox_wrap(lua, "coroutine", "create", make_coroutine);
    sandbox_wrap(lua, "coroutine", "wrap", make_coroutine);
    sandbox_wrap(lua, "coroutine", "yield", yield_own_coroutine);
    sandbox_wrap(lua, "coroutine", "running", find_own_coroutine);
    sandbox_wrap(lua, "string", "rep", repeat_string);
    sandbox_wrap(lua, "table", "move", move_items);
    sandbox_wrap(lua, "table", "insert", insert_item);
    sandbox_wrap(lua, "table", "remove", remove_item);
    pattern_open(lua);
}

static int refuse_global(lua_State *lua) {
    return luaL_error(lua,
                      "cannot write the global '%s' after loading: keep it in ctx.state, or make "
                      "it a local",
                      luaL_tolstring(lua, 2, NULL));
}

/* __newindex sees only absent keys, so the globals move to a table behind the emptied one. */
void sandbox_seal(lua_State *lua) {
    lua_pushglobaltable(lua);
    int globals = lua_gettop(lua);
    lua_createtable(lua, 0, 3);
    lua_newtable(lua);
    int behind = lua_gettop(lua);
    for (lua_pushnil(lua); lua_next(lua, globals);) {
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
        lua_rawset(lua, behind);
        lua_pushvalue(lua, -1);
        lua_pushnil(lua);
        lua_rawset(lua, globals);
    }
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, refuse_global);
    lua_setfield(lua, -2, "__newindex");
    vm_hide_metatable(lua);
    lua_setmetatable(lua, globals);
    lua_pop(lua, 1);
}

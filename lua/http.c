/* weir.http: requests from a script's tables, and tables from replies. */
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "convert.h"
#include "library.h"
#include "wait.h"

/* Every function brings its arguments into this order. */
enum {
    URL = 1,
    SETTINGS,
    METHOD,
    BODY,
};

static void add_escaped(luaL_Buffer *out, weir_text text) {
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        char code[sizeof "%FF"] = {(char)byte};
        if (!isalnum(byte) && (!byte || !strchr("-._~", byte)))
            (void)snprintf(code, sizeof code, "%%%02X", byte);
        luaL_addstring(out, code);
    }
}

static int escape(lua_State *lua) {
    weir_text text = vm_text(lua, 1);
    luaL_Buffer out;
    luaL_buffinit(lua, &out);
    add_escaped(&out, text);
    luaL_pushresult(&out);
    return 1;
}

/* A setting that is a table of names and values, or NULL. */
static const weir_record *group_setting(lua_State *lua, const char *name, const char *role) {
    const weir_record *group =
        lua_getfield(lua, SETTINGS, name) == LUA_TNIL ? NULL : convert_record(lua, -1, role);
    lua_pop(lua, 1);
    return group;
}

/* A fragment is never sent, and would hide the query. */
static void add_query(lua_State *lua, const weir_record *query) {
    const char *url = vm_string(lua, URL);
    size_t size = strcspn(url, "#");
    char separator = memchr(url, '?', size) ? '&' : '?';
    luaL_Buffer out;
    luaL_buffinit(lua, &out);
    luaL_addlstring(&out, url, size);
    for (size_t i = 0; i < query->shape->count; i++) {
        if (weir_is_null(query->values[i]))
            continue;
        luaL_addchar(&out, separator);
        add_escaped(&out, query->shape->names[i]);
        luaL_addchar(&out, '=');
        add_escaped(&out, weir_to_text(vm_host(lua), query->values[i]));
        separator = '&';
    }
    luaL_pushresult(&out);
    lua_replace(lua, URL);
}

static void set_headers(lua_State *lua, weir_request *request, bool is_json) {
    const weir_record *given = group_setting(lua, "headers", "`headers` must be");
    size_t count = given ? given->shape->count : 0;
    weir_header *headers = vm_scratch(lua, (count + 1) * sizeof *headers);
    weir_text type = weir_str("content-type");
    for (size_t i = 0; i < count; i++) {
        weir_text name = given->shape->names[i];
        if (weir_is_null(given->values[i]))
            continue;
        headers[request->header_count++] =
            (weir_header){name, weir_to_text(vm_host(lua), given->values[i])};
        is_json &= name.size != type.size || strncasecmp(name.data, type.data, type.size) != 0;
    }
    if (is_json)
        headers[request->header_count++] = (weir_header){type, weir_str("application/json")};
    request->headers = headers;
}

static void check_settings(lua_State *lua) {
    static const char *const known[] = {"url", "method", "query", "headers", "body", "timeout"};
    if (lua_isnil(lua, SETTINGS)) {
        lua_newtable(lua);
        lua_replace(lua, SETTINGS);
    }
    if (!lua_istable(lua, SETTINGS))
        luaL_error(lua, "a request's settings must be a table, such as { headers = {...} }");
    library_check_keys(lua, SETTINGS, "a request", known, COUNT_OF(known));
}

static int send_request(lua_State *lua) {
    check_settings(lua);
    weir_request request = {.size = sizeof request, .method = vm_string(lua, METHOD)};
    if (lua_isnil(lua, BODY)) {
        lua_getfield(lua, SETTINGS, "body");
        lua_replace(lua, BODY);
    }
    bool is_json = lua_istable(lua, BODY) || proxy_test(lua, BODY);
    if (is_json) {
        convert_push_json(lua, BODY);
        lua_replace(lua, BODY);
    }
    if (!lua_isnil(lua, BODY))
        request.body = vm_text(lua, BODY);
    const weir_record *query = group_setting(lua, "query", "`query` must be");
    if (query)
        add_query(lua, query);
    request.url = vm_string(lua, URL);
    set_headers(lua, &request, is_json);
    if (lua_getfield(lua, SETTINGS, "timeout") != LUA_TNIL)
        request.timeout = library_check_duration(lua, -1);
    return wait_for_reply(lua, &request);
}

/* get(url, settings) */
static int get(lua_State *lua) {
    lua_settop(lua, SETTINGS);
    lua_pushliteral(lua, "GET");
    lua_pushnil(lua);
    return send_request(lua);
}

/* post(url, body, settings) */
static int post(lua_State *lua) {
    lua_settop(lua, 3);
    lua_pushliteral(lua, "POST");
    lua_rotate(lua, 2, -1);
    return send_request(lua);
}

/* request(settings) */
static int request(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 1);
    if (lua_getfield(lua, 1, "url") != LUA_TSTRING)
        return luaL_error(lua, "a request needs a `url`");
    lua_insert(lua, URL);
    if (lua_getfield(lua, SETTINGS, "method") == LUA_TNIL) {
        lua_pushliteral(lua, "GET");
        lua_replace(lua, METHOD);
    }
    lua_pushnil(lua);
    return send_request(lua);
}

static int find_header_in_any_case(lua_State *lua) {
    weir_text name = vm_text(lua, 2);
    luaL_Buffer lower;
    luaL_buffinit(lua, &lower);
    for (size_t i = 0; i < name.size; i++)
        luaL_addchar(&lower, (char)tolower((unsigned char)name.data[i]));
    luaL_pushresult(&lower);
    lua_rawget(lua, 1);
    return 1;
}

/* A repeated header's values are joined with commas. */
static void push_headers(lua_State *lua, const weir_reply *reply) {
    lua_createtable(lua, 0, (int)reply->header_count);
    for (size_t i = 0; i < reply->header_count; i++) {
        vm_push_text(lua, reply->headers[i].name);
        lua_pushvalue(lua, -1);
        bool repeated = lua_rawget(lua, -3) != LUA_TNIL;
        if (repeated)
            lua_pushliteral(lua, ", ");
        else
            lua_pop(lua, 1);
        vm_push_text(lua, reply->headers[i].value);
        lua_concat(lua, repeated ? 3 : 1);
        lua_rawset(lua, -3);
    }
    if (luaL_newmetatable(lua, "headers")) {
        lua_pushcfunction(lua, find_header_in_any_case);
        lua_setfield(lua, -2, "__index");
        vm_hide_metatable(lua);
    }
    lua_setmetatable(lua, -2);
}

void wait_push_reply(lua_State *lua, const weir_reply *reply) {
    lua_createtable(lua, 0, 3);
    lua_pushinteger(lua, reply->status);
    lua_setfield(lua, -2, "status");
    push_headers(lua, reply);
    lua_setfield(lua, -2, "headers");
    vm_push_text(lua, reply->body);
    lua_setfield(lua, -2, "body");
}

void wait_push_http(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"get", get}, {"post", post}, {"request", request}, {"escape", escape}, {NULL, NULL},
    };
    luaL_newlib(lua, functions);
}

#include "library.h"

#include <time.h>
#include <weir/geo.h>

#include "convert.h"
#include "wait.h"

#define LONGEST_DURATION 0x1p53

int64_t library_check_duration(lua_State *lua, int index) {
    int64_t duration = 0;
    if (lua_type(lua, index) == LUA_TSTRING) {
        if (!weir_duration_parse(vm_host(lua), vm_text(lua, index), &duration))
            vm_refuse(lua);
        return duration;
    }
    lua_Number number = lua_type(lua, index) == LUA_TNUMBER ? lua_tonumber(lua, index) : -1;
    if (!(number >= 0 && number <= LONGEST_DURATION))
        luaL_error(lua, "a duration is text such as \"10s\", or milliseconds from 0, not %s",
                   lua_isnone(lua, index) ? "nil" : luaL_tolstring(lua, index, NULL));
    return (int64_t)ceil(number);
}

int64_t library_check_time(lua_State *lua, int index) {
    int64_t time = 0;
    if (lua_type(lua, index) == LUA_TSTRING) {
        if (!weir_time_parse(vm_host(lua), weir_string(vm_text(lua, index)), NULL, NULL, &time))
            vm_refuse(lua);
        return time;
    }
    if (lua_isinteger(lua, index))
        return lua_tointeger(lua, index);
    lua_Number number = floor(luaL_checknumber(lua, index));
    luaL_argcheck(lua, number >= -0x1p63, index, "not a time");
    return number < 0x1p63 ? (int64_t)number : WEIR_TIME_END;
}

size_t library_check_name(lua_State *lua, const char *name, const char *owner,
                          const char *const *known, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, known[i]) == 0)
            return i;
    return (size_t)luaL_error(lua, "%s has no \"%s\"; did you mean \"%s\"?", owner, name,
                              weir_nearest(vm_host(lua), name, known, count));
}

void library_check_keys(lua_State *lua, int index, const char *owner, const char *const *known,
                        size_t count) {
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 2))
        library_check_name(lua, luaL_tolstring(lua, -2, NULL), owner, known, count);
}

static int encode_json(lua_State *lua) {
    luaL_checkany(lua, 1);
    convert_push_json(lua, 1);
    return 1;
}

static int decode_json(lua_State *lua) {
    weir_text text = vm_scratch_text(lua, vm_text(lua, 1));
    if (!text.size)
        return luaL_error(lua, "the text is empty, which is not JSON");
    vm_charge(lua, text.size); /* a guess at what its values take */
    weir_value value;
    size_t taken = weir_json_parse(vm_host(lua), text, &value);
    if (!taken)
        return vm_refuse(lua);
    if (taken < text.size)
        return luaL_error(lua, "more text follows the JSON value, at byte %I",
                          (lua_Integer)taken + 1);
    convert_push(lua, value);
    return 1;
}

static weir_point check_point(lua_State *lua, int index) {
    weir_point point = {luaL_checknumber(lua, index), luaL_checknumber(lua, index + 1)};
    if (!weir_point_valid(point))
        luaL_error(lua, "%f, %f is no position on the globe", point.lat, point.lon);
    return point;
}

static unsigned check_range(lua_State *lua, int index, int least, int most) {
    lua_Integer number = luaL_checkinteger(lua, index);
    if (number < least || number > most)
        luaL_argerror(lua, index, lua_pushfstring(lua, "must be from %d to %d", least, most));
    return (unsigned)number;
}

static int measure_distance(lua_State *lua) {
    weir_point from = check_point(lua, 1);
    lua_pushnumber(lua, weir_distance(from, check_point(lua, 3)));
    return 1;
}

static int find_geohash(lua_State *lua) {
    weir_point point = check_point(lua, 1);
    unsigned length = check_range(lua, 3, 1, WEIR_GEOHASH_MAX);
    char text[WEIR_GEOHASH_MAX];
    weir_geohash_text(weir_geohash_cell(point, length), length, text);
    lua_pushlstring(lua, text, length);
    return 1;
}

static int find_tile(lua_State *lua) {
    weir_point point = check_point(lua, 1);
    weir_cell tile = weir_tile(point, check_range(lua, 3, 0, WEIR_ZOOM_MAX));
    lua_pushinteger(lua, tile.x);
    lua_pushinteger(lua, tile.y);
    return 2;
}

static int find_nearest(lua_State *lua) {
    weir_point point = check_point(lua, 2);
    lua_Number meters = luaL_checknumber(lua, 4);
    luaL_argcheck(lua, meters >= 0, 4, "must be 0 or more");
    return library_push_nearest(lua, 1, point.lat, point.lon, meters);
}

static const char *optional_string(lua_State *lua, int index) {
    return lua_isnoneornil(lua, index) ? NULL : vm_string(lua, index);
}

static int parse_time(lua_State *lua) {
    luaL_argexpected(lua, lua_isstring(lua, 1), 1, "text or number");
    int64_t time;
    if (!weir_time_parse(vm_host(lua), convert_value(lua, 1, 0), optional_string(lua, 2),
                         optional_string(lua, 3), &time))
        return vm_refuse(lua);
    lua_pushinteger(lua, time);
    return 1;
}

static int format_time(lua_State *lua) {
    luaL_argcheck(lua, lua_isnone(lua, 2), 2,
                  "for other layouts use os.date(layout, time // 1000)");
    convert_push(lua, weir_time_text(vm_host(lua), library_check_time(lua, 1)));
    return 1;
}

static int parse_duration(lua_State *lua) {
    lua_pushinteger(lua, library_check_duration(lua, 1));
    return 1;
}

/* While a script is first examined, its host has no stage and so no clock. */
static int read_clock(lua_State *lua) {
    bool examined = vm_of(lua)->settings.quiet;
    lua_pushinteger(lua, examined ? time(NULL) * 1000 : weir_now(vm_host(lua), WEIR_WALL_CLOCK));
    return 1;
}

static int log_arguments(lua_State *lua, weir_level level, int first) {
    int last = lua_gettop(lua);
    luaL_Buffer line;
    luaL_buffinit(lua, &line);
    for (int i = first; i <= last; i++) {
        luaL_addstring(&line, i > first ? " " : "");
        luaL_tolstring(lua, i, NULL);
        luaL_addvalue(&line);
    }
    luaL_pushresult(&line);
    if (!vm_of(lua)->settings.quiet)
        weir_log(vm_host(lua), level, "%s", lua_tostring(lua, -1));
    return 0;
}

static int log_info(lua_State *lua) {
    return log_arguments(lua, WEIR_INFO, 1);
}

static int log_warning(lua_State *lua) {
    return log_arguments(lua, WEIR_WARNING, 1);
}

static int call_log_table(lua_State *lua) {
    return log_arguments(lua, WEIR_INFO, 2);
}

static int fail_stage(lua_State *lua) {
    const char *message = luaL_optstring(lua, 1, "the script called weir.fail");
    luaL_where(lua, 1);
    lua_pushstring(lua, message);
    lua_concat(lua, 2);
    vm_of(lua)->fault = FAULT_STAGE;
    return vm_interrupt(lua);
}

static int mark_array(lua_State *lua) {
    if (lua_isnoneornil(lua, 1)) {
        lua_settop(lua, 0);
        lua_newtable(lua);
    }
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 1);
    luaL_argcheck(lua, convert_is_marked_array(lua, 1) || !lua_getmetatable(lua, 1), 1,
                  "it has a metatable");
    vm_push(lua, ANCHOR_ARRAY_METATABLE);
    lua_setmetatable(lua, 1);
    return 1;
}

static int make_record(lua_State *lua) {
    proxy_push(lua, lua_isnoneornil(lua, 1)
                        ? convert_sorted(lua, NULL, 0)
                        : weir_nested(convert_record(lua, 1, "weir.record takes")));
    return 1;
}

static int list_fields(lua_State *lua) {
    const weir_shape *shape = convert_record(lua, 1, "weir.fields takes")->shape;
    lua_createtable(lua, (int)shape->count, 0);
    for (uint32_t i = 0; i < shape->count; i++) {
        vm_push_text(lua, shape->names[i]);
        lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
    vm_push(lua, ANCHOR_ARRAY_METATABLE);
    lua_setmetatable(lua, -2);
    return 1;
}

static void add_module(lua_State *lua, const char *name, const luaL_Reg *functions) {
    lua_newtable(lua);
    luaL_setfuncs(lua, functions, 0);
    lua_setfield(lua, -2, name);
}

static void add_log(lua_State *lua) {
    add_module(lua, "log", (luaL_Reg[]){{"info", log_info}, {"warn", log_warning}, {0}});
    lua_getfield(lua, -1, "log");
    vm_set_methods(lua, (luaL_Reg[]){{"__call", call_log_table}, {0}});
    lua_pop(lua, 1);
    lua_register(lua, "print", log_info); /* standard output is for data */
}

void library_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"copy_fields", library_copy_fields},
        {"map_fields", library_map_fields},
        {"record", make_record},
        {"array", mark_array},
        {"fields", list_fields},
        {"sleep", wait_sleep},
        {"fail", fail_stage},
        {NULL, NULL},
    };
    static const luaL_Reg json[] = {{"encode", encode_json}, {"decode", decode_json}, {NULL, NULL}};
    static const luaL_Reg geo[] = {
        {"distance", measure_distance},
        {"geohash", find_geohash},
        {"tile", find_tile},
        {"nearest", find_nearest},
        {NULL, NULL},
    };
    static const luaL_Reg times[] = {
        {"parse", parse_time},
        {"format", format_time},
        {"duration", parse_duration},
        {"now", read_clock},
        {NULL, NULL},
    };
    luaL_newlib(lua, functions);
    add_module(lua, "json", json);
    add_module(lua, "geo", geo);
    add_module(lua, "time", times);
    add_log(lua);
    wait_push_http(lua);
    lua_setfield(lua, -2, "http");
    convert_push_exactly(lua, weir_null());
    lua_setfield(lua, -2, "null");
    lua_setglobal(lua, "weir");
}

/* ctx.tables: the pipeline's side inputs. A row is a record like any other, so writing to it
 * changes only the script's copy. */
#include "convert.h"
#include "library.h"

#define TABLE_TYPE "side input"

static const weir_table *check_table(lua_State *lua, int index) {
    return *(const weir_table **)luaL_checkudata(lua, index, TABLE_TYPE);
}

static void push_row(lua_State *lua, const weir_record *row) {
    convert_push(lua, row ? weir_nested(row) : weir_null());
}

static int find_row(lua_State *lua) {
    const weir_table *table = check_table(lua, 1);
    int type = lua_type(lua, 2);
    bool is_list = type == LUA_TTABLE || type == LUA_TUSERDATA;
    weir_value key = is_list ? convert_value(lua, 2, 0) : convert_scalar(lua, 2, type, false);
    if ((key.type == WEIR_ARRAY ? key.size : 1) != table->key_count)
        return luaL_error(lua, "the key of table \"%s\" is a list of %d values, beginning with %s",
                          table->name, (int)table->key_count, table->key[0]);
    const weir_record *row;
    weir_table_get(vm_host(lua), table, key.type == WEIR_ARRAY ? key.items : &key, 1, &row);
    push_row(lua, row);
    return 1;
}

static int refuse_write(lua_State *lua) {
    return luaL_error(lua, "table \"%s\" cannot be written; use ctx.state",
                      check_table(lua, 1)->name);
}

static int count_rows(lua_State *lua) {
    size_t count;
    weir_table_rows(vm_host(lua), check_table(lua, 1), &count);
    lua_pushinteger(lua, (lua_Integer)count);
    return 1;
}

/* As weir_get(), whose handles can only be made while a stage is configured. */
static weir_value follow_path(weir_host *host, const weir_record *record, const char *path) {
    int32_t slot = weir_shape_find(host, record->shape, weir_str(path));
    if (slot >= 0)
        return record->values[slot];
    for (size_t size = strlen(path); size-- > 0;) {
        slot =
            path[size] == '.' ? weir_shape_find(host, record->shape, (weir_text){path, size}) : -1;
        if (slot >= 0 && record->values[slot].type == WEIR_RECORD)
            return follow_path(host, record->values[slot].record, path + size + 1);
    }
    return weir_null();
}

static void push_key(lua_State *lua, const weir_table *table, const weir_record *row) {
    if (table->key_count > 1)
        lua_createtable(lua, (int)table->key_count, 0);
    for (size_t i = 0; i < table->key_count; i++) {
        convert_push_exactly(lua, follow_path(vm_host(lua), row, table->key[i]));
        if (table->key_count > 1)
            lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
}

/* Its upvalue counts the rows so far. They are fetched anew, since the loop may have waited. */
static int next_row(lua_State *lua) {
    const weir_table *table = check_table(lua, 1);
    size_t count, position = (size_t)lua_tointeger(lua, lua_upvalueindex(1));
    const weir_record *const *rows = weir_table_rows(vm_host(lua), table, &count);
    if (position >= count)
        return 0;
    lua_pushinteger(lua, (lua_Integer)position + 1);
    lua_replace(lua, lua_upvalueindex(1));
    push_key(lua, table, rows[position]);
    push_row(lua, rows[position]);
    return 2;
}

static int begin_rows(lua_State *lua) {
    lua_pushinteger(lua, 0);
    lua_pushcclosure(lua, next_row, 1);
    lua_pushvalue(lua, 1);
    return 2;
}

int library_push_nearest(lua_State *lua, int table, double lat, double lon, double meters) {
    const weir_record *row =
        weir_table_nearest(vm_host(lua), check_table(lua, table), lat, lon, &meters);
    push_row(lua, row);
    if (row)
        lua_pushnumber(lua, meters);
    return row ? 2 : 1;
}

/* ctx.tables keeps each table that it has been asked for. */
static int find_table(lua_State *lua) {
    static const luaL_Reg methods[] = {
        {"__index", find_row}, {"__newindex", refuse_write},
        {"__len", count_rows}, {"__pairs", begin_rows},
        {NULL, NULL},
    };
    const weir_table *table = weir_table_named(vm_host(lua), vm_string(lua, 2));
    if (!table)
        return vm_refuse(lua);
    *(const weir_table **)lua_newuserdatauv(lua, sizeof(const weir_table *), 0) = table;
    if (luaL_newmetatable(lua, TABLE_TYPE)) {
        luaL_setfuncs(lua, methods, 0);
        vm_hide_metatable(lua);
    }
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, 2);
    lua_pushvalue(lua, -2);
    lua_rawset(lua, 1);
    return 1;
}

void library_push_tables(lua_State *lua) {
    lua_newtable(lua);
    vm_set_methods(lua, (luaL_Reg[]){{"__index", find_table}, {0}});
}

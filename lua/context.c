/* `ctx`: a table whose key, time and state are those of the current call. */
#include "library.h"
#include "stage.h"

/* The tag of a timer that was set from one beyond the end of the input. */
enum {
    LAST_GENERATION = 1
};

static stage *stage_of(lua_State *lua) {
    return vm_of(lua)->stage;
}

/* ctx:emit(x) and ctx.emit(x) are the same. Each method has ctx as its upvalue. */
static void drop_receiver(lua_State *lua) {
    if (lua_rawequal(lua, 1, lua_upvalueindex(1)))
        lua_remove(lua, 1);
}

void script_hold_emission(lua_State *lua, call *current, emission held) {
    emission *copy = memcpy(vm_scratch(lua, sizeof held), &held, sizeof held);
    *(current->emitted ? &current->last_emitted->next : &current->emitted) = copy;
    current->last_emitted = copy;
}

void script_deliver(stage *self, const call *finished) {
    for (const emission *held = finished->emitted; held; held = held->next) {
        if (!held->refusal) {
            weir_emit_to(self->host, (uint32_t)held->port, finished->row, held->record);
            continue;
        }
        weir_row row = finished->row ? *finished->row : (weir_row){0};
        row.record = held->record;
        weir_reject(self->host, &row, "%s", held->refusal);
    }
}

static void choose_port(lua_State *lua, const char *name, emission *held) {
    const script *loaded = stage_of(lua)->script;
    bool is_errors = strcmp(name, "errors") == 0;
    if (loaded->port_count && !is_errors)
        library_check_name(lua, name, "`ports`", loaded->ports, loaded->port_count);
    held->port = is_errors ? -1 : weir_port(vm_host(lua), name);
    if (held->port >= 0)
        return;
    luaL_where(lua, 1);
    lua_pushfstring(lua, is_errors ? "sent to \"%s\"" : "no stage reads the port \"%s\"", name);
    lua_concat(lua, 2);
    weir_text text = vm_text(lua, -1);
    held->refusal = vm_scratch_text(lua, (weir_text){text.data, text.size + 1}).data;
}

static int emit(lua_State *lua) {
    drop_receiver(lua);
    call *current = stage_of(lua)->call;
    script_function function = current->function;
    bool in_transform = stage_of(lua)->script->plugin.kind == WEIR_TRANSFORM;
    if (function == SCRIPT_RUN)
        return script_emit_from_source(lua);
    if (function != SCRIPT_DECODE && (!in_transform || function <= SCRIPT_CLOSE))
        return luaL_error(lua, "this %s() cannot emit%s", script_function_name(function),
                          in_transform ? "; ctx:timer(math.huge) fires at the end of the input"
                                       : "");
    emission held = {.record = convert_record(lua, 1, "emit takes")};
    if (!lua_isnoneornil(lua, 2)) {
        luaL_argcheck(lua, in_transform && lua_type(lua, 2) == LUA_TSTRING, 1,
                      "one record at a time, and then only a transform's port");
        choose_port(lua, vm_string(lua, 2), &held);
    }
    script_hold_emission(lua, current, held);
    return 0;
}

/* State and timers belong to a key, and open() and close() of a keyed stage have none. */
static bool has_key_now(const stage *self) {
    return !self->stateless && (self->states.sole || self->call->function > SCRIPT_CLOSE);
}

static void check_keeps(lua_State *lua, const char *what) {
    const stage *self = stage_of(lua);
    if (!has_key_now(self))
        luaL_error(lua, "there is no %s %s", what,
                   self->stateless ? self->stateless
                                   : "in open() or close() here, as it is per key");
}

static int set_timer(lua_State *lua, weir_clock clock, int64_t time) {
    const stage *self = stage_of(lua);
    check_keeps(lua, "timer");
    if (!self->script->plugin.on_timer && !self->script->plugin.on_alarm)
        return luaL_error(lua, "a timer needs an on_timer(), in a transform or trigger");
    const weir_timer *cause = self->call->timer;
    if (self->call->function != SCRIPT_CLOSE && !(cause && cause->tag == LAST_GENERATION))
        weir_timer_set(self->host, clock, time, cause && cause->past_end ? LAST_GENERATION : 0);
    return 0;
}

static int set_event_timer(lua_State *lua) {
    drop_receiver(lua);
    return set_timer(lua, WEIR_EVENT_CLOCK, library_check_time(lua, 1));
}

static int set_wall_timer(lua_State *lua) {
    drop_receiver(lua);
    int64_t delay = library_check_duration(lua, 1);
    return set_timer(lua, WEIR_WALL_CLOCK, weir_now(vm_host(lua), WEIR_WALL_CLOCK) + delay);
}

static int push_key(lua_State *lua) {
    const stage *self = stage_of(lua);
    size_t count = weir_about(self->host)->key.count;
    if (!count || self->call->function <= SCRIPT_CLOSE || self->script->plugin.kind == WEIR_FORMAT)
        return 0;
    if (count == 1) {
        convert_push(lua, weir_key(self->host, 0));
        return 1;
    }
    weir_value *parts = vm_scratch(lua, count * sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = weir_key(self->host, i);
    proxy_push(lua, weir_copy(self->host, weir_array(parts, count)));
    return 1;
}

static int push_time(lua_State *lua) {
    const call *current = stage_of(lua)->call;
    if (!current->timer && (!current->row || current->function == SCRIPT_DECODE))
        return 0;
    lua_pushinteger(lua, current->timer ? current->timer->time : current->row->time);
    return 1;
}

static const char *member_name(lua_State *lua) {
    return lua_type(lua, 2) == LUA_TSTRING ? lua_tostring(lua, 2) : "";
}

static int read_member(lua_State *lua) {
    const char *name = member_name(lua);
    if (strcmp(name, "state") == 0) {
        check_keeps(lua, "ctx.state");
        script_push_state(lua);
        return 1;
    }
    if (strcmp(name, "key") == 0)
        return push_key(lua);
    return strcmp(name, "time") == 0 ? push_time(lua) : 0;
}

/* Other members are the script's own, as a local of the script would be. */
static int write_member(lua_State *lua) {
    const char *name = member_name(lua);
    if (strcmp(name, "key") == 0 || strcmp(name, "time") == 0)
        return luaL_error(lua, "ctx.%s cannot be written", name);
    if (strcmp(name, "state") != 0) {
        lua_rawset(lua, 1);
        return 0;
    }
    check_keeps(lua, "ctx.state");
    if (lua_isnil(lua, 3))
        lua_newtable(lua);
    script_replace_state(lua);
    return 0;
}

void script_make_context(lua_State *lua) {
    static const luaL_Reg methods[] = {
        {"emit", emit}, {"timer", set_event_timer}, {"after", set_wall_timer}, {NULL, NULL}};
    vm_push(lua, ANCHOR_CONTEXT);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, "options");
    library_push_tables(lua);
    lua_setfield(lua, -2, "tables");
    lua_pushvalue(lua, -1);
    luaL_setfuncs(lua, methods, 1);
    vm_set_methods(lua, (luaL_Reg[]){{"__index", read_member}, {"__newindex", write_member}, {0}});
    lua_pop(lua, 1);
}

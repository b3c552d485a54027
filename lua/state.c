#include "state.h"

#include <stdlib.h>

#include "saved.h"
#include "stage.h"

enum {
    LIVE = 0x100, /* the type of a cell whose `integer` is a place */
    MOST_LIVE = 8192,
    PUT_AWAY_AT_ONCE = 256,
};

void script_open_states(lua_State *lua) {
    stage *self = vm_of(lua)->stage;
    self->states.crowded = (size_t)self->memory / 2;
    vm_push(lua, ANCHOR_VOCABULARY);
    for (const token *at = self->script->tokens + 1; at->kind != TOKEN_EDGE; at++) {
        if (at->kind == TOKEN_NAME) {
            vm_push_text(lua, at->text);
            lua_pushboolean(lua, true);
            lua_rawset(lua, -3);
        }
    }
    lua_pop(lua, 1);
}

void script_free_states(script_states *states) {
    free(states->places);
}

static void push_live(lua_State *lua, const weir_value *cell) {
    vm_push(lua, ANCHOR_STATES);
    lua_rawgeti(lua, -1, cell->integer + 1);
    lua_replace(lua, -2);
}

static void push_cold(lua_State *lua, const weir_value *cell) {
    if (cell->type == WEIR_ABSENT)
        lua_newtable(lua);
    else
        saved_push(lua, *cell);
}

/* Makes the cell live with the table on top of the stack, which stays there. */
static void make_live(lua_State *lua, script_states *states, weir_value *cell) {
    uint32_t place = states->first_free ? states->first_free - 1 : states->count;
    vm_push(lua, ANCHOR_STATES);
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, -2, (cell->type == LIVE ? cell->integer : place) + 1);
    lua_pop(lua, 1);
    if (cell->type == LIVE)
        return;
    if (states->first_free) {
        states->first_free = states->places[place].next_free;
    } else if (states->count++ == states->capacity) {
        states->capacity = 2 * states->count;
        states->places = must_resize(states->places, states->capacity * sizeof(live_state));
    }
    states->places[place] = (live_state){.cell = cell};
    states->live++;
    weir_discard(vm_host(lua), *cell);
    *cell = (weir_value){.integer = place, .type = LIVE};
}

/* It allocates nothing, so it needs no protected call. */
static void vacate(stage *self, uint32_t place) {
    lua_State *lua = self->machine->lua;
    vm_push(lua, ANCHOR_STATES);
    lua_pushboolean(lua, false);
    lua_rawseti(lua, -2, (lua_Integer)place + 1);
    lua_pop(lua, 1);
    script_states *states = &self->states;
    states->places[place] = (live_state){.next_free = states->first_free};
    states->first_free = place + 1;
    states->live--;
}

void script_push_cell(lua_State *lua, weir_value *cell) {
    script_states *states = &vm_of(lua)->stage->states;
    if (cell->type == LIVE) {
        states->places[cell->integer].recent = true;
        push_live(lua, cell);
    } else {
        push_cold(lua, cell);
        make_live(lua, states, cell);
    }
}

void script_push_cell_copy(lua_State *lua, const weir_value *cell) {
    if (cell->type != LIVE) {
        push_cold(lua, cell);
        return;
    }
    push_live(lua, cell);
    saved_push(lua, saved_from(lua, -1));
    lua_remove(lua, -2);
}

/* Pops the sole state into ctx, where scripts then reach it with no call. */
static void put_in_context(lua_State *lua) {
    vm_push(lua, ANCHOR_CONTEXT);
    lua_pushliteral(lua, "state");
    lua_rotate(lua, -3, -1);
    lua_rawset(lua, -3);
    lua_pop(lua, 1);
}

/* Once it has been in ctx, it is missing only because the script has set it to nil. */
static void push_sole(lua_State *lua, stage *self) {
    if (self->states.in_context || self->states.closing)
        lua_newtable(lua);
    else
        push_cold(lua, weir_state(self->host));
}

static weir_value *current_cell(stage *self) {
    return self->call->state ? self->call->state : (self->call->state = weir_state(self->host));
}

void script_push_state(lua_State *lua) {
    stage *self = vm_of(lua)->stage;
    if (!self->states.sole) {
        script_push_cell(lua, current_cell(self));
        return;
    }
    push_sole(lua, self);
    lua_pushvalue(lua, -1);
    script_replace_state(lua);
}

void script_replace_state(lua_State *lua) {
    stage *self = vm_of(lua)->stage;
    if (!lua_istable(lua, -1) && !proxy_test(lua, -1))
        luaL_error(lua, "ctx.state must be a table, not a %s value", luaL_typename(lua, -1));
    if (!self->states.sole) {
        make_live(lua, &self->states, current_cell(self));
        lua_pop(lua, 1);
        return;
    }
    put_in_context(lua);
    self->states.in_context = true;
    if (!self->states.closing)
        weir_state(self->host);
}

void script_forget_if_empty(stage *self, const weir_value *cell) {
    lua_State *lua = self->machine->lua;
    int top = lua_gettop(lua);
    bool empty = cell->type == WEIR_ABSENT;
    if (cell->type == LIVE) {
        push_live(lua, cell);
        lua_pushnil(lua);
        empty = lua_istable(lua, -2) && !lua_next(lua, -2);
    }
    lua_settop(lua, top);
    if (empty)
        weir_forget(self->host);
}

void script_pin_state(script_states *states, const weir_value *cell, bool pinned) {
    if (cell && cell->type == LIVE)
        states->places[cell->integer].pinned = pinned;
}

static weir_value describe_sole(lua_State *lua) {
    vm_push(lua, ANCHOR_CONTEXT);
    lua_pushliteral(lua, "state");
    weir_value saved =
        lua_rawget(lua, -2) == LUA_TNIL ? convert_sorted(lua, NULL, 0) : saved_from(lua, -1);
    lua_pop(lua, 2);
    return saved;
}

size_t script_snapshot_state(lua_State *lua) {
    vm *machine = vm_of(lua);
    if (!machine->stage->states.in_context)
        return 0;
    size_t before = machine->scratch_used;
    weir_value kept = weir_keep(machine->host, describe_sole(lua));
    weir_value *cell = weir_state(machine->host);
    weir_discard(machine->host, *cell);
    *cell = kept;
    return machine->scratch_used - before;
}

static weir_value describe_live(lua_State *lua, const weir_value *cell) {
    vm_of(lua)->scratch_used = 0;
    push_live(lua, cell);
    weir_value saved = saved_from(lua, -1);
    lua_pop(lua, 1);
    return saved;
}

/* The hand goes round, and spares once each table that was used since it last came by. */
static void put_away(lua_State *lua, stage *self, uint32_t wanted) {
    script_states *states = &self->states;
    for (uint32_t steps = 2 * states->count; wanted && steps; steps--) {
        states->hand = (states->hand + 1) % states->count;
        live_state *place = &states->places[states->hand];
        if (place->cell && !place->recent && !place->pinned) {
            *place->cell = weir_keep(self->host, describe_live(lua, place->cell));
            vacate(self, states->hand);
            wanted--;
        }
        place->recent = false;
    }
}

/* Garbage counts as memory in use too, so it is collected before anything is decided. */
static void relieve_memory(lua_State *lua, stage *self) {
    const vm *machine = self->machine;
    size_t limit = (size_t)self->memory;
    lua_gc(lua, LUA_GCCOLLECT);
    if (machine->memory_used > limit / 3) {
        put_away(lua, self, (self->states.live + 1) / 2);
        lua_gc(lua, LUA_GCCOLLECT);
    }
    self->states.crowded = (machine->memory_used + limit) / 2;
}

static void tidy(lua_State *lua, void *argument) {
    stage *self = argument;
    script_states *states = &self->states;
    if (states->expired) {
        lua_pushnil(lua);
        put_in_context(lua);
        states->expired = states->in_context = false;
    }
    if (states->live >= MOST_LIVE)
        put_away(lua, self, PUT_AWAY_AT_ONCE);
    else if (states->live)
        relieve_memory(lua, self);
}

static bool protect_saving(stage *self, void (*body)(lua_State *, void *), void *argument) {
    vm *machine = self->machine;
    machine->scratch_used = 0;
    machine->fault = FAULT_SCRIPT;
    if (vm_protect(machine, body, argument))
        return true;
    vm_extend_error(machine, ", so the state cannot be saved");
    return false;
}

bool script_tidy_states(stage *self) {
    const script_states *states = &self->states;
    if (states->closing)
        return true;
    if (states->in_context && !states->expired)
        weir_state(self->host); /* the script may change it unseen */
    bool untidy = states->expired || states->live >= MOST_LIVE ||
                  (states->live && self->machine->memory_used > states->crowded);
    return !untidy || protect_saving(self, tidy, self);
}

/* Turns a copy of a cell into what is to be saved. */
static void describe(lua_State *lua, void *argument) {
    weir_value *value = argument;
    *value = value->type == LIVE ? describe_live(lua, value) : describe_sole(lua);
}

static weir_value save_cell(void *data, weir_host *host, void *state) {
    stage *self = data;
    const script_states *states = &self->states;
    weir_value value = *(weir_value *)state;
    if (value.type == LIVE || (states->in_context && !states->in_cell && !states->expired)) {
        self->host = self->machine->host = host;
        if (!protect_saving(self, describe, &value)) {
            script_fail(self);
            return weir_null();
        }
    }
    return value.type == WEIR_ABSENT ? weir_array(NULL, 0) : value;
}

static weir_status load_cell(void *data, weir_host *host, void *state, weir_value saved) {
    *(weir_value *)state = weir_keep(host, saved);
    return WEIR_OK;
}

/* The sole state stays in ctx until the next call, since that may be close(). */
static void drop_cell(void *data, weir_host *host, void *state) {
    stage *self = data;
    weir_value *cell = state;
    if (cell->type == LIVE)
        vacate(self, (uint32_t)cell->integer);
    else
        weir_discard(host, *cell);
    *cell = weir_absent();
    self->states.expired = self->states.in_context;
}

const weir_state_type script_state_type = {sizeof(weir_value), save_cell, load_cell, drop_cell};

weir_value *script_indirect_cell(weir_host *host, void *state) {
    weir_value **cell = state;
    return *cell ? *cell : (*cell = weir_allocate(host, sizeof **cell));
}

static weir_value save_indirect(void *self, weir_host *host, void *state) {
    return save_cell(self, host, script_indirect_cell(host, state));
}

static weir_status load_indirect(void *self, weir_host *host, void *state, weir_value saved) {
    return load_cell(self, host, script_indirect_cell(host, state), saved);
}

static void drop_indirect(void *self, weir_host *host, void *state) {
    weir_value *cell = *(weir_value **)state;
    if (cell) {
        drop_cell(self, host, cell);
        weir_free(host, cell, sizeof *cell);
    }
}

const weir_state_type script_indirect_state_type = {sizeof(weir_value *), save_indirect,
                                                    load_indirect, drop_indirect};

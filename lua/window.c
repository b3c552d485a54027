/* A script inside a window: as a trigger, or as a reducer. */
#include "stage.h"

typedef struct question {
    const weir_row *row;
    const weir_timer *timer;
    weir_verdict verdict;
} question;

static weir_verdict read_verdict(lua_State *lua, bool may_cut) {
    if (!lua_toboolean(lua, -1))
        return WEIR_PASS;
    const char *answer = lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "";
    if (strcmp(answer, "fire") == 0)
        return WEIR_FIRE;
    if (!may_cut || strcmp(answer, "cut") != 0)
        luaL_error(lua, "a trigger returns \"fire\"%s or nothing, not %s",
                   may_cut ? ", \"cut\"" : "", luaL_tolstring(lua, -1, NULL));
    return WEIR_CUT;
}

static void call_trigger(lua_State *lua, void *argument) {
    question *asked = argument;
    stage *self = vm_of(lua)->stage;
    script_begin_plain(lua, asked->row ? SCRIPT_ON_RECORD : SCRIPT_ON_TIMER, asked->row);
    self->plain.timer = asked->timer;
    if (asked->row)
        script_push_record(lua, self, asked->row->record);
    else
        lua_pushinteger(lua, asked->timer->time);
    script_call(lua, 1);
    asked->verdict = read_verdict(lua, asked->row != NULL);
    vm_end_call(lua);
    if (self->plain.state)
        script_forget_if_empty(self, self->plain.state);
}

static weir_verdict ask(stage *self, weir_host *host, question asked) {
    if (script_enter(self, host) != WEIR_OK)
        return WEIR_REFUSED;
    if (vm_protect(self->machine, call_trigger, &asked))
        return asked.verdict;
    script_reject(self, asked.row);
    return WEIR_REFUSED;
}

static weir_verdict on_record(void *self, weir_host *host, void *state, const weir_row *row) {
    return ask(self, host, (question){.row = row});
}

static weir_verdict on_alarm(void *self, weir_host *host, const weir_timer *timer) {
    return ask(self, host, (question){.timer = timer});
}

bool script_as_trigger(script *loaded) {
    weir_plugin *plugin = &loaded->plugin;
    plugin->traits = WEIR_ORDERED;
    plugin->state = script_state_type;
    plugin->on_record = on_record;
    plugin->on_alarm = loaded->has[SCRIPT_ON_TIMER] ? on_alarm : NULL;
    return loaded->has[SCRIPT_ON_RECORD];
}

typedef struct reduction {
    script_function function;
    weir_value *cell;
    const weir_row *row;    /* for add() */
    const weir_value *from; /* for merge() */
    const weir_record *result;
} reduction;

static weir_status configure_reducer(void *data, weir_host *host, weir_setup *setup) {
    stage *self = data;
    self->stateless = "in a reducer, whose state is the first argument";
    return script_configure(self, host, setup);
}

/* merge() gets a copy of `from`, since windows that overlap merge it again. */
static void call_reducer(lua_State *lua, void *argument) {
    reduction *step = argument;
    script_begin_plain(lua, step->function, step->row);
    script_push_cell(lua, step->cell);
    if (step->row)
        script_push_record(lua, vm_of(lua)->stage, step->row->record);
    else if (step->from)
        script_push_cell_copy(lua, step->from);
    script_call(lua, step->function == SCRIPT_RESULT ? 1 : 2);
    const weir_record *result = step->function == SCRIPT_RESULT ? script_result(lua) : NULL;
    vm_end_call(lua);
    step->result = result;
}

/* False if the call failed. A failed merge() would lose records, so it fails the stage. */
static bool reduce(stage *self, weir_host *host, void *state, reduction *step) {
    if (script_enter(self, host) != WEIR_OK)
        return false;
    step->cell = script_indirect_cell(host, state);
    if (vm_protect(self->machine, call_reducer, step))
        return true;
    if (step->from)
        script_fail(self);
    else
        script_reject(self, step->row);
    return false;
}

static bool add(void *self, weir_host *host, void *state, const weir_row *row) {
    return reduce(self, host, state, &(reduction){SCRIPT_ADD, .row = row});
}

static weir_status merge(void *data, weir_host *host, void *into, void *from) {
    stage *self = data;
    if (reduce(self, host, into,
               &(reduction){SCRIPT_MERGE, .from = script_indirect_cell(host, from)}))
        return WEIR_OK;
    return self->machine->fault == FAULT_STAGE ? WEIR_RETRY : WEIR_FATAL;
}

static const weir_record *result(void *self, weir_host *host, void *state) {
    reduction step = {SCRIPT_RESULT};
    reduce(self, host, state, &step);
    return step.result;
}

bool script_as_reducer(script *loaded) {
    weir_plugin *plugin = &loaded->plugin;
    plugin->traits = loaded->ordered ? WEIR_ORDERED : 0;
    plugin->configure = configure_reducer;
    plugin->window_state = script_indirect_state_type;
    plugin->add = add;
    plugin->merge = loaded->has[SCRIPT_MERGE] ? merge : NULL;
    plugin->result = result;
    return loaded->has[SCRIPT_ADD] && loaded->has[SCRIPT_RESULT];
}

#include "stage.h"

#include "lending.h"

weir_status script_configure(void *data, weir_host *host, weir_setup *setup) {
    stage *self = data;
    self->host = host;
    self->script = weir_about(host)->data;
    self->plain.waiter.rules = &self->http;
    self->call = &self->plain;
    const token *tokens = self->script->tokens;
    for (const token *at = tokens + 1; at->kind != TOKEN_EDGE; at++) {
        if (token_in(at, "after") && token_in(at - 1, ". :"))
            setup->wall_time = "the script sets timers on the wall clock";
        else if (token_in(at, "now time clock date") && token_in(at - 1, ".") &&
                 token_in(at - 2, token_in(at, "now") ? "time" : "os"))
            setup->wall_time = "the script reads the clock";
    }
    return WEIR_OK;
}

weir_status script_fail(stage *self) {
    const vm *machine = self->machine;
    bool may_pass = machine->fault == FAULT_REQUEST || machine->fault == FAULT_STAGE;
    return may_pass ? weir_retry(self->host, "%s", machine->error)
                    : weir_fail(self->host, "%s", machine->error);
}

weir_status script_reject(stage *self, const weir_row *row) {
    if (vm_fails_stage(self->machine))
        return script_fail(self);
    weir_reject(self->host, row, "%s", self->machine->error);
    return WEIR_OK;
}

weir_status script_enter(stage *self, weir_host *host) {
    self->host = self->machine->host = host;
    self->plain.waiter.manner = WAIT_REFUSED;
    uint32_t kind = self->script->plugin.kind;
    bool may_wait = kind == WEIR_SOURCE || kind == WEIR_TRANSFORM || kind == WEIR_SINK;
    self->machine->waiter = may_wait ? &self->plain.waiter : NULL;
    return script_tidy_states(self) ? WEIR_OK : script_fail(self);
}

void script_begin_plain(lua_State *lua, script_function function, const weir_row *row) {
    stage *self = vm_of(lua)->stage;
    script_begin(self, &self->plain, function, row);
    script_push_function(lua, function);
}

const weir_record *script_result(lua_State *lua) {
    return lua_toboolean(lua, -1) ? convert_record(lua, -1, "the result must be nil or") : NULL;
}

static bool protect_blocking(stage *self, void (*body)(lua_State *, void *), void *argument) {
    self->plain.waiter.manner = WAIT_BLOCKS;
    wait_begin(&self->plain.waiter, self->machine);
    return vm_protect(self->machine, body, argument);
}

weir_status script_run_blocking(stage *self, weir_host *host, void (*body)(lua_State *, void *),
                                void *argument) {
    weir_status status = script_enter(self, host);
    return status != WEIR_OK || protect_blocking(self, body, argument) ? status : script_fail(self);
}

static void lend_if_safe(lua_State *lua, stage *self) {
    static const struct {
        script_function function;
        int parameter;
    } takers[] = {
        [WEIR_TRANSFORM] = {SCRIPT_PROCESS, 1}, [WEIR_TRIGGER] = {SCRIPT_ON_RECORD, 1},
        [WEIR_SINK] = {SCRIPT_WRITE, 1},        [WEIR_FORMAT] = {SCRIPT_ENCODE, 1},
        [WEIR_REDUCER] = {SCRIPT_ADD, 2},
    };
    const script *loaded = self->script;
    uint32_t kind = loaded->plugin.kind;
    if (self->waits || kind == WEIR_SOURCE || !loaded->has[takers[kind].function])
        return;
    script_push_function(lua, takers[kind].function);
    if (lending_is_safe(lua, takers[kind].parameter, loaded->chunk, loaded->tokens)) {
        self->lent = proxy_push_lendable(lua);
        vm_store(lua, ANCHOR_LENT_PROXY);
    }
}

static void load_script(lua_State *lua, void *argument) {
    stage *self = argument;
    script_run_top_level(lua, self->script);
    script_push_options(lua, self);
    vm_suspend_call(lua);
    script_make_context(lua);
    script_open_states(lua);
    lend_if_safe(lua, self);
}

void script_call_alone(lua_State *lua, void *function) {
    script_begin_plain(lua, *(script_function *)function, NULL);
    script_call(lua, 0);
    vm_end_call(lua);
}

weir_status script_open(void *data, weir_host *host) {
    stage *self = data;
    const script *loaded = self->script;
    self->machine = vm_new(host, &(vm_settings){.name = loaded->chunk + 1,
                                                .folder = loaded->folder,
                                                .timeout = self->timeout,
                                                .memory = self->memory,
                                                .trusted = self->trusted,
                                                .script = loaded});
    self->machine->stage = self;
    if (!vm_protect(self->machine, load_script, self))
        return script_fail(self);
    weir_status status = WEIR_OK;
    if (loaded->has[SCRIPT_OPEN])
        status =
            script_run_blocking(self, host, script_call_alone, &(script_function){SCRIPT_OPEN});
    self->opened = status == WEIR_OK;
    return status;
}

void script_close(void *data, weir_host *host) {
    stage *self = data;
    if (self->opened && self->script->has[SCRIPT_CLOSE]) {
        self->states.closing = true;
        script_enter(self, host);
        if (!protect_blocking(self, script_call_alone, &(script_function){SCRIPT_CLOSE}))
            weir_log(host, WEIR_WARNING, "%s", self->machine->error);
    }
    vm_free(self->machine);
    script_free_states(&self->states);
}

/* A script as a transform. A sink's rows take the same way. */
#include "stage.h"

/* Rows or a timer, and how far a callback has come with them. */
typedef struct work {
    const weir_row *row, *end;
    const weir_timer *timer;
    call *task;
} work;

weir_status script_configure_rows(void *data, weir_host *host, weir_setup *setup) {
    stage *self = data;
    script_configure(self, host, setup);
    self->waits =
        tokens_mention(self->script->tokens, "sleep http") || weir_given(host, "concurrency");
    if (self->waits)
        setup->traits |= WEIR_WAITS;
    self->states.sole = true;
    return WEIR_OK;
}

static weir_status configure(void *data, weir_host *host, weir_setup *setup) {
    stage *self = data;
    script_configure_rows(self, host, setup);
    const script *loaded = self->script;
    self->states.sole = weir_about(host)->key.count == 0;
    if (self->states.sole && !weir_given(host, "order"))
        setup->traits &= ~(uint32_t)WEIR_ORDERED;
    if (self->states.sole && self->parallel) {
        self->stateless = "with `parallel = true`; give the stage a `key` instead";
        setup->traits |= self->waits ? WEIR_DIVISIBLE : WEIR_PARALLEL;
    }
    for (size_t i = 0; i < loaded->port_count; i++)
        weir_port(host, loaded->ports[i]);

    self->has_fallback = weir_given(host, "fallback");
    self->fallback_fields = weir_scratch(host, self->fallback.count * sizeof(weir_field *));
    for (size_t i = 0; i < self->fallback.count; i++)
        self->fallback_fields[i] = weir_field_named(host, self->fallback.names[i], WEIR_OPTIONAL);
    return WEIR_OK;
}

static script_function function_for(const stage *self, const work *todo) {
    if (todo->timer)
        return SCRIPT_ON_TIMER;
    return self->script->plugin.kind == WEIR_SINK ? SCRIPT_WRITE : SCRIPT_PROCESS;
}

/* Ends the current call, whose result it pops, and sends on all that it has made. */
static inline void conclude(lua_State *lua, stage *self) {
    const call *finished = self->call;
    const weir_record *result = NULL;
    if (finished->function != SCRIPT_WRITE) {
        proxy *lent = self->lent;
        bool is_lent = lent && lua_touserdata(lua, -1) == lent && proxy_is_whole(lent);
        result = is_lent ? proxy_share(lent) : script_result(lua);
    }
    lua_pop(lua, 1);
    vm_end_call(lua);
    if (finished->emitted)
        script_deliver(self, finished);
    if (result)
        weir_emit(self->host, finished->row, result);
    if (finished->state)
        script_forget_if_empty(self, finished->state);
}

static weir_status handle_failure(stage *self, const weir_row *row) {
    if (!row || !self->has_fallback || vm_fails_stage(self->machine))
        return script_reject(self, row);
    if (!self->has_warned)
        weir_log(self->host, WEIR_WARNING, "using `fallback`: %s", self->machine->error);
    self->has_warned = true;
    const weir_record *record = row->record;
    for (size_t i = 0; i < self->fallback.count; i++)
        record =
            weir_set(self->host, record, self->fallback_fields[i], *self->fallback.items[i].value);
    weir_emit(self->host, row, record);
    return WEIR_OK;
}

static void call_for_rows(lua_State *lua, void *argument) {
    work *todo = argument;
    stage *self = vm_of(lua)->stage;
    script_function function = function_for(self, todo);
    script_push_function(lua, function);
    for (; todo->row < todo->end; todo->row++) {
        script_begin(self, &self->plain, function, todo->row);
        lua_pushvalue(lua, -1);
        script_push_record(lua, self, todo->row->record);
        script_call(lua, 1);
        conclude(lua, self);
    }
}

static void call_for_timer(lua_State *lua, void *argument) {
    const work *todo = argument;
    stage *self = vm_of(lua)->stage;
    script_begin_plain(lua, SCRIPT_ON_TIMER, NULL);
    self->plain.timer = todo->timer;
    lua_pushinteger(lua, todo->timer->time);
    script_call(lua, 1);
    conclude(lua, self);
}

static void run_until_it_waits(lua_State *lua, work *todo, int arguments) {
    stage *self = vm_of(lua)->stage;
    if (script_run_task(lua, todo->task, arguments)) {
        conclude(lua, self);
        return;
    }
    vm_suspend_call(lua);
    script_pin_state(&self->states, todo->task->state, true);
    todo->task = NULL;
}

static void start_waiting_call(lua_State *lua, void *argument) {
    work *todo = argument;
    stage *self = vm_of(lua)->stage;
    call *task = todo->task = script_take_task(lua);
    script_begin(self, task, function_for(self, todo), todo->row);
    task->waiter.manner = WAIT_DEFERS;
    wait_begin(&task->waiter, self->machine);
    script_push_function(lua, task->function);
    if (todo->timer) {
        task->own_timer = *todo->timer;
        task->timer = &task->own_timer;
        lua_pushinteger(lua, todo->timer->time);
    } else {
        script_push_record(lua, self, todo->row->record);
    }
    vm_push(lua, ANCHOR_CONTEXT);
    run_until_it_waits(lua, todo, 2);
}

static void resume_waiting_call(lua_State *lua, void *argument) {
    work *todo = argument;
    stage *self = vm_of(lua)->stage;
    call *task = self->call = todo->task;
    task->row = todo->row;
    if (task->state)
        task->state = weir_state(self->host);
    script_pin_state(&self->states, task->state, false);
    vm_begin_call(self->machine);
    run_until_it_waits(lua, todo, -1);
}

/* One call, or one stretch of a call that waits. */
static weir_status step(stage *self, void (*body)(lua_State *, void *), work todo) {
    bool succeeded = vm_protect(self->machine, body, &todo);
    if (todo.task)
        script_spare_task(self, todo.task);
    return succeeded ? WEIR_OK : handle_failure(self, todo.row);
}

weir_status script_process_rows(void *data, weir_host *host, const weir_row *rows, size_t count) {
    stage *self = data;
    weir_status status = script_enter(self, host);
    for (work todo = {rows, rows + count}; status == WEIR_OK && todo.row < todo.end;) {
        if (self->waits)
            status = step(self, start_waiting_call, (work){.row = todo.row++});
        else if (!vm_protect(self->machine, call_for_rows, &todo))
            status = handle_failure(self, todo.row++);
    }
    return status;
}

weir_status script_resume_row(void *self, weir_host *host, const weir_row *row, void *data) {
    weir_status status = script_enter(self, host);
    return status != WEIR_OK ? status
                             : step(self, resume_waiting_call, (work){.row = row, .task = data});
}

static weir_status on_timer(void *data, weir_host *host, const weir_timer *timer) {
    stage *self = data;
    weir_status status = script_enter(self, host);
    if (status != WEIR_OK)
        return status;
    return step(self, self->waits ? start_waiting_call : call_for_timer, (work){.timer = timer});
}

bool script_as_transform(script *loaded) {
    weir_plugin *plugin = &loaded->plugin;
    plugin->traits = WEIR_KEYED | WEIR_ORDERED | (loaded->port_count ? 0 : WEIR_OPEN_PORTS);
    plugin->configure = configure;
    plugin->state = script_state_type;
    plugin->process = script_process_rows;
    plugin->resume = script_resume_row;
    plugin->on_timer = loaded->has[SCRIPT_ON_TIMER] ? on_timer : NULL;
    return loaded->has[SCRIPT_PROCESS];
}

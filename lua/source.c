/* A script as a source. Its run() is a coroutine, and each read() is one slice of it.
 *
 * A checkpoint may fall after any slice, and must hold the state as of the last emit. So each emit
 * takes a snapshot, and a slice may then end anywhere. Where the state is large and the script
 * never waits, there are no snapshots, and slices end only in an emit. */
#include "stage.h"

enum {
    SLICE_EMITS = 2048,
    SLICE_TIME = 20, /* milliseconds */
    LARGE_STATE = 512,
};

static weir_status configure(void *data, weir_host *host, weir_setup *setup) {
    stage *self = data;
    script_configure(self, host, setup);
    const token *tokens = self->script->tokens;
    self->states.sole = self->states.in_cell = true;
    self->waits = tokens_mention(tokens, "sleep http require");
    /* What it has emitted must not be stuck behind a read that blocks. */
    self->emits_alone = self->trusted && tokens_mention(tokens, "popen stdin read execute");
    if (tokens_mention(tokens, "state"))
        setup->traits |= WEIR_REPLAYS;
    else
        setup->caveat = "the script does not keep its position in ctx.state";
    return WEIR_OK;
}

int script_emit_from_source(lua_State *lua) {
    vm *machine = vm_of(lua);
    stage *self = machine->stage;
    call batch = {0};
    for (int i = 1, count = lua_gettop(lua); i <= count; i++)
        script_hold_emission(lua, &batch,
                             (emission){.record = convert_record(lua, i, "emit takes")});
    if (self->states.in_cell && script_snapshot_state(lua) > LARGE_STATE && !self->waits)
        self->states.in_cell = machine->may_pause = false;
    script_deliver(self, &batch);

    self->emit_count += 1 + lua_gettop(lua) / 2;
    bool enough = self->emit_count >= SLICE_EMITS || machine->scratch_used > VM_SLICE_SCRATCH ||
                  self->emits_alone || watchdog_clock() - self->slice_start >= SLICE_TIME;
    return enough && lua == machine->watch.lua && lua_isyieldable(lua) ? lua_yield(lua, 0) : 0;
}

static void run_slice(lua_State *lua, void *finished) {
    vm *machine = vm_of(lua);
    stage *self = machine->stage;
    bool starts = !self->run;
    if (starts) {
        self->run = script_take_task(lua);
        self->run->waiter.manner = WAIT_WAKES;
        script_push_function(lua, SCRIPT_RUN);
        vm_push(lua, ANCHOR_CONTEXT);
    }
    script_begin(self, self->run, SCRIPT_RUN, NULL);
    watch_start(&machine->watch, SLICE_TIME);
    *(bool *)finished = script_run_task(lua, self->run, starts ? 1 : -1);
    vm_suspend_call(lua);
}

static weir_status read_records(void *data, weir_host *host) {
    stage *self = data;
    vm *machine = self->machine;
    weir_status status = script_enter(self, host);
    if (status != WEIR_OK)
        return status;
    self->emit_count = 0;
    self->slice_start = watchdog_clock();
    machine->untimed = true;
    machine->may_pause = self->states.in_cell;
    bool finished = false, succeeded = vm_protect(machine, run_slice, &finished);
    machine->untimed = machine->may_pause = false;
    if (!succeeded)
        return script_fail(self);
    if (!finished)
        return self->run->waiter.waiting ? WEIR_WAIT : WEIR_OK;
    self->states.in_cell = false;
    return WEIR_DONE;
}

bool script_as_source(script *loaded) {
    weir_plugin *plugin = &loaded->plugin;
    plugin->traits = loaded->endless ? WEIR_ENDLESS : 0;
    plugin->configure = configure;
    plugin->state = script_state_type;
    plugin->read = read_records;
    return loaded->has[SCRIPT_RUN];
}

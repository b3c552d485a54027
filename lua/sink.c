/* A script as a sink. */
#include "saved.h"
#include "stage.h"

typedef struct phase {
    bool last;
    weir_value token;
} phase;

static void call_prepare(lua_State *lua, void *argument) {
    phase *prepared = argument;
    script_begin_plain(lua, SCRIPT_PREPARE, NULL);
    vm_push(lua, ANCHOR_CONTEXT);
    lua_pushboolean(lua, prepared->last);
    lua_call(lua, 2, 1);
    if (!lua_isnil(lua, -1))
        prepared->token = weir_copy(vm_host(lua), saved_from(lua, -1));
    vm_end_call(lua);
}

static weir_status prepare(void *self, weir_host *host, bool last, weir_value *given) {
    phase prepared = {last, weir_null()};
    weir_status status = script_run_blocking(self, host, call_prepare, &prepared);
    *given = prepared.token;
    return status;
}

static void call_commit(lua_State *lua, void *argument) {
    const weir_value *given = argument;
    script_begin_plain(lua, SCRIPT_COMMIT, NULL);
    if (weir_is_null(*given))
        lua_pushnil(lua);
    else
        saved_push(lua, *given);
    script_call(lua, 1);
    vm_end_call(lua);
}

static weir_status commit(void *self, weir_host *host, weir_value given) {
    return script_run_blocking(self, host, call_commit, &given);
}

static weir_status abort_earlier_run(void *self, weir_host *host) {
    return script_run_blocking(self, host, script_call_alone, &(script_function){SCRIPT_ABORT});
}

bool script_as_sink(script *loaded) {
    weir_plugin *plugin = &loaded->plugin;
    const bool *has = loaded->has;
    plugin->traits = has[SCRIPT_PREPARE] && has[SCRIPT_COMMIT] ? WEIR_TRANSACTIONAL : 0;
    plugin->configure = script_configure_rows;
    plugin->state = script_state_type;
    plugin->process = script_process_rows;
    plugin->resume = script_resume_row;
    plugin->prepare = has[SCRIPT_PREPARE] ? prepare : NULL;
    plugin->commit = has[SCRIPT_COMMIT] ? commit : NULL;
    plugin->abort = has[SCRIPT_ABORT] ? abort_earlier_run : NULL;
    return has[SCRIPT_WRITE];
}

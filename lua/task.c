/* Calls that run on a coroutine, so that they can wait. */
#include "stage.h"

/* A task is a userdata that the registry keeps, so closing the interpreter frees them all. */
call *script_take_task(lua_State *lua) {
    stage *self = vm_of(lua)->stage;
    call *task = self->spare_calls;
    if (task) {
        self->spare_calls = task->next_spare;
        return task;
    }
    task = lua_newuserdatauv(lua, sizeof *task, 1);
    *task = (call){.waiter = {.rules = &self->http}, .thread = lua_newthread(lua)};
    lua_setiuservalue(lua, -2, 1);
    luaL_ref(lua, LUA_REGISTRYINDEX);
    return task;
}

void script_spare_task(stage *self, call *task) {
    task->next_spare = self->spare_calls;
    self->spare_calls = task;
}

static int finish_task(lua_State *thread, int status, lua_KContext unused) {
    vm_of(thread)->stage->call->failed = status != LUA_OK && status != LUA_YIELD;
    return 1;
}

/* The protected call closes the function's variables while hooks still work, and leaves the
 * coroutine fit for another call. */
static int start_task(lua_State *thread) {
    lua_pushcfunction(thread, vm_describe_error);
    lua_insert(thread, 1);
    return finish_task(thread, lua_pcallk(thread, lua_gettop(thread) - 2, 1, 1, 0, finish_task), 0);
}

bool script_run_task(lua_State *lua, call *task, int arguments) {
    vm *machine = vm_of(lua);
    lua_State *thread = task->thread;
    if (arguments >= 0) {
        lua_pushcfunction(thread, start_task);
        lua_xmove(lua, thread, arguments + 1);
    }
    machine->waiter = &task->waiter;
    machine->watch.lua = thread;
    int results, status = lua_resume(thread, lua, arguments + 1, &results);
    machine->watch.lua = lua;
    lua_sethook(thread, NULL, 0, 0);
    if (status == LUA_YIELD)
        return false;
    lua_xmove(thread, lua, 1);
    if (status != LUA_OK)
        lua_resetthread(thread);
    lua_settop(thread, 0);
    if (status != LUA_OK || task->failed)
        lua_error(lua);
    return true;
}

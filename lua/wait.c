#include "wait.h"

#include <errno.h>
#include <time.h>

#include "library.h"

enum {
    /* A call whose wait used up its timeout still gets this long to deal with that. */
    GRACE = 100,
    LONGEST_WAIT = 7 * 24 * 3600 * 1000, /* for one request, or one turn of a source's sleep */
};

/* Raises an error if the call cannot wait here, and charges it for the time that it has run. */
static waiter *prepare_to_wait(lua_State *lua, const char *function) {
    vm *machine = vm_of(lua);
    waiter *call = machine->waiter;
    if (!call)
        luaL_error(lua, "%s works only in the functions of a source, transform or sink", function);
    else if (call->manner == WAIT_REFUSED || (call->manner == WAIT_WAKES && !machine->may_pause))
        luaL_error(lua, "%s needs to know in advance: name it in the script itself%s", function,
                   call->manner == WAIT_WAKES ? "" : ", or set `concurrency` on the stage");
    else if (call->manner != WAIT_BLOCKS && (lua != machine->watch.lua || !lua_isyieldable(lua)))
        luaL_error(lua, "%s cannot wait inside a coroutine, or a callback such as gsub's",
                   function);
    else
        call->remaining -= watchdog_clock() - call->since;
    vm_check_time(lua);
    return call;
}

static void go_on(lua_State *lua, int64_t waited) {
    vm *machine = vm_of(lua);
    waiter *call = machine->waiter;
    call->waiting = false;
    call->remaining -= waited;
    call->since = watchdog_clock();
    if (!machine->untimed)
        watch_start(&machine->watch, call->remaining > GRACE ? call->remaining : GRACE);
}

static int suspend(lua_State *lua, lua_KFunction continuation) {
    vm_of(lua)->waiter->waiting = true;
    return lua_yieldk(lua, 0, 0, continuation);
}

/* The argument is the duration. */
static int wake_up(lua_State *lua, int status, lua_KContext unused) {
    lua_Integer duration = lua_tointeger(lua, 1);
    go_on(lua, duration > 0 ? duration : 1);
    return 0;
}

/* The argument is the time to wake up: a source may be called before that. */
static int sleep_on(lua_State *lua, int status, lua_KContext unused) {
    int64_t left = lua_tointeger(lua, 1) - weir_now(vm_host(lua), WEIR_WALL_CLOCK);
    if (left <= 0) {
        go_on(lua, 0);
        return 0;
    }
    weir_wake_after(vm_host(lua), left < LONGEST_WAIT ? left : LONGEST_WAIT);
    return suspend(lua, sleep_on);
}

int wait_sleep(lua_State *lua) {
    weir_host *host = vm_host(lua);
    int64_t duration = library_check_duration(lua, 1);
    waiter *call = prepare_to_wait(lua, "weir.sleep");
    lua_settop(lua, 0);
    if (call->manner == WAIT_WAKES) {
        lua_pushinteger(lua, weir_now(host, WEIR_WALL_CLOCK) + duration);
        return sleep_on(lua, LUA_OK, 0);
    }
    if (duration >= call->remaining)
        return vm_time_out(lua, "would wait");
    lua_pushinteger(lua, duration);
    if (call->manner == WAIT_DEFERS) {
        weir_complete_after(host, weir_defer(host, call), duration);
        return suspend(lua, wake_up);
    }
    watch_stop(&vm_of(lua)->watch);
    struct timespec left = {duration / 1000, duration % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
    return wake_up(lua, LUA_OK, 0);
}

static int take_reply(lua_State *lua, int status, lua_KContext unused) {
    vm *machine = vm_of(lua);
    waiter *call = machine->waiter;
    const weir_reply *reply =
        weir_http_finish(machine->host, call->exchange, call->manner == WAIT_BLOCKS);
    if (!reply) /* a source was called early */
        return suspend(lua, take_reply);
    go_on(lua, watchdog_clock() - call->since - reply->throttled);
    if (reply->error) {
        machine->fault = FAULT_REQUEST;
        return luaL_error(lua, "%s", reply->error);
    }
    vm_charge(lua, reply->body.size);
    wait_push_reply(lua, reply);
    return 1;
}

int wait_for_reply(lua_State *lua, weir_request *request) {
    weir_host *host = vm_host(lua);
    waiter *call = prepare_to_wait(lua, "weir.http");
    int64_t most = call->manner == WAIT_WAKES ? LONGEST_WAIT : call->remaining;
    if (most <= 0)
        return vm_time_out(lua, "waited");
    if (!request->timeout || request->timeout > most)
        request->timeout = most;
    request->rules = call->rules;
    call->since = watchdog_clock();
    call->exchange =
        weir_http_start(host, request, call->manner == WAIT_DEFERS ? weir_defer(host, call) : NULL);
    if (call->manner != WAIT_BLOCKS)
        return suspend(lua, take_reply);
    watch_stop(&vm_of(lua)->watch);
    return take_reply(lua, LUA_OK, 0);
}

#include "vm.h"

#include <stdio.h>
#include <stdlib.h>

#include "library.h"
#include "proxy.h"
#include "sandbox.h"

enum {
    MESSAGE_HANDLER = 1, /* its place on the main thread's stack */
    /* The collector runs each time the heap has doubled, which for a small one is every few
     * records. This block, which is never touched, spaces the runs out. */
    BALLAST = 128 << 10,
    MOST_SHORTAGES = 16,
    SHORTAGE_SPAN = 200, /* starts and ends of calls */
};

static void *exit_for_memory(void) {
    (void)fputs("weir: out of memory\n", stderr);
    _Exit(EXIT_FAILURE);
}

void *must_resize(void *memory, size_t size) {
    memory = realloc(memory, size ? size : 1);
    return memory ? memory : exit_for_memory();
}

void *must_allocate(size_t size) {
    return memset(must_resize(NULL, size), 0, size);
}

char *must_copy(weir_text text) {
    return memcpy(must_allocate(text.size + 1), text.data, text.size);
}

static void *allocate(void *data, void *block, size_t old_size, size_t new_size) {
    vm *machine = data;
    if (!block)
        old_size = 0;
    else
        watch_before_freeing(&machine->watch);
    size_t used = machine->memory_used - old_size + new_size;
    bool may_fail = new_size > old_size && !machine->unlimited;
    if (may_fail && used > (size_t)machine->settings.memory + BALLAST)
        return NULL;
    void *moved = NULL;
    if (new_size) {
        moved =
            block ? realloc(block, spare_size(new_size)) : spares_take(&machine->spares, new_size);
        if (!moved)
            return may_fail ? NULL : exit_for_memory();
    } else if (block) {
        spares_give(&machine->spares, block, old_size);
    }
    machine->memory_used = used;
    return moved;
}

static const char *push_memory_message(lua_State *lua) {
    lua_Integer limit = vm_of(lua)->settings.memory;
    bool whole = limit % (1 << 20) == 0;
    return lua_pushfstring(lua, "not enough memory: `memory` allows %I%s",
                           whole ? limit >> 20 : limit, whole ? "MB" : " bytes");
}

static void hook(lua_State *lua, lua_Debug *event);

void vm_charge(lua_State *lua, size_t size) {
    vm *machine = vm_of(lua);
    machine->scratch_used += size;
    if (machine->may_pause && machine->scratch_used > VM_SLICE_SCRATCH)
        lua_sethook(machine->watch.lua, hook, LUA_MASKCOUNT, 1);
    if (machine->scratch_used > (size_t)machine->settings.memory && !machine->unlimited)
        luaL_error(lua, "%s", push_memory_message(lua));
}

/* Pushes "FILE:LINE: " for the innermost Lua function, or "". */
static void push_position(lua_State *lua) {
    lua_Debug frame;
    for (int level = 0; lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "l", &frame);
        if (frame.currentline > 0) {
            luaL_where(lua, level);
            return;
        }
    }
    lua_pushliteral(lua, "");
}

/* Messages begin with a position, or at least with the script's name. */
static void set_error(vm *machine, const char *message) {
    const char *name = machine->settings.name;
    bool placed = !name || strstr(message, ".lua:") || strncmp(message, name, strlen(name)) == 0;
    (void)snprintf(machine->error, sizeof machine->error, "%s%s%s%s", placed ? "" : name,
                   placed ? "" : ": ", message,
                   machine->settings.trusted ? "" : sandbox_advice(message));
}

void vm_extend_error(vm *machine, const char *more) {
    size_t size = strlen(machine->error);
    (void)snprintf(machine->error + size, sizeof machine->error - size, "%s", more);
}

static void hook(lua_State *lua, lua_Debug *event) {
    vm *machine = vm_of(lua);
    vm_check_time(lua);
    if (lua != machine->watch.lua) {
        if (lua_gethookcount(lua) != VM_HOOK_INTERVAL)
            vm_watch_coroutine(lua);
    } else if (event->event == LUA_HOOKCOUNT) { /* for an untimed call, or one that has ended */
        lua_sethook(lua, NULL, 0, 0);
        if (machine->may_pause && lua_isyieldable(lua))
            lua_yield(lua, 0);
    }
}

void vm_watch_coroutine(lua_State *coroutine) {
    lua_sethook(coroutine, hook, LUA_MASKCOUNT, VM_HOOK_INTERVAL);
}

int vm_interrupt(lua_State *lua) {
    vm *machine = vm_of(lua);
    if (!machine->interrupted)
        set_error(machine, lua_tostring(lua, -1));
    machine->interrupted = true;
    lua_sethook(lua, hook, LUA_MASKCALL | LUA_MASKCOUNT, 1);
    lua_sethook(machine->watch.lua, hook, LUA_MASKCALL | LUA_MASKCOUNT, 1);
    return lua_error(lua);
}

int vm_time_out(lua_State *lua, const char *verb) {
    lua_Integer timeout = vm_of(lua)->settings.timeout;
    bool whole = timeout % 1000 == 0;
    luaL_checkstack(lua, 2, NULL);
    push_position(lua);
    lua_pushfstring(lua, "%s past its timeout of %I%s", verb, whole ? timeout / 1000 : timeout,
                    whole ? "s" : "ms");
    lua_concat(lua, 2);
    return vm_interrupt(lua);
}

void vm_check_time(lua_State *lua) {
    vm *machine = vm_of(lua);
    if (machine->interrupted || (watch_is_overdue(&machine->watch) && !machine->untimed))
        vm_time_out(lua, "ran");
}

void vm_suspend_call(lua_State *lua) {
    vm *machine = vm_of(lua);
    watch_stop(&machine->watch);
    if (machine->view_count)
        proxy_release_views(lua);
}

void vm_end_call(lua_State *lua) {
    vm_check_time(lua);
    vm_suspend_call(lua);
}

/* It runs none of the script's code, since hooks may be off. */
int vm_describe_error(lua_State *lua) {
    if (lua_type(lua, 1) == LUA_TSTRING)
        return 1;
    push_position(lua);
    if (lua_istable(lua, 1)) {
        lua_pushliteral(lua, "message");
        if (lua_rawget(lua, 1) == LUA_TSTRING)
            lua_replace(lua, 1);
        else
            lua_pop(lua, 1);
    }
    if (lua_isstring(lua, 1))
        lua_pushvalue(lua, 1);
    else
        lua_pushfstring(lua, "an error was raised with a %s value", luaL_typename(lua, 1));
    lua_concat(lua, 2);
    return 1;
}

static int run_body(lua_State *lua) {
    vm *machine = vm_of(lua);
    machine->body(lua, machine->argument);
    return 0;
}

/* Each shortage costs full collections, so a script whose kept data has filled the memory would set
 * all remaining records aside, and very slowly. */
static void note_shortage(vm *machine) {
    lua_gc(machine->lua, LUA_GCCOLLECT);
    uint64_t call = watch_call(&machine->watch);
    bool full = machine->memory_used - BALLAST > (size_t)machine->settings.memory / 3;
    bool again = call - machine->last_shortage <= SHORTAGE_SPAN;
    machine->shortages = full && again ? machine->shortages + 1 : 0;
    machine->last_shortage = call;
    if (machine->shortages >= MOST_SHORTAGES) {
        machine->fault = FAULT_FULL;
        vm_extend_error(machine,
                        ", and what the script keeps has filled it; raise it, or use a `key`");
    }
}

static void recover(vm *machine, bool out_of_memory) {
    lua_State *lua = machine->lua;
    bool unlimited = machine->unlimited;
    lua_sethook(lua, NULL, 0, 0);
    machine->unlimited = true;
    if (!machine->interrupted)
        set_error(machine, out_of_memory ? push_memory_message(lua) : lua_tostring(lua, -1));
    machine->interrupted = false;
    lua_settop(lua, MESSAGE_HANDLER);
    vm_suspend_call(lua);
    if (out_of_memory)
        note_shortage(machine);
    machine->unlimited = unlimited;
}

bool vm_protect(vm *machine, void (*body)(lua_State *, void *), void *argument) {
    machine->body = body;
    machine->argument = argument;
    lua_pushcfunction(machine->lua, run_body);
    int status = lua_pcall(machine->lua, 0, 0, MESSAGE_HANDLER);
    if (status != LUA_OK)
        recover(machine, status == LUA_ERRMEM);
    return status == LUA_OK;
}

vm *vm_new(weir_host *host, const vm_settings *settings) {
    vm *machine = must_allocate(sizeof *machine);
    machine->host = host;
    machine->settings = *settings;
    machine->unlimited = true; /* so nothing here can raise an error */
    lua_State *lua = machine->lua = lua_newstate(allocate, machine);
    *(vm **)lua_getextraspace(lua) = machine;
    lua_gc(lua, LUA_GCSTOP);
    for (int i = 0; i < ANCHOR_COUNT; i++) {
        lua_newtable(lua);
        machine->anchors[i] = luaL_ref(lua, LUA_REGISTRYINDEX);
    }
    lua_newuserdatauv(lua, BALLAST, 0);
    vm_store(lua, ANCHOR_BALLAST);
    sandbox_open(lua);
    proxy_open(lua);
    library_open(lua);
    lua_settop(lua, 0);
    lua_pushcfunction(lua, vm_describe_error);
    lua_gc(lua, LUA_GCRESTART);
    machine->unlimited = false;

    machine->watch.timeout = settings->timeout;
    machine->watch.lua = lua;
    machine->watch.hook = hook;
    watchdog_add(&machine->watch);
    return machine;
}

void vm_free(vm *machine) {
    if (!machine)
        return;
    watchdog_remove(&machine->watch);
    lua_close(machine->lua);
    spares_free(&machine->spares);
    free(machine);
}

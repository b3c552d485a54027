/* A sandboxed interpreter with limits on time and memory. A function that takes a lua_State may
 * raise a Lua error, and so must run inside vm_protect(). */
#ifndef WEIR_LUA_VM_H
#define WEIR_LUA_VM_H

#include <lauxlib.h>
#include <lua.h>
#include <weir.h>

#include "spares.h"
#include "watchdog.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define VM_DEFAULT_TIMEOUT 5000 /* milliseconds */
#define VM_DEFAULT_MEMORY (INT64_C(256) << 20)

enum {
    VM_ERROR_SIZE = 1024,
    VM_HOOK_INTERVAL = 10000, /* instructions between looks at the time, in a coroutine */
    VM_SLOT_CACHE_BITS = 8,
    VM_SLICE_SCRATCH = 1 << 20, /* a source gives way once it has taken this much */
};

/* Lua values that C code keeps; see vm_push(). Each starts as an empty table. */
typedef enum vm_anchor {
    ANCHOR_PROXY_METATABLE,
    ANCHOR_ARRAY_METATABLE, /* marks the tables given to weir.array */
    ANCHOR_VIEWS,           /* the proxies that point into the host's memory */
    ANCHOR_SLOT_KEYS,       /* the strings whose addresses are in the slot cache */
    ANCHOR_MAPPINGS,
    ANCHOR_SPELLINGS, /* the digits of numbers that were copied into plain tables */
    ANCHOR_FUNCTIONS, /* what the script returned, by script_function; or the expression */
    ANCHOR_CONTEXT,
    ANCHOR_LENT_PROXY,
    ANCHOR_STATES,     /* the live tables of state.c */
    ANCHOR_VOCABULARY, /* the names in the script's source */
    ANCHOR_BALLAST,
    ANCHOR_COUNT,
} vm_anchor;

/* Why a call failed, where that decides what happens next. */
typedef enum vm_fault {
    FAULT_SCRIPT,  /* an error, or a limit */
    FAULT_REQUEST, /* a request got no reply */
    FAULT_STAGE,   /* weir.fail */
    FAULT_FULL,    /* what the script keeps leaves no memory for its calls */
} vm_fault;

typedef struct vm_settings {
    const char *name;   /* of the script, for messages; NULL for expressions */
    const char *folder; /* where `require` looks; may be NULL */
    int64_t timeout, memory;
    bool trusted;
    bool quiet; /* print and weir.log say nothing */
    const struct script
        *script; /* has the modules that `require` finds first; NULL if `folder` is */
} vm_settings;

/* Where a lasting shape has a field, by the address of the Lua string that names it. */
typedef struct vm_slot {
    const weir_shape *shape;
    const void *key;
    const weir_shape *extended; /* if it has none: the shape with that field, once needed */
    int32_t slot;
} vm_slot;

typedef struct vm {
    lua_State *lua;
    weir_host *host;
    struct stage *stage; /* NULL for an expression, and while a script is first examined */
    vm_settings settings;
    watch watch;

    struct waiter *waiter; /* of the current call; NULL where nothing can wait */

    spares spares;
    size_t memory_used;
    size_t scratch_used; /* of the host's, by the current call; it has the same limit */
    bool unlimited;      /* while weir's own bookkeeping runs */
    bool untimed;        /* while a source runs */
    bool may_pause;      /* an untimed call that takes long may be made to yield anywhere */
    bool interrupted;    /* the call has failed, whatever it catches; `error` says why */
    vm_fault fault;
    int shortages;          /* calls in close succession that found the memory full */
    uint64_t last_shortage; /* the watch's `call` at the last of them */

    int anchors[ANCHOR_COUNT];
    const void *proxy_metatable;
    int view_count;
    int mapping_count;
    bool has_spellings;
    unsigned slot_misses;
    vm_slot slots[1 << VM_SLOT_CACHE_BITS];

    void (*body)(lua_State *, void *);
    void *argument;
    char error[VM_ERROR_SIZE];
} vm;

/* As realloc(), but like the host it ends the process when memory runs out. */
void *must_resize(void *memory, size_t size);
void *must_allocate(size_t size); /* zeroed */
char *must_copy(weir_text text);  /* with a NUL behind it */

vm *vm_new(weir_host *host, const vm_settings *settings);
void vm_free(vm *machine);

/* Runs `body` on an empty stack. If it raises an error, the current call ends, and the result is
 * false with the cause in `error`. */
bool vm_protect(vm *machine, void (*body)(lua_State *, void *), void *argument);

/* Around each call of a user's code, inside vm_protect(). The end raises an error if the call ran
 * out of time, and moves the records that it may have kept out of the host's memory. */
static inline void vm_begin_call(vm *machine) {
    machine->scratch_used = 0;
    machine->fault = FAULT_SCRIPT;
    watch_start(&machine->watch, machine->settings.timeout);
}
void vm_end_call(lua_State *lua);

void vm_extend_error(vm *machine, const char *more);

/* Whether the last call's failure is more than its record's. */
static inline bool vm_fails_stage(const vm *machine) {
    return machine->fault == FAULT_STAGE || machine->fault == FAULT_FULL;
}

/* As vm_end_call(), for a call that will go on later. It raises no error. */
void vm_suspend_call(lua_State *lua);

/* The message handler for a protected call: it makes text of whatever was raised. */
int vm_describe_error(lua_State *lua);

/* Fails the current call for having taken too long; `verb` says how. */
int vm_time_out(lua_State *lua, const char *verb);

/* Raises an error if the current call has failed or is out of time. For long loops in C. */
void vm_check_time(lua_State *lua);

/* Fails the current call with the message on top of the stack, in a way that pcall cannot undo. */
int vm_interrupt(lua_State *lua);

/* Has a script's own coroutine look at the time now and then: the watchdog does not reach it. */
void vm_watch_coroutine(lua_State *coroutine);

/* Counts host memory that the current call takes, and raises an error past the limit. */
void vm_charge(lua_State *lua, size_t size);

static inline vm *vm_of(lua_State *lua) {
    return *(vm **)lua_getextraspace(lua);
}

static inline weir_host *vm_host(lua_State *lua) {
    return vm_of(lua)->host;
}

static inline void *vm_scratch(lua_State *lua, size_t size) {
    vm_charge(lua, size);
    return weir_scratch(vm_host(lua), size);
}

static inline weir_text vm_scratch_text(lua_State *lua, weir_text text) {
    return (weir_text){text.size ? memcpy(vm_scratch(lua, text.size), text.data, text.size) : "",
                       text.size};
}

/* A shape that does not last takes scratch memory too. */
static inline const weir_shape *vm_shape(lua_State *lua, const weir_text *names, size_t count) {
    const weir_shape *shape = weir_shape_of(vm_host(lua), names, count);
    for (size_t i = 0; !shape->lasting && i < count; i++)
        vm_charge(lua, 4 * sizeof *names + 2 * names[i].size);
    return shape;
}

static inline weir_record *vm_record(lua_State *lua, const weir_shape *shape) {
    vm_charge(lua, sizeof(weir_record) + shape->count * sizeof(weir_value));
    return weir_record_new(vm_host(lua), shape);
}

static inline void vm_push(lua_State *lua, vm_anchor anchor) {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, vm_of(lua)->anchors[anchor]);
}

/* Has the table of an anchor hold its keys ("k") or its values ("v") weakly. */
static inline void vm_weaken(lua_State *lua, vm_anchor anchor, const char *mode) {
    vm_push(lua, anchor);
    lua_createtable(lua, 0, 1);
    lua_pushstring(lua, mode);
    lua_setfield(lua, -2, "__mode");
    lua_setmetatable(lua, -2);
    lua_pop(lua, 1);
}

/* Keeps scripts from getting or replacing the metatable on top of the stack, so that its methods
 * see only the objects that they were made for. */
static inline void vm_hide_metatable(lua_State *lua) {
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
}

/* Gives the table on top of the stack a hidden metatable of its own. */
static inline void vm_set_methods(lua_State *lua, const luaL_Reg *methods) {
    lua_newtable(lua);
    luaL_setfuncs(lua, methods, 0);
    vm_hide_metatable(lua);
    lua_setmetatable(lua, -2);
}

/* Pops a value, which must not be nil, into an anchor. */
static inline void vm_store(lua_State *lua, vm_anchor anchor) {
    lua_rawseti(lua, LUA_REGISTRYINDEX, vm_of(lua)->anchors[anchor]);
}

/* The string at `index`; a number there becomes one. */
static inline weir_text vm_text(lua_State *lua, int index) {
    weir_text text;
    text.data = luaL_checklstring(lua, index, &text.size);
    return text;
}

static inline void vm_push_text(lua_State *lua, weir_text text) {
    lua_pushlstring(lua, text.data, text.size);
}

/* The same, for text that goes on as a C string. */
static inline const char *vm_string(lua_State *lua, int index) {
    weir_text text = vm_text(lua, index);
    if (strlen(text.data) != text.size)
        luaL_error(lua, "the text holds a NUL byte");
    return text.data;
}

/* Raises the host's last refusal as a Lua error. */
static inline int vm_refuse(lua_State *lua) {
    return luaL_error(lua, "%s", weir_error(vm_host(lua)));
}

#endif

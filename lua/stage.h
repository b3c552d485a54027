/* A script, and an instance of it in a stage: what all kinds of plugin share. */
#ifndef WEIR_LUA_STAGE_H
#define WEIR_LUA_STAGE_H

#include "convert.h"
#include "lexer.h"
#include "script.h"
#include "state.h"
#include "wait.h"

typedef enum script_function {
    SCRIPT_OPEN,
    SCRIPT_CLOSE,
    SCRIPT_RUN,
    SCRIPT_PROCESS,
    SCRIPT_ON_TIMER,
    SCRIPT_ON_RECORD,
    SCRIPT_WRITE,
    SCRIPT_PREPARE,
    SCRIPT_COMMIT,
    SCRIPT_ABORT,
    SCRIPT_ADD,
    SCRIPT_MERGE,
    SCRIPT_RESULT,
    SCRIPT_DECODE,
    SCRIPT_ENCODE,
    SCRIPT_FUNCTION_COUNT,
} script_function;

typedef struct script_module {
    const struct script_module *next;
    const char *path;
    weir_text source;
} script_module;

/* Constant once it is loaded, and shared by all instances. */
typedef struct script {
    weir_plugin plugin;
    const char *chunk; /* "@" and the file's name */
    const char *folder;
    weir_text source;             /* read once, so that instances agree */
    const script_module *modules; /* the same for those that its top level requires */
    script_observer observer;     /* zeroed once it is loaded */
    const token *tokens;
    bool has[SCRIPT_FUNCTION_COUNT];
    bool endless, ordered;
    size_t option_count; /* its own, which come first in the plugin's table */
    const char **ports;
    size_t port_count;

    void **blocks; /* the memory that all this points to */
    size_t block_count;
} script;

typedef struct emission {
    struct emission *next;
    const weir_record *record;
    int32_t port;
    const char *refusal; /* why it is set aside instead, if there is no port */
} emission;

/* One call of a script's function. */
typedef struct call {
    waiter waiter; /* first, since it stands for the call in weir_defer() */
    script_function function;
    const weir_row *row; /* may be NULL */
    const weir_timer *timer;
    emission *emitted, *last_emitted; /* held back until it has succeeded */
    weir_value *state;                /* the key's, once it has been asked for */

    /* Of a call that runs on a coroutine. */
    weir_timer own_timer;
    lua_State *thread;
    bool failed;
    struct call *next_spare;
} call;

typedef union script_setting {
    weir_setting single;
    weir_list list;
} script_setting;

typedef struct stage {
    int64_t timeout, memory;
    bool trusted, parallel;
    weir_list fallback;
    weir_http_rules http;

    const script *script;
    weir_host *host;
    vm *machine;
    bool opened, waits;
    const char *stateless; /* why it has no state or timers, or NULL */
    weir_field **fallback_fields;
    bool has_fallback, has_warned;
    proxy *lent;
    script_states states;

    call *call; /* the current one */
    call plain; /* is that, unless it runs on a coroutine */
    call *spare_calls;

    /* A source's. */
    call *run;
    int emit_count; /* in this read() */
    int64_t slice_start;
    bool emits_alone; /* each emit ends a read() */

    script_setting settings[]; /* of the script's own options */
} stage;

/* script.c */

/* Runs the top level, stores its functions in ANCHOR_FUNCTIONS, and pushes its table. */
void script_run_top_level(lua_State *lua, const script *loaded);
/* As luaL_loadfilex() for text, but gives a module as it was when the script was loaded. */
int script_load_module(lua_State *lua, const char *path);
const char *script_function_name(script_function function);
weir_text script_skip_bom(weir_text text);
/* Zeroed memory, and a copy of a string, that last as long as the script. */
void *script_allocate(script *loaded, size_t size);
const char *script_keep(script *loaded, const char *string);

/* options.c: both take the script's table on top of the stack. */
void script_declare_options(lua_State *lua, script *loaded);
void script_push_options(lua_State *lua, const stage *self);

/* context.c: takes the options from the top of the stack, and stores ctx in ANCHOR_CONTEXT. */
void script_make_context(lua_State *lua);
/* Sends on what the call has emitted. */
void script_deliver(stage *self, const call *finished);
void script_hold_emission(lua_State *lua, call *current, emission held);

/* Each fills in the descriptor for its kind. False if the script is of another. */
bool script_as_source(script *loaded);
bool script_as_transform(script *loaded);
bool script_as_sink(script *loaded);
bool script_as_trigger(script *loaded);
bool script_as_reducer(script *loaded);
bool script_as_format(script *loaded);

/* source.c: ctx:emit in a source, without its ctx. */
int script_emit_from_source(lua_State *lua);

/* transform.c: for a sink too. */
weir_status script_configure_rows(void *self, weir_host *host, weir_setup *setup);
weir_status script_process_rows(void *self, weir_host *host, const weir_row *rows, size_t count);
weir_status script_resume_row(void *self, weir_host *host, const weir_row *row, void *data);

/* task.c: calls that run on a coroutine. */

call *script_take_task(lua_State *lua);
void script_spare_task(stage *self, call *task);
/* Starts the task with a function and so many arguments from the stack, or with -1 goes on with it.
 * True, with its result pushed, once it has returned. Its error is raised here. */
bool script_run_task(lua_State *lua, call *task, int arguments);

/* stage.c */

weir_status script_configure(void *self, weir_host *host, weir_setup *setup);
weir_status script_open(void *self, weir_host *host);
void script_close(void *self, weir_host *host);

/* Begins a callback, in which nothing waits unless it says so. */
weir_status script_enter(stage *self, weir_host *host);

/* Runs `body` in a callback that may block, and fails the stage if it raises an error. */
weir_status script_run_blocking(stage *self, weir_host *host, void (*body)(lua_State *, void *),
                                void *argument);

/* A body that calls the script_function at this address with just ctx. */
void script_call_alone(lua_State *lua, void *function);

/* Makes a call current and starts its clock. */
static inline void script_begin(stage *self, call *next, script_function function,
                                const weir_row *row) {
    self->call = next;
    next->function = function;
    next->row = row;
    next->timer = NULL;
    next->emitted = NULL;
    next->state = NULL;
    vm_begin_call(self->machine);
}

static inline void script_push_function(lua_State *lua, script_function function) {
    vm_push(lua, ANCHOR_FUNCTIONS);
    lua_rawgeti(lua, -1, function + 1);
    lua_replace(lua, -2);
}

/* Begins the plain call and pushes its function. */
void script_begin_plain(lua_State *lua, script_function function, const weir_row *row);

/* Pushes the record for the kind's main function. */
static inline void script_push_record(lua_State *lua, const stage *self,
                                      const weir_record *record) {
    if (self->lent) {
        proxy_lend(self->lent, record);
        vm_push(lua, ANCHOR_LENT_PROXY);
    } else {
        proxy_push(lua, weir_nested(record));
    }
}

/* Calls the function under so many arguments, with ctx after them, for one result. */
static inline void script_call(lua_State *lua, int arguments) {
    vm_push(lua, ANCHOR_CONTEXT);
    lua_call(lua, arguments + 1, 1);
}

/* The result on top of the stack as a record; NULL for nil and false. */
const weir_record *script_result(lua_State *lua);

/* Fails the stage with the last call's error. */
weir_status script_fail(stage *self);

/* Sets aside the row, which may be NULL, for that error, unless it fails the stage. */
weir_status script_reject(stage *self, const weir_row *row);

#endif

/* weir.sleep and weir.http: waiting that looks blocking. */
#ifndef WEIR_LUA_WAIT_H
#define WEIR_LUA_WAIT_H

#include "vm.h"

typedef enum wait_manner {
    WAIT_REFUSED,
    WAIT_BLOCKS, /* in a callback that may block */
    WAIT_DEFERS, /* the call's coroutine yields, and the waiter is the data of weir_defer() */
    WAIT_WAKES,  /* a source's coroutine yields, having asked to be woken */
} wait_manner;

/* One call's part in waiting. */
typedef struct waiter {
    wait_manner manner;
    const weir_http_rules *rules;
    bool waiting;      /* is why its coroutine has yielded */
    int64_t remaining; /* of its timeout */
    int64_t since;     /* when that was last brought up to date */
    weir_exchange *exchange;
} waiter;

static inline void wait_begin(waiter *call, const vm *machine) {
    call->remaining = machine->settings.timeout;
    call->since = watchdog_clock();
    call->waiting = false;
}

int wait_sleep(lua_State *lua);

/* Makes a request whose `timeout` is 0 or the script's own, and returns, as a C function does, what
 * wait_push_reply() pushes. */
int wait_for_reply(lua_State *lua, weir_request *request);

/* Pushes the table weir.http. */
void wait_push_http(lua_State *lua);
void wait_push_reply(lua_State *lua, const weir_reply *reply);

#endif

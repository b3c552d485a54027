/* One thread that interrupts Lua calls which outlast their timeout. A call pays three plain stores
 * for it, and the thread sleeps while no call runs. */
#ifndef WEIR_LUA_WATCHDOG_H
#define WEIR_LUA_WATCHDOG_H

#include <lua.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct watch {
    _Atomic uint64_t call;     /* counts starts and ends, so it is odd while a call runs */
    _Atomic uint64_t overdue;  /* the value of `call` that ran out of time, or 0 */
    _Atomic int64_t allowance; /* milliseconds that the call may run */
    int64_t timeout;           /* the usual allowance, which sets how often the watchdog looks */
    lua_State *_Atomic lua;    /* the thread that the call runs on */
    lua_Hook hook;             /* set on it, for every instruction and call, once it is overdue */

    /* The watchdog's own. */
    struct watch *next;
    uint64_t seen;
    int64_t seen_since;
} watch;

extern atomic_bool watchdog_dozing;

/* Milliseconds on a clock that is cheap to read and never goes back. */
int64_t watchdog_clock(void);

void watchdog_add(watch *watched);
void watchdog_remove(watch *watched);
void watchdog_wake(void);

void watchdog_wait(void);

/* Setting a hook walks the interpreter's call frames, so it calls this before it frees anything. */
static inline void watch_before_freeing(const watch *watched) {
    if (atomic_load_explicit(&watched->overdue, memory_order_relaxed))
        watchdog_wait();
}

static inline uint64_t watch_call(const watch *watched) {
    return atomic_load_explicit(&watched->call, memory_order_relaxed);
}

static inline void watch_start(watch *watched, int64_t allowance) {
    atomic_store_explicit(&watched->allowance, allowance, memory_order_relaxed);
    atomic_store_explicit(&watched->call, (watch_call(watched) + 1) | 1, memory_order_relaxed);
    if (atomic_load_explicit(&watchdog_dozing, memory_order_relaxed))
        watchdog_wake();
}

static inline void watch_stop(watch *watched) {
    atomic_store_explicit(&watched->call, (watch_call(watched) | 1) + 1, memory_order_relaxed);
}

static inline bool watch_is_overdue(const watch *watched) {
    uint64_t overdue = atomic_load_explicit(&watched->overdue, memory_order_relaxed);
    return overdue && overdue == watch_call(watched);
}

#endif

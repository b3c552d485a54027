#include "watchdog.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LONGEST_TICK = 100, /* milliseconds */
    TICKS_PER_TIMEOUT = 16,
};

atomic_bool watchdog_dozing = true;

/* Held while the thread is started or joined; taken before `lock`. */
static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t woken;
static pthread_t thread;
static watch *watches; /* the thread runs while there are any */

static int64_t milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t watchdog_clock(void) {
    return milliseconds(CLOCK_MONOTONIC_COARSE);
}

/* Returns whether the interpreter is in use. The hook follows a tick after the verdict, by when
 * the allocator has seen that. */
static bool inspect(watch *watched, int64_t now) {
    uint64_t call = watch_call(watched);
    if (call != watched->seen) {
        atomic_store(&watched->overdue, 0);
        watched->seen = call;
        watched->seen_since = now;
        return true;
    }
    if (call % 2 == 0)
        return false;
    if (atomic_load(&watched->overdue) == call)
        lua_sethook(watched->lua, watched->hook, LUA_MASKCALL | LUA_MASKCOUNT, 1);
    else if (now - watched->seen_since > watched->allowance)
        atomic_store(&watched->overdue, call);
    return true;
}

static int64_t tick_length(void) {
    int64_t tick = LONGEST_TICK;
    for (const watch *watched = watches; watched; watched = watched->next)
        if (watched->timeout / TICKS_PER_TIMEOUT < tick)
            tick = watched->timeout / TICKS_PER_TIMEOUT;
    return tick > 0 ? tick : 1;
}

/* Returns how long it waited, leaving out any time for which the process was suspended. */
static int64_t wait_a_tick(void) {
    int64_t tick = tick_length(), start = milliseconds(CLOCK_MONOTONIC), end = start + tick;
    pthread_cond_timedwait(&woken, &lock, &(struct timespec){end / 1000, end % 1000 * 1000000});
    int64_t waited = milliseconds(CLOCK_MONOTONIC) - start;
    return waited < tick + LONGEST_TICK ? waited : tick;
}

/* Callers use no fence, so one may start just as the watchdog dozes off and miss that. It
 * therefore looks once more, a tick later, before it sleeps for good. */
static void *patrol(void *unused) {
    int64_t now = 0;
    pthread_mutex_lock(&lock);
    while (watches) {
        bool active = false;
        for (watch *watched = watches; watched; watched = watched->next)
            active |= inspect(watched, now);
        bool was_dozing = atomic_exchange(&watchdog_dozing, !active);
        if (was_dozing && !active)
            pthread_cond_wait(&woken, &lock);
        else
            now += wait_a_tick();
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* The thread blocks every signal, so that they reach the host's threads. */
static void start_thread(void) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&woken, &monotonic);
    pthread_condattr_destroy(&monotonic);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, patrol, NULL) != 0) {
        (void)fputs("weir: cannot start a thread\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void watchdog_add(watch *watched) {
    pthread_mutex_lock(&lifecycle);
    pthread_mutex_lock(&lock);
    watched->next = watches;
    watches = watched;
    if (watched->next)
        pthread_cond_signal(&woken);
    else
        start_thread();
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&lifecycle);
}

void watchdog_remove(watch *watched) {
    pthread_mutex_lock(&lifecycle);
    pthread_mutex_lock(&lock);
    watch **link = &watches;
    while (*link != watched)
        link = &(*link)->next;
    *link = watched->next;
    bool last = !watches;
    pthread_cond_signal(&woken);
    pthread_mutex_unlock(&lock);
    if (last) {
        pthread_join(thread, NULL);
        pthread_cond_destroy(&woken);
    }
    pthread_mutex_unlock(&lifecycle);
}

void watchdog_wake(void) {
    pthread_mutex_lock(&lock);
    atomic_store(&watchdog_dozing, false);
    if (watches)
        pthread_cond_signal(&woken);
    pthread_mutex_unlock(&lock);
}

void watchdog_wait(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

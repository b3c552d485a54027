/* State and timers. The host owns both, and checkpoints them together with the sources' positions.
 *
 * They belong to the current key: that of the rows or the timer being handled. A stage with no
 * `key`, a source and a sink have one key, which is current from open() on. A WEIR_PARALLEL
 * transform and a format have no state.
 *
 * api.h has the rules on threads, ownership and errors that hold where nothing else is said.
 *
 * While no key is current, weir_state(), weir_forget(), weir_timer_set(), weir_held_rows() and
 * weir_release() fail the run. weir_state() then gives zeroed scratch memory.
 */
#ifndef WEIR_STATE_H
#define WEIR_STATE_H

#include "api.h"

/* The plugin's state for the current key: `state.size` bytes, aligned to 8 and zeroed at first. It
 * stays at this address until it is dropped. Ask again in each callback that changes it, since that
 * is what puts it in the next checkpoint. */
static inline void *weir_state(weir_host *host) {
    return host->api->state(host);
}

/* Drops the plugin's state for the current key. Its timers stay. */
static inline void weir_forget(weir_host *host) {
    host->api->forget(host);
}

/* Memory for state to point to, aligned to 8 and counted in the state budget. As realloc(), but the
 * caller remembers the size, and a new size of 0 frees. What is left is freed with the instance. */
static inline void *weir_resize(weir_host *host, void *memory, size_t old_size, size_t new_size) {
    return host->api->resize(host, memory, old_size, new_size);
}

/* Such memory, zeroed. `size` must not be 0. */
static inline void *weir_allocate(weir_host *host, size_t size) {
    return memset(weir_resize(host, NULL, 0, size), 0, size);
}

/* Frees such memory, or NULL, given the size that it last had. */
static inline void weir_free(weir_host *host, void *memory, size_t size) {
    weir_resize(host, memory, size, 0);
}

/* A deep copy in such memory, which lasts until it is given to weir_discard(). */
static inline weir_value weir_keep(weir_host *host, weir_value value) {
    return value.type < WEIR_DIGITS ? value : host->api->keep(host, value);
}

/* Frees what weir_keep() gave to this instance, once. */
static inline void weir_discard(weir_host *host, weir_value kept) {
    if (kept.type >= WEIR_DIGITS)
        host->api->discard(host, kept);
}

/* Transform with no `key`: makes this key current until the callback returns, so that state can be
 * split up by keys of the plugin's own. The bytes are copied; weir_key() gives them as field 0. In
 * any other stage it fails the run. */
static inline void weir_select(weir_host *host, weir_text key) {
    host->api->select(host, key);
}

/* One field of the current key, as text or null. Borrowed until the callback returns. */
static inline weir_value weir_key(weir_host *host, size_t index) {
    return host->api->key(host, index);
}

/* A clock's time. In a transform it is the time of the current row's or timer's turn, which does
 * not depend on how long the pipeline took to get there. */
static inline int64_t weir_now(weir_host *host, weir_clock clock) {
    return host->api->now(host, clock);
}

/* Whether it is the end of the input that releases the current row or timer. */
static inline bool weir_ending(weir_host *host) {
    return host->api->ending(host);
}

/* Transform, trigger: asks for a call once the clock reaches `time`. Equal timers are one. They
 * fire by time, then key. One that is already due fires when the callback returns, or on the other
 * clocks a millisecond later. At the end of the input all fire, those on the event clock first. It
 * fails the run unless the transform has on_timer() and is not parallel. */
static inline void weir_timer_set(weir_host *host, weir_clock clock, int64_t time, uint32_t tag) {
    host->api->timer(host, clock, time, tag);
}

/* WEIR_SINGLE transform: keeps the watermark that it passes on below `time`, until it is called
 * with another; WEIR_TIME_END lets go. While it holds, the run does not end, and timers on the wall
 * clock wait for their time. A hold is not saved: set it again in load() or open(). Without
 * WEIR_SINGLE it may fail the run. */
static inline void weir_hold(weir_host *host, int64_t time) {
    host->api->hold(host, time);
}

/* An ordered transform's rows are held until the watermark is within 1 ms of them. A row that
 * arrives later than that passes at once. */
struct weir_held {
    weir_row row;
    int64_t arrived; /* on the quiet clock */
};

/* When the current row arrived, on the quiet clock. */
static inline int64_t weir_arrived(weir_host *host) {
    return host->api->arrived(host);
}

/* In on_timer(): the current key's held rows, in order. Valid until weir_release(). */
static inline const weir_held *weir_held_rows(weir_host *host, size_t *count) {
    return host->api->held(host, count);
}

/* In on_timer(): calls process() now for the current key's held rows with times up to `until`.
 * Gives WEIR_OK unless the run has failed. */
static inline weir_status weir_release(weir_host *host, int64_t until) {
    return host->api->release(host, until);
}

#endif

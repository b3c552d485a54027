/* Waiting without blocking, for transforms and sinks with WEIR_WAITS.
 *
 * A call is the work on one row or timer. While it is deferred, other rows go on: up to the stage's
 * `concurrency` wait at once, one for each key. The host puts their results back in input order,
 * holds the watermark behind them, and takes a checkpoint only once those that have used state have
 * finished. The row and all scratch memory of a call stay valid until it finishes.
 *
 * api.h has the rules on threads, ownership and errors that hold where nothing else is said.
 */
#ifndef WEIR_CALL_H
#define WEIR_CALL_H

#include "api.h"

/* In process(), on_timer() and resume(): the current row or timer is not finished. Once the call is
 * completed, resume() runs with `data` and with its key current. It may defer again. If the run
 * ends first, resume() does not run, and `data` is for close() to release. The call is the host's,
 * and is gone once it is completed. It fails the run, and gives NULL, without WEIR_WAITS or if this
 * turn has deferred already. */
static inline weir_call *weir_defer(weir_host *host, void *data) {
    return host->api->defer(host, data);
}

/* Completes a deferral, once. Any thread may call this, until close() returns. A NULL call is
 * ignored. */
static inline void weir_complete(weir_host *host, weir_call *call) {
    host->api->complete(host, call, 0);
}

/* The same, after so many milliseconds. */
static inline void weir_complete_after(weir_host *host, weir_call *call, int64_t delay) {
    host->api->complete(host, call, delay);
}

/* The rest is for stages with WEIR_BLOCKS. */

/* In process(), with `first_batch`: these `count` rows took `load` times as long as a call should.
 * The host sizes later batches by that, since a checkpoint waits for those that are under way. */
static inline void weir_pace(weir_host *host, size_t count, double load) {
    host->api->pace(host, count, load);
}

/* Whether a long call should return unfinished, since nothing that it does will count: the run has
 * failed, or a stop has waited some seconds and can fall back on the last checkpoint. Any thread
 * may ask, from open() to close(). It is true in a close() that follows no run. */
static inline bool weir_abandoned(weir_host *host) {
    return host->api->abandoned(host);
}

/* Whether batches are queueing for a later stage, so that working faster would be of no use. Any
 * thread may ask, from open() to close(). */
static inline bool weir_held_up(weir_host *host) {
    return host->api->held_up(host);
}

/* In open() and close(), which never overlap within a stage: a pointer, NULL at first, that all its
 * instances see. None is freed before all are closed. What it points to is the plugin's to free.
 * With no run, as in `weir check`, it is always NULL. */
static inline void **weir_shared(weir_host *host) {
    return host->api->shared(host);
}

#endif

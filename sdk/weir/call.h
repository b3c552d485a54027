/* Waiting without blocking, for transforms and sinks with WEIR_WAITS.
 *
 * A call is the work on one row or timer. While it is deferred, other rows go on: up to the stage's
 * `concurrency` wait at once, one for each key. The host puts their results back in input order,
 * holds the watermark behind them, and takes a checkpoint only once those that have used state have
 * finished. The row and all scratch memory of a call stay valid until it finishes.
 */
#ifndef WEIR_CALL_H
#define WEIR_CALL_H

#include "api.h"

/* In process(), on_timer() and resume(): the current row or timer is not finished. Once the call is
 * completed, resume() runs with `data` and with its key current. It may defer again. If the run
 * ends first, resume() does not run, and `data` is for close() to release. */
static inline weir_call *weir_defer(weir_host *host, void *data) {
    return host->api->defer(host, data);
}

/* Completes a deferral, once. Any thread may call this, until close() returns. */
static inline void weir_complete(weir_host *host, weir_call *call) {
    host->api->complete(host, call, 0);
}

/* The same, after so many milliseconds. */
static inline void weir_complete_after(weir_host *host, weir_call *call, int64_t delay) {
    host->api->complete(host, call, delay);
}

#endif

/* The libuv loop, on a thread of its own, and the ways to it from other threads. */
#ifndef IO_LOOP_H
#define IO_LOOP_H

#include <stdbool.h>
#include <uv.h>

struct loop;

struct loop *loop_start(void);
/* Closes the handles that are still open. */
void loop_stop(struct loop *loop);

/* Has `task` run on the loop's thread, after those posted before it. */
void loop_post(struct loop *loop, void (*task)(uv_loop_t *, void *), void *data);
/* The same, and waits for it. */
void loop_call(struct loop *loop, void (*task)(uv_loop_t *, void *), void *data);

/* A wake-up, by time or by input, that any one thread can arm without a trip through the loop. */
struct watch;

/* `wake` runs on the loop's thread, once for each arming, and never after watch_free(). */
struct watch *watch_new(struct loop *loop, void (*wake)(void *), void *data);
void watch_free(struct watch *watch);
/* Replaces the time that was set before. `delay` may be NEVER. */
void watch_after(struct watch *watch, int64_t delay);
/* Replaces the descriptor, which must stay open until then; -1 for none. */
void watch_readable(struct watch *watch, int descriptor);

/* While the clock is driven, only this wakes a watch by time, and on the calling thread. It drives
 * the clock to the first that is due by `until`, and wakes that one. False if there is none. */
bool loop_drive(struct loop *loop, int64_t until);

/* Starts a thread, or exits as for lack of memory. */
pthread_t thread_start(void *(*run)(void *), void *data);

#endif

/* The turns of a lane whose plugin may defer; weir/call.h says what they promise. */
#ifndef ENGINE_CALLS_H
#define ENGINE_CALLS_H

#include "engine/lane.h"

struct calls *calls_new(struct lane *lane);
/* No completion has any effect after this. */
void calls_stop(struct calls *calls);
void calls_free(struct calls *calls);
void calls_offer(weir_api *api);

/* Queues a turn for the current key, with a copy of its row or timer. */
void calls_submit(struct calls *calls, const weir_row *row, const weir_timer *timer);
/* Starts and resumes what it can, and moves the results that may leave to the lane's batch. */
void calls_advance(struct calls *calls);
/* Starts only the calls that the barrier must wait for, until this is called with NULL. */
void calls_await(struct calls *calls, const struct barrier *barrier);
/* Whether calls_advance() would start one. */
bool calls_can_start(const struct calls *calls);

/* Whether the lane must wait before it submits more. */
bool calls_are_full(const struct calls *calls);
bool calls_are_pending(const struct calls *calls);
/* Whether one waits for something other than the clock. */
bool calls_are_out(struct calls *calls);
/* The watermark behind the oldest call, or else `otherwise`. */
int64_t calls_watermark(const struct calls *calls, int64_t otherwise);

/* A call that has used no state is saved as its row, and made again after a restart. So one that
 * hangs holds up no checkpoint. A barrier must wait for any other, and the final one for all that
 * have started, so that a stop repeats no request. */
bool calls_can_be_saved(const struct calls *calls);
weir_value calls_save(const struct calls *calls, struct arena *arena);
void calls_restore(struct calls *calls, weir_value saved);

#endif

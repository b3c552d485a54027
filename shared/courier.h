/* The outbox's side on the link's thread. */
#ifndef SHARED_COURIER_H
#define SHARED_COURIER_H

#include "outbox.h"

/* Before the link starts: finds the refusals, from number `reported` on, of messages that an
 * earlier run had not passed. */
bool courier_recall_refusals(struct outbox *outbox, uint64_t reported);
/* One connection's worth of deliveries. */
void courier_session(void *outbox);

/* Under the outbox's lock: waits for a change, for so many milliseconds at most. False if none
 * came. */
bool outbox_await(struct outbox *outbox, int64_t delay);

#define STATE_IS_BEHIND                                                                            \
    "more has been delivered than this checkpoint knows of, so the state is from a backup or is "  \
    "shared with another machine. To send all that follows it, even if that repeats records, "     \
    "drop this stage's state with `weir state reset`"

#endif

/* The replicas that a stage's instances share, and the thread that keeps their number right. */
#ifndef PROCESS_CREW_H
#define PROCESS_CREW_H

#include "pool.h"

/* `pool` is that of the first instance, whose program is open. NULL, with errno, if it fails. */
struct crew *crew_new(struct pool *pool);
/* Stops all replicas. */
void crew_free(struct crew *crew);

/* Waits its turn for a replica, whose child may not be running. */
struct replica *crew_borrow(struct crew *crew);
void crew_return(struct crew *crew, struct replica *replica);

/* These are for whoever has borrowed the replica. False, with its fate, if it does not start. */
bool crew_start(struct crew *crew, struct replica *replica);
void crew_stop(struct crew *crew, struct replica *replica, int64_t grace);

#endif

/* Replicas of a program that answers records, whatever the protocol.
 *
 * The stage has an instance and a thread for each replica that it may have. Each process() borrows
 * a replica and blocks on it, so the host keeps results in input order, and a checkpoint never
 * finds a record half done. The pool starts and stops replicas with the backlog, sends unanswered
 * records again, narrows down and rejects one that keeps killing the program, and sizes the batches
 * by how long they take.
 */
#ifndef PROCESS_POOL_H
#define PROCESS_POOL_H

#include "inquest.h"

struct replica {
    struct child child;
    size_t number; /* from 0, and below `max`; no two that run at once share one */
    /* exchange() may set this if the child failed before it could have seen any of the rows. */
    bool untouched;
    bool has_worked; /* the pool's: its child has been given rows */
    void *data;      /* the protocol's: `replica_size` bytes, zeroed before each start() */
};

/* Each callback is given the instance in which the pool_*() call was made, and start() and stop()
 * may be given any. Those two may run on any thread, beside other callbacks, so they may read only
 * what configure() left, and may not use scratch memory. */
struct protocol {
    size_t replica_size;
    /* Calls child_start() with `program`, and waits until the child can take records. False, after
     * child_blame() if need be, if it does not get that far. */
    bool (*start)(void *self, struct program *program, struct replica *replica);
    /* Sends rows, and emits or rejects for those that are answered, in order and up to the first
     * that is not. Gives their number. If that is not all, the pool stops the replica. It is
     * replaced, too, if this stops its child. Call child_blame() for a fault other than dying, and
     * weir_halt() for one that no restart can mend. */
    size_t (*exchange)(void *self, weir_host *host, struct replica *replica, const weir_row *rows,
                       size_t count);
    /* Releases `data` after the child has been stopped, also if start() failed. May be NULL. */
    void (*stop)(void *self, struct replica *replica);
    /* Runs like stop(), but before a child that works is asked to end. May be NULL. */
    void (*hang_up)(void *self, struct replica *replica);
    /* Takes a row that keeps killing the program, in place of weir_reject(). May be NULL. */
    void (*reject)(void *self, weir_host *host, const weir_row *row, const char *reason);
};

struct timing {
    int64_t rows, time;
};

/* One in each instance. Those of a stage share their replicas. */
struct pool {
    /* Options; see POOL_OPTIONS. */
    struct program program;
    struct inquest inquest;
    const weir_value *replicas;

    /* Set by pool_configure(). */
    int64_t min, max, idle;

    /* The rest is the pool's own. */
    const struct protocol *protocol;
    void *self;
    struct pool *first; /* the instance's whose program and crew all use */
    struct crew *crew;
    struct timing compared;
    int64_t overhead; /* of a batch, in milliseconds; -1 until it is known */
};

#define REPLICAS_OPTION(at)                                                                        \
    {                                                                                              \
        .name = "replicas", .type = WEIR_OPTION_VALUE,                                             \
        .offset = (at) + offsetof(struct pool, replicas),                                          \
        .help = "How many processes: a number, or { min = 0; max = 8; idle = \"5s\"; } to follow " \
                "the backlog (default: 1)"                                                         \
    }

#define POOL_OPTIONS(at, required)                                                                 \
    PROGRAM_OPTIONS((at) + offsetof(struct pool, program), required),                              \
        TIMEOUT_OPTION((at) + offsetof(struct pool, program)),                                     \
        INQUEST_OPTIONS((at) + offsetof(struct pool, inquest)), REPLICAS_OPTION(at)

/* In configure(). Makes the stage WEIR_PARALLEL and WEIR_BLOCKS, which the descriptor must not say:
 * `replicas` takes the place of `concurrency`. */
weir_status pool_configure(struct pool *pool, weir_host *host, weir_setup *setup,
                           const struct protocol *protocol, void *self);
/* In open(). */
weir_status pool_open(struct pool *pool, weir_host *host);
/* In open(), after that: has a replica exchange no rows, until one does so with its child still
 * running. Does nothing in later instances, or if `min` is 0. */
weir_status pool_rehearse(struct pool *pool, weir_host *host);
/* In process(): returns once each row has been answered or rejected. */
weir_status pool_process(struct pool *pool, weir_host *host, const weir_row *rows, size_t count);
/* In close(), whether or not it was opened. The first stops all replicas. */
void pool_close(struct pool *pool);

#endif

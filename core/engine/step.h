/* Steps: the pieces into which stages are cut for the scheduler. They form a graph, with a queue of
 * batches at each inlet. */
#ifndef ENGINE_STEP_H
#define ENGINE_STEP_H

#include "engine/batch.h"

struct step;

/* How far a quick seat may get ahead of a slow one. */
enum {
    TICKETS_PER_SEAT = 8
};

struct inlet {
    struct step *step;
    uint32_t port;        /* of the rows that it takes */
    struct batch **queue; /* a ring */
    size_t first, count, capacity;
    struct batch *current; /* a resumable step's, which it releases and clears when done */
    bool wave_done;        /* it waits for the other inlets to finish the wave */
};

/* The optional hooks that say "locked" run under the engine's lock. */
struct step_type {
    /* Returns the batch to hand on, or NULL. Unless the step is resumable it is given the next
     * batch of its one inlet, which it takes over, and must return one. */
    struct batch *(*run)(struct step *step, struct context *context, struct batch *input);
    bool resumable;
    bool (*ready)(const struct step *step); /* locked; instead of "every inlet has a batch" */
    void (*begin)(struct step *step);       /* locked */
    void (*end)(struct step *step);         /* locked */
    /* Takes back what it noted in a checkpoint. */
    void (*restore)(struct step *step, weir_value notes);
    /* Runs once its contexts are open. */
    void (*open)(struct step *step);
    /* Runs before its contexts are closed, and after. */
    void (*stop)(struct step *step);
    void (*free)(struct step *step);
};

/* One of the places for a thread to run a step in. */
struct seat {
    struct context *context; /* may be NULL */
    bool taken;
    int64_t since;
    bool reported; /* as stuck */
};

/* A type of step begins its own struct with this. */
struct step {
    const struct step_type *type;
    struct engine *engine;
    struct account *account; /* of its stage, or NULL */
    struct inlet *inlets;
    size_t inlet_count;
    VECTOR(struct inlet *) consumers;
    struct seat *seats;
    size_t seat_count, running;
    size_t home;    /* the worker that should run it */
    bool blocks;    /* it does not count against --threads */
    bool claimed;   /* a thread that is no worker wants its context */
    bool parked;    /* it waits for step_wake(); for run() to set */
    bool is_parked; /* the same, under the lock */
    bool woken;
    _Atomic int64_t due[CLOCK_COUNT]; /* when it next needs a wave, by the wall and quiet clocks */
    /* Batches leave in the order in which they came, whichever seat is quicker. */
    uint64_t tickets_given, tickets_served;
    struct batch **finished; /* by ticket, in a ring */
};

/* Adds a zeroed step of `size` bytes to the engine, after those that feed it. */
void *step_new(struct engine *engine, struct account *account, const struct step_type *type,
               size_t size, size_t inlet_count, size_t seat_count);
/* Where a stream of rows can be had. */
struct outlet {
    struct step *step;
    uint32_t port;
};

void step_connect(struct step *step, size_t inlet, struct outlet from);
/* A step with one inlet, and with an instance of a plugin in each seat. */
void *step_for_part(struct account *account, const struct step_type *type, size_t size,
                    struct outlet from, int role, size_t seat_count);
/* Gives a seat its context. */
struct context *step_seat(struct step *step, size_t seat, struct context *context);
/* Ties a context to the step without giving it a seat. */
struct context *step_adopt(struct step *step, struct context *context);
void step_free(struct step *step);

static inline struct context *step_context(const struct step *step) {
    return step->seats->context;
}

/* Has the context emit into `out`, and take its scratch memory from there. */
static inline struct batch *context_direct(struct context *context, struct batch *out) {
    context->out = out;
    context->scratch = &out->arena;
    context->turn.position = 0;
    context->turn.last_position = UINT32_MAX;
    return out;
}

static inline struct batch **inlet_at(const struct inlet *inlet, size_t place) {
    return &inlet->queue[(inlet->first + place) & (inlet->capacity - 1)];
}

void inlet_push(struct inlet *inlet, struct batch *batch);
struct batch *inlet_pop(struct inlet *inlet);

#endif

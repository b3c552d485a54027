/* What is known of a running stage as a whole, across its steps and threads. */
#ifndef ENGINE_ACCOUNT_H
#define ENGINE_ACCOUNT_H

#include <pthread.h>

#include "engine/gauge.h"
#include "engine/step.h"
#include "plan/plan.h"

/* A field that the stage looks for, over all its instances. */
struct sighting {
    const char *name;
    weir_need need;
    bool found, warned;
    bool missed_before;   /* in an earlier run, under settings that may have changed since */
    int64_t missed_since; /* on the steady clock; 0 if no record was searched for it */
    struct nearest nearest;
};

/* Tells of a field that no record has had. While all is `sound`, one that a run that ends needs is
 * the problem, and gives false; any other is a warning. */
bool sighting_report(const struct sighting *sighting, const struct stage *stage, bool sound,
                     struct problem *problem);
/* From an item of "missed" in account_save(). */
struct sighting sighting_from_value(struct arena *arena, weir_value missed);

/* Of records, since the pipeline last started afresh. */
struct counts {
    uint64_t in, out, errors;
    uint64_t unread; /* of those that came out, on ports that nothing reads */
};

/* Logs a table with those of each stage. */
void counts_log(const struct plan *plan, const struct counts *all);

struct account {
    const struct stage *stage;
    struct engine *engine;
    struct step *last;              /* whose batches are the stage's */
    VECTOR(struct step *) keepers;  /* of its state: one, or a lane for each share of the groups */
    struct step *parser;            /* keeps the state of `parse` */
    bool wants_marks, marks_wanted; /* it needs the watermark; a stage after it does */
    struct counts counts, counts_at_barrier; /* under the engine's lock */
    _Atomic uint64_t done, total;            /* a source's progress */
    _Atomic uint64_t backlog;                /* see weir_note_backlog() */
    struct gauge gauge;                      /* if the engine has a monitor */
    struct requests *requests;
    atomic_size_t state_size;
    atomic_size_t batch_size; /* that it asks for with weir_pace(), or 0 */
    void *shared;             /* see weir_shared() */

    pthread_mutex_t lock; /* for the rest */
    struct arena arena;
    VECTOR(struct sighting) sightings;
    struct problem first_error;
    uint64_t first_error_origin;
};

void account_init(struct account *account, struct engine *engine, const struct stage *stage);
void account_free(struct account *account);

/* Under the engine's lock, for each batch that leaves the stage. */
void account_count(struct account *account, const struct batch *batch);

void account_error(struct account *account, uint64_t origin, const char *where, const char *error);

/* Learns which of a context's fields have been found. For the thread that has the context. */
void account_survey(struct account *account, const struct context *context);
/* Once a context is open: its fields that were missed before the checkpoint still count as missed.
 */
void account_recall(struct account *account, const struct context *context);
/* Warns of fields that no record has had: at the `end`, or after a while. At the end of a run that
 * ends, one that is needed is a problem instead. */
bool account_check_fields(struct account *account, bool end, struct problem *problem);

/* For a checkpoint, once its barrier has arrived, and back. */
weir_value account_save(struct account *account, struct arena *arena);
void account_restore(struct account *account, weir_value saved);

#endif

/* One attempt at running a plan: from a checkpoint to the end, a stop or a failure. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "engine/account.h"
#include "engine/labels.h"
#include "engine/monitor.h"
#include "engine/pace.h"
#include "engine/quiet.h"
#include "engine/step.h"
#include "io/clock.h"
#include "io/loop.h"
#include "store/vault.h"

/* Takes the rows of the ports that no stage reads. It may fail its context. */
struct collector {
    void (*take)(struct collector *self, struct context *context, const struct edge *from,
                 const weir_row *row);
    /* After each batch. There is a barrier if a checkpoint falls here. */
    void (*flush)(struct collector *self, struct context *context, struct barrier *barrier);
};

/* Is called on the engine's own thread, as soon as a checkpoint is on disk. If it gives false, the
 * run fails and nothing is committed. Unused when zeroed. */
struct checkpoint_hook {
    bool (*call)(void *data, struct problem *problem);
    void *data;
};

/* What ties the engine of a slice to those that run the rest of the pipeline. */
struct ties {
    struct step *(*sender_new)(struct account *account, struct outlet input);
    atomic_bool paused;       /* only buffers are read */
    atomic_size_t neighbours; /* engines of the same part in this process, itself included */
    size_t number;            /* among all of the pipeline's */
};

struct engine_setup {
    const struct plan *plan;
    struct loop *loop;
    struct vault *vault; /* NULL for no checkpoints */
    weir_value notes;    /* of the checkpoint to resume from, or null */
    struct collector *collector;
    size_t threads;
    bool drain;              /* a stop ends the input */
    struct monitor *monitor; /* may be NULL */
    struct checkpoint_hook checkpointed;
    bool can_resume;   /* the next run would take up a checkpoint */
    struct ties *ties; /* NULL unless the plan is a slice */
};

enum outcome {
    OUTCOME_ENDED,
    OUTCOME_STOPPED,
    OUTCOME_RETRY, /* this and the rest with the engine's `failure` */
    OUTCOME_FAILED,
    OUTCOME_MISTAKEN, /* the pipeline names a field that is not there, so its state is worthless */
    OUTCOME_REFUSED,  /* the state was saved by another pipeline */
};

struct engine {
    struct engine_setup setup;
    struct account *accounts; /* for each stage */
    VECTOR(struct step *) steps;
    VECTOR(struct context *) contexts;
    struct step *sequencer;
    struct batch *keepsakes; /* pins the tables that are read outside any batch; under the lock */
    struct labels labels;
    size_t wave_limit; /* in flight, which is the back-pressure */
    size_t state_budget;
    int64_t born;              /* in nanoseconds */
    uint64_t first_checkpoint; /* that it will take, which tells its files from earlier ones */
    atomic_size_t state_size;  /* its share of the scope's */

    /* The rest is under the lock, as are the steps' queues and flags. */
    pthread_mutex_t lock;
    pthread_cond_t work_came, news_came; /* for workers, and for the thread that runs the engine */
    size_t running, running_blocked, idle_workers;
    size_t waves_in_flight;
    struct pace pace;
    struct quiet_clock quiet;
    struct barrier *barrier; /* on its way */
    struct watch *alarm;
    int64_t alarm_time; /* on the steady clock */
    bool changed;       /* since the last barrier set out */
    bool sink_has_news; /* since then */
    bool crowded;       /* so much has that sources wait for the next, which is due at once */
    bool is_saving;     /* from a barrier's setting out to its commits */
    size_t visitors;    /* see step_visit() */
    bool started, stopping, ended, halted;
    int64_t stop_time;    /* on the steady clock */
    enum outcome outcome; /* of the first failure */
    bool failed;
    struct problem failure;
};

/* The table that plugins call. */
const weir_api *engine_api(void);
/* NULL in configure(), and in the close() of an instance that was made only to be checked. */
struct engine *engine_of(weir_host *host);

struct engine *engine_new(const struct engine_setup *setup);
/* Restores and opens the stages, and takes checkpoints while workers run them. */
enum outcome engine_run(struct engine *engine);
/* Only repeats the commits of a checkpoint that was the last. */
enum outcome engine_finish(struct engine *engine);
void engine_free(struct engine *engine);

/* The rest are for any thread that does not hold the lock. */

/* Unless it `may_drain`, the input does not end even if the setup says so. */
void engine_stop(struct engine *engine, bool may_drain);
/* A sink has something to tell in its prepare(). */
void engine_ask_for_checkpoint(struct engine *engine);
/* Sends a wave even if there is no input, so that stages see the time. */
void engine_tick(struct engine *engine);
/* Whether every source waits, and all that they have given has passed. */
bool engine_is_at_rest(struct engine *engine);
/* Only the first failure counts. Gives false. */
bool engine_fail(struct engine *engine, enum outcome outcome, const char *text);

/* Under the lock: there is something for the next checkpoint to save. */
static inline void engine_note_change(struct engine *engine) {
    if (!engine->changed)
        pthread_cond_broadcast(&engine->news_came);
    engine->changed = true;
}

/* Under the lock. */
static inline void engine_note_crowding(struct engine *engine) {
    if (!engine->crowded && !engine->barrier)
        pthread_cond_broadcast(&engine->news_came);
    engine->crowded |= !engine->barrier;
}

/* Fails the engine if the context has failed. */
static inline bool engine_check(struct engine *engine, const struct context *context) {
    return context->status == WEIR_OK ||
           engine_fail(engine, context->status == WEIR_RETRY ? OUTCOME_RETRY : OUTCOME_FAILED,
                       context->failure.text);
}

#endif

/* One pipeline file in a running process, through all its versions. */
#ifndef ADMIN_TENANT_H
#define ADMIN_TENANT_H

#include "admin/lookout.h"
#include "cluster/worker.h"

enum status {
    STATUS_INVALID, /* no version has been valid */
    STATUS_ACTIVE,
    STATUS_ENDED,
    STATUS_STOPPED,
    STATUS_FAILED,
};

struct tenant;

/* What holds for every pipeline of the process. */
struct terms {
    struct plan_request request; /* less the path */
    struct loop *loop;
    size_t threads;
    bool fresh, drain;
    bool watched; /* see struct monitor */
    bool shared;  /* there may be several */
    /* On the tenant's thread, when it has stopped for good or until an edit. */
    void (*report)(const struct run *run, enum outcome outcome, int64_t elapsed);
    struct cluster_terms cluster;
    /* The same, once its status says so. */
    void (*finished)(struct terms *terms);
};

struct tenant {
    struct terms *terms;
    char *path, *name, *state_folder;
    struct monitor monitor;
    struct lookout lookout;
    atomic_size_t visitors; /* it stays in its house while there are any */

    /* For the thread that owns the tenant. */
    struct stamps stamps;
    uint64_t last_look;
    pthread_t thread;
    bool has_thread, has_run, fresh;
    bool is_gone;   /* its file is */
    bool may_rerun; /* the version that waits starts even if the run has reached its end */

    /* For the run's thread: the version to go back to, until the present one takes a checkpoint. */
    struct plan *former;

    pthread_mutex_t lock;  /* for the rest; it comes before the pilot's */
    struct run run;        /* its `plan` is NULL while the status is STATUS_INVALID */
    struct worker *worker; /* while it runs in a cluster; then the run has no engine */
    struct plan *next;     /* a version that waits for the run to stop */
    enum status status;
    enum outcome outcome;
    struct problem error; /* why it failed, or why the last edit was refused */
    int64_t started;
    uint64_t reloads, set_aside;
    bool stopping;
    struct readings *readings;
};

struct tenant *tenant_new(struct terms *terms, const char *path);
/* Stops it and waits, if need be. */
void tenant_free(struct tenant *tenant);

/* Reads the files anew. A valid version takes over at a checkpoint, or waits for tenant_start() if
 * none is running. An invalid one is reported, and gives false. */
bool tenant_load(struct tenant *tenant);
/* The same for a version from elsewhere, which it takes over. */
void tenant_offer(struct tenant *tenant, struct plan *plan);
/* Starts the version that waits, unless one is running. */
void tenant_start(struct tenant *tenant);
void tenant_stop(struct tenant *tenant);

/* Whether its files have changed since they were read. With `settled`, they must also be as they
 * were when that was last asked, so that one that is being written is left alone. */
bool tenant_is_stale(struct tenant *tenant, bool settled);
bool tenant_is_active(struct tenant *tenant);

/* Locks the tenant, and gives the engine of its present plan, or NULL. */
struct engine *tenant_enter(struct tenant *tenant);
void tenant_leave(struct tenant *tenant);
/* In between: its status in a word, in which one that is active is "starting" or "running". */
const char *tenant_status(const struct tenant *tenant, struct engine *engine);

/* In between: a visit to each of its engines, which on a worker are those of its tasks that run.
 * Set the tenant, and go on until tour_next() gives false. */
struct tour {
    struct tenant *tenant;
    struct engine *engine;
    struct task *task; /* NULL on one machine */
    size_t next;
};

bool tour_next(struct tour *tour);
/* The present engine's account of a stage of the whole plan, or NULL. */
struct account *tour_account(const struct tour *tour, const struct stage *stage);

#endif

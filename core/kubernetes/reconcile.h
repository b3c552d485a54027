/* For each custom resource, one function from what is observed to what is wanted. They touch
 * nothing but the arena. */
#ifndef KUBERNETES_RECONCILE_H
#define KUBERNETES_RECONCILE_H

#include "kubernetes/objects.h"

/* What cannot be learnt from the API server. errand.h describes the requests and their answers. */
enum errand_kind {
    ERRAND_CHECK,
    ERRAND_VISIT,
    ERRAND_KINDS,
};

struct observed {
    weir_value self;
    const struct world *world;
    int64_t now;
    weir_value answers[ERRAND_KINDS]; /* the latest, if any */
    const char *refusal;              /* why one of the wanted objects cannot be had, or NULL */
    const char *image;                /* for workers whose Pipeline names none */
    const char *password;             /* a new one each time */
};

/* Whatever is not there is left as it is. */
struct wanted {
    /* All that it should own. A Secret is made once and never changed. */
    weir_value objects;
    weir_value patch; /* to merge into its metadata and spec; the status then waits its turn */
    weir_value status;
    weir_value errands[ERRAND_KINDS]; /* to be run again and again, while they are wanted */
};

typedef struct wanted reconciler(struct arena *arena, const struct observed *observed);
reconciler reconcile_buffer_service, reconcile_pipeline, reconcile_vertex;

/* A Pipeline's phases that its Vertices act on. */
#define PHASE_PAUSED "Paused"
#define PHASE_DRAINING "Draining"
#define PHASE_REMOVING "Removing"
#define PHASE_FINISHED "Finished"

/* How something stands. */
struct finding {
    bool is_good;
    const char *reason, *message; /* the message may be NULL */
};

/* A condition for the status. It keeps the time at which it last changed. */
weir_value condition(struct arena *arena, const struct observed *observed, const char *type,
                     struct finding finding);
weir_value moment(struct arena *arena, int64_t time);

/* How to reach a BufferService: for each of a worker's environment variables, its text or the
 * {name, key} of a Secret. All but URL_VARIABLE are to name a file with that text. */
weir_value login_of(struct arena *arena, weir_value service);
#define URL_VARIABLE "WEIR_CLUSTER"

#endif

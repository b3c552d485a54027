/* Work on a user's behalf that may hang or crash: checking a pipeline (vet.h), and asking JetStream
 * (visit.h). Each errand is a process of its own with an empty environment, which reads a request
 * and writes an answer as JSON. One that fails answers {error}. */
#ifndef KUBERNETES_ERRAND_H
#define KUBERNETES_ERRAND_H

#include "kubernetes/client.h"
#include "kubernetes/reconcile.h"

#define ERRAND_FLAG "--errand"

/* Set `client`, and zero the rest. */
struct errands {
    struct client *client;
    VECTOR(struct errand *) all;
};

/* The latest answer for this object, which lasts until errands_collect(). */
weir_value errands_answer(struct errands *errands, weir_value object, enum errand_kind kind);
/* Starts one, unless the last still runs or has just answered the same request. The Secrets that
 * the request's `login` names are read from the object's namespace. */
void errands_ask(struct errands *errands, weir_value object, enum errand_kind kind,
                 weir_value request);
/* Says whether new answers have come. */
bool errands_collect(struct errands *errands);
/* Ends those of the objects that errands_answer() has not been given since the last call. */
void errands_sweep(struct errands *errands);
void errands_end(struct errands *errands);

/* The other side. */
int errand_main(void);

#endif

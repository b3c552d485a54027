/* Makes the API server hold what a reconciler wants. A request is not repeated while neither it
 * nor its object changes, until a while has passed. */
#ifndef KUBERNETES_WRITER_H
#define KUBERNETES_WRITER_H

#include "kubernetes/lease.h"

/* Set `lease`, and zero the rest. It writes only while that is held. */
struct writer {
    struct lease *lease;
    VECTOR(struct memo) memos;
};

/* Applies the objects, and then deletes those of `owner` that are no longer wanted. Gives the
 * reason for the first that is refused, or NULL. */
const char *writer_own(struct writer *writer, struct arena *arena, const struct world *world,
                       weir_value owner, weir_value objects);
/* These do nothing if the object has changed since it was seen. The second says whether it has
 * made a change. */
void writer_patch(struct writer *writer, struct arena *arena, weir_value object, weir_value patch);
bool writer_set_status(struct writer *writer, struct arena *arena, weir_value object,
                       weir_value status);

/* Forgets the requests that may be repeated by now. */
void writer_tidy(struct writer *writer);
void writer_free(struct writer *writer);

#endif

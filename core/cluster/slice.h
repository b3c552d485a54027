/* One task's slice of a plan, as a plan of its own: a receiver for each buffer that leads in, the
 * part's stages, and a sender for each buffer that leads out. */
#ifndef CLUSTER_SLICE_H
#define CLUSTER_SLICE_H

#include "cluster/layout.h"

/* After a buffer's name, these make the names of its two ends, under which their state is saved. */
#define RECEIVER_SUFFIX ":in"
#define SENDER_SUFFIX ":out"

/* It borrows from the whole plan, whose tables and plugins it shares. */
struct slice {
    struct plan plan;
    const struct crossing **crossings; /* by stage; NULL for all but senders and receivers */
};

/* The slice must not move. Its plan's state folder is for the caller to set. */
void slice_init(struct slice *slice, const struct layout *layout, const struct cluster_part *part,
                size_t shard);
void slice_free(struct slice *slice);

#endif

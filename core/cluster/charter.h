/* The charter: which pipeline a cluster runs, and how that is cut into parts. */
#ifndef CLUSTER_CHARTER_H
#define CLUSTER_CHARTER_H

#include "cluster/depot.h"

struct layout;

/* Null if there is none. One from a later release is a problem. */
bool charter_read(struct caller *caller, struct arena *arena, struct document *charter);

/* The charter for a version of the pipeline. It keeps what must last of the one `before`, which
 * may be null. */
weir_value charter_make(struct arena *arena, const struct layout *layout, const char *version,
                        weir_value before);
/* Whether a layout has a place for all the state that was kept under a charter. */
bool charter_allows(weir_value charter, const struct layout *layout, struct problem *problem);
enum reply charter_swap(struct caller *caller, struct document *charter);

/* A closed charter admits no worker. It says that the state is in a folder, whose checkpoint has
 * the same `ticket`. */
weir_value charter_make_closed(struct arena *arena, const char *folder, int64_t ticket);
bool charter_is_open(weir_value charter, struct problem *problem);
/* Deletes all of the cluster's state but its charter. */
bool charter_clear_rest(struct caller *caller);

/* While it is paused no source is read, so the buffers drain. Without a charter it does nothing. */
bool charter_pause(struct caller *caller, bool paused);

#endif

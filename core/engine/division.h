/* The host's notes on a source's partitions, when its state is divided among shards or joined
 * again. Each takes and gives the notes of the source's space. */
#ifndef ENGINE_DIVISION_H
#define ENGINE_DIVISION_H

#include "plugin/instance.h"

/* Without the partitions that the source has ceded in this context. */
weir_value division_cede(struct arena *arena, weir_value space, const struct context *context);
/* Without what is of no open partition. No shard could cede that, so only one may have it. */
weir_value division_keep_open(struct arena *arena, weir_value space);
/* With the partitions of another shard too. */
weir_value division_join(struct arena *arena, weir_value into, weir_value from);

#endif

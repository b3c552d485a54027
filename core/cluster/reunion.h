/* The states of a divided source's shards, merged by its plugin into one machine's. */
#ifndef CLUSTER_REUNION_H
#define CLUSTER_REUNION_H

#include "cluster/cargo.h"

/* Merges a shard's state, which is among `blocks`, into the cargo's blocks of that source. A shard
 * that has not run since an import still has all partitions, so `space` loses those that it cedes.
 */
bool reunion_add(struct cargo *cargo, const struct stage *source, size_t shard, size_t shard_count,
                 const block_list *blocks, weir_value *space);

#endif

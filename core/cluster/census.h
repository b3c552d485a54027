/* How a cluster is doing, from what it keeps in JetStream. It needs neither the pipeline nor a
 * worker. docs/cluster.md describes the members. */
#ifndef CLUSTER_CENSUS_H
#define CLUSTER_CENSUS_H

#include "cluster/depot.h"

/* Gives null for a pipeline that no worker has started. Otherwise a record of
 *   name, version, paused, drained, over, wanted_workers, set_aside,
 *   workers: [{id, machine, tasks: [{part, shard, first_group, last_group}]}],
 *   parts:   [{name, stages, tasks, held, machine, pending, rate, held_up, wanted_workers}],
 *   buffers: [{name, from, to, pending}],
 *   stages:  [{name, in, out, errors, unread}]. */
bool census_take(struct caller *caller, struct arena *arena, weir_value *census);

#endif

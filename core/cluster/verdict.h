/* How a pipeline that a cluster has run to its end turned out. */
#ifndef CLUSTER_VERDICT_H
#define CLUSTER_VERDICT_H

#include "run/run.h"

/* Logs the counts of the whole cluster, and gives the host the count of what was set aside. It is
 * OUTCOME_MISTAKEN, with the host's failure, if no shard has had a field that a stage needs. */
enum outcome verdict_give(struct run *host, weir_value census);

#endif

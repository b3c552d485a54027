/* A worker's tables, which a thread of their own keeps fresh.
 *
 * Each worker loads a table itself, unless that is pinned. Then one worker of its machine loads it
 * and sends it as editions, and every worker, that one too, looks rows up in what it receives.
 */
#ifndef CLUSTER_SUPPLY_H
#define CLUSTER_SUPPLY_H

#include "cluster/task.h"

/* Calls `work` once all tables have their rows, unless the site's `host` is stopped before. A table
 * that fails for good stops that, with its failure. The worker is on `machine`. */
enum outcome supply_while(struct run *host, const struct site *site, const char *machine,
                          enum outcome (*work)(void *data), void *data);

#endif

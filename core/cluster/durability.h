/* Whether what JetStream has acknowledged would survive a power cut. */
#ifndef CLUSTER_DURABILITY_H
#define CLUSTER_DURABILITY_H

#include "cluster/depot.h"

/* A server tells its settings only to its system account. This variable has a URL with that login.
 */
#define SYSTEM_URL_VARIABLE "WEIR_CLUSTER_SYSTEM_URL"

/* Warns unless every server is known to sync before it acknowledges. */
void durability_check(const struct depot *depot, struct log_book *book);

#endif

/* Carrying the state in a plan's state folder into a cluster, and back. A failure is the caller's.
 *
 * At no moment could both sides resume. While the state changes sides, the folder's checkpoint is
 * in the phase "carried", and one swap of the charter settles whose it is: the folder's if the
 * charter is closed with that checkpoint's ticket, and the cluster's if it is open. So either may
 * be cut short anywhere, and repeated.
 */
#ifndef CLUSTER_CARRY_H
#define CLUSTER_CARRY_H

#include "cluster/depot.h"
#include "plan/plan.h"

/* The cluster must have no state. */
bool carry_in(struct caller *caller, const struct plan *plan);
/* The folder must have no run, and the cluster no worker and no rows in its buffers. */
bool carry_out(struct caller *caller, const struct plan *plan);

#endif

/* How a pipeline is doing, as a value. All are for between tenant_enter() and tenant_leave(). */
#ifndef ADMIN_OVERVIEW_H
#define ADMIN_OVERVIEW_H

#include "admin/tenant.h"

/* Its line in a list. */
weir_value overview_brief(struct tenant *tenant, struct engine *engine, struct arena *arena);
/* Its stages, edges and checkpoints, with rates and the bottleneck. */
weir_value overview_full(struct tenant *tenant, struct engine *engine, struct arena *arena);
/* On a worker: how many of a stage's shards are `here`, and of `all`. */
weir_value overview_shards(struct tenant *tenant, const struct stage *stage, struct arena *arena);

#endif

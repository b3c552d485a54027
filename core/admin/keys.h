/* A stage's keys, in whichever of a tenant's engines has them. Both are for between tenant_enter()
 * and tenant_leave(), and give WEIR_ABSENT if the stage is busy or not running. */
#ifndef ADMIN_KEYS_H
#define ADMIN_KEYS_H

#include "admin/tenant.h"

weir_value keys_list(struct tenant *tenant, const struct stage *stage, struct arena *arena);
/* For a key that this worker does not have, `elsewhere` has its part, shard and key group. */
weir_value keys_find(struct tenant *tenant, const struct stage *stage, weir_value fields,
                     struct arena *arena);
/* Adds to such an `elsewhere` the worker that has it, or null. */
weir_value keys_locate(weir_value elsewhere, weir_value census, struct arena *arena);

#endif

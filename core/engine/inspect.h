/* Looking at a transform's keys while it runs. For one thread at a time, which is no worker. Each
 * gives WEIR_ABSENT if the engine is not running, or the stage is too busy to be asked. */
#ifndef ENGINE_INSPECT_H
#define ENGINE_INSPECT_H

#include "engine/engine.h"

/* Whether the stage has keys to look at. */
bool inspect_can(const struct account *account);
/* How many keys it has, and the first few. */
weir_value inspect_keys(struct account *account, struct arena *arena);
/* What is kept and pending for the key whose fields are in this array. */
weir_value inspect_key(struct account *account, struct arena *arena, weir_value fields);

#endif

/* The limit on state, which fails a run by a stage's name before the kernel would kill it. */
#ifndef ENGINE_BUDGET_H
#define ENGINE_BUDGET_H

#include "engine/engine.h"

/* For all stages together. */
size_t budget_default(void);

/* Counts the present size of a context's state in place of `counted`, and may fail the engine. */
void budget_update(struct account *account, struct context *context, size_t *counted);

#endif

/* Checking one stage against its plugins. A mistake fails the stage's `host`. */
#ifndef PLAN_STAGE_H
#define PLAN_STAGE_H

#include "plan/plan.h"

/* Adds a stage to the plan, finds its plugin and reads its rules. */
struct stage *stage_declare(struct plan *plan, weir_kind kind, struct setting *settings,
                            bool is_table);
/* Configures its parts, which needs its inputs to be configured. */
bool stage_configure(struct stage *stage, bool is_table);
void stage_free(struct stage *stage);

#endif

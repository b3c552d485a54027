/* Joining stages by their `from`, and configuring each after those that it reads. */
#ifndef PLAN_GRAPH_H
#define PLAN_GRAPH_H

#include "plan/plan.h"

/* Leaves the plan's stages in that order. */
bool graph_build(struct plan *plan, struct problem *problem);

#endif

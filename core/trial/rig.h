/* A case's pipeline, with stand-ins for whatever would touch the world. */
#ifndef TRIAL_RIG_H
#define TRIAL_RIG_H

#include "plan/plan.h"
#include "trial/stand_ins.h"

struct rig {
    const struct trial *trial;
    struct plan_request request;
    struct arena arena;
    struct setting *root;
    struct cast cast;
    /* For each action: whom it concerns. NULL for none, and for the end of all sources. */
    struct stand_in **targets;
    VECTOR(struct action *) table_rows;
};

/* The request gives the folders for plugins and for state. False for a mistake in the test or the
 * pipeline. Follow it with rig_free(), whatever it returns. */
bool rig_build(struct rig *rig, const struct trial *trial, const struct plan_request *request,
               struct problem *problem);
/* A new plan, which must be freed before the rig. NULL for a mistake. */
struct plan *rig_load(struct rig *rig, struct problem *problem);
void rig_free(struct rig *rig);

/* Whether the case leaves a sink's output unchecked. */
bool rig_ignores(const struct rig *rig, const struct stand_in *sink);

#endif

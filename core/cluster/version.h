/* Telling whether workers run the same pipeline. */
#ifndef CLUSTER_VERSION_H
#define CLUSTER_VERSION_H

#include "io/stamps.h"
#include "plan/plan.h"

struct version {
    char text[17];
};

/* A hash of the settings as they are written, and of the scripts among the `files` that the plan
 * was made from. Comments, spacing, folders and the environment do not count. */
struct version version_of(const struct plan *plan, const struct stamps *files);

#endif

/* What a case tests, as the settings of a pipeline: a file's, or one made around a stage. */
#ifndef TRIAL_SUBJECT_H
#define TRIAL_SUBJECT_H

#include "trial/suite.h"

/* The name of a case's `stage`. */
#define SOLE_STAGE "stage"

/* With the case's `set`, `tables` and `models`. Each section is a group of groups. NULL for a
 * mistake. */
struct setting *subject_settings(struct arena *arena, const struct trial *trial,
                                 const struct scope *scope, struct problem *problem);

#endif

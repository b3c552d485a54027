/* The steps that make one stream of several, in order of position. */
#ifndef ENGINE_MERGE_H
#define ENGINE_MERGE_H

#include "engine/engine.h"

/* A row's port becomes the number of its input, and the least watermark counts. `marks` says
 * whether anything downstream needs that. */
struct outlet merge_inputs(struct engine *engine, const struct outlet *inputs, size_t count,
                           bool marks);

/* The rows of a stage's lanes, in the order in which one lane would have made them. */
struct step *merge_lanes(struct account *account);

#endif

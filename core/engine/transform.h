/* The steps of a transform, or of a sink that takes records rather than bytes. */
#ifndef ENGINE_TRANSFORM_H
#define ENGINE_TRANSFORM_H

#include "engine/engine.h"

/* Whether it keeps nothing between batches, and so needs no lane. */
bool transform_is_plain(const struct stage *stage);
/* Whether a stage of any kind goes by the watermark. */
bool stage_reads_marks(const struct stage *stage);

/* Returns the last. */
struct step *transform_new(struct account *account, struct outlet input);

#endif

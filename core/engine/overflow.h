/* When a lane's held rows go to disk, and their part in its checkpoints. */
#ifndef ENGINE_OVERFLOW_H
#define ENGINE_OVERFLOW_H

#include "engine/lane.h"

/* Between batches. */
void overflow_check(struct lane *lane);
void overflow_save(struct lane *lane, struct barrier *barrier);
/* Once the lane has its watermark back. */
void overflow_restore(struct lane *lane, weir_value spilled);

#endif

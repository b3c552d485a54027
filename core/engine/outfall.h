/* The last step. It reads every port that no stage does, so each wave ends here, and its rows go
 * to the engine's collector. */
#ifndef ENGINE_OUTFALL_H
#define ENGINE_OUTFALL_H

#include "engine/engine.h"

void outfall_new(struct engine *engine);

#endif

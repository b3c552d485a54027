/* Putting an engine's steps where a checkpoint left them. */
#ifndef ENGINE_RECOVERY_H
#define ENGINE_RECOVERY_H

#include "engine/engine.h"

/* Before the contexts are opened. False if the engine has failed. */
bool recovery_restore(struct engine *engine);

/* Whether a space's notes hold anything that would be lost without them. */
bool space_has_state(weir_value space);

#endif

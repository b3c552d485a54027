/* What the host offers stages that block for long; see call.h. */
#ifndef ENGINE_BLOCKING_H
#define ENGINE_BLOCKING_H

#include "engine/engine.h"

/* The least size that a stage asks for, up to `most`. */
uint32_t blocking_wave_size(const struct engine *engine, uint32_t most);

void blocking_offer(weir_api *api);

#endif

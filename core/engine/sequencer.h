/* The one step that sees all input. It merges the sources into waves, gives rows their positions
 * and writes the watermarks beside them. */
#ifndef ENGINE_SEQUENCER_H
#define ENGINE_SEQUENCER_H

#include "engine/reader.h"

/* For each source: its reader, and the last step after that. Sets each source's `last` step. */
void sequencer_new(struct engine *engine, struct reader *const *readers,
                   struct step *const *intakes, size_t count);

/* Under the lock: whether no batch waits before it. */
bool sequencer_is_empty(const struct engine *engine);
/* Under the lock: asks for a wave, even if there is no input. */
void sequencer_tick(struct engine *engine);

#endif

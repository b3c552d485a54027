/* Checkpoints and the sinks' commits, on the thread that runs the engine. */
#ifndef ENGINE_COMMITTER_H
#define ENGINE_COMMITTER_H

#include "engine/engine.h"

/* Has sinks and then sources commit the restored checkpoint again, and discard what came after. */
bool committer_recover(struct engine *engine, bool only_sinks);

/* Takes checkpoints while workers run, until the end, a stop or a failure. True at the end. */
bool committer_run(struct engine *engine);

#endif

/* Telling exactly when an engine has done all that it can, for tests that drive the clock. */
#ifndef ENGINE_STILL_H
#define ENGINE_STILL_H

#include "engine/engine.h"

/* Whether nothing more will happen until a source is woken or the clock moves. Unlike an engine at
 * rest, it may have records in flight, such as behind a call that sleeps. One that is opening or
 * closing is not still. For any thread that does not hold the lock. */
bool engine_is_still(struct engine *engine);

#endif

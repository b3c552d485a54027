/* Waking an idle pipeline when a step's next timer is due, and at no other time. */
#ifndef ENGINE_ALARM_H
#define ENGINE_ALARM_H

#include "engine/engine.h"

void alarm_start(struct engine *engine);
/* Under the lock, after a wave has passed: looks at what the steps say is `due`. */
void alarm_set(struct engine *engine);

#endif

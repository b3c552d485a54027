/* A stage's options as they may be shown to whoever watches it. */
#ifndef ADMIN_SHOWN_H
#define ADMIN_SHOWN_H

#include "config/setting.h"

/* As they were written, so with nothing from the environment, and with secrets hidden. */
weir_value shown_settings(struct arena *arena, const struct setting *setting);

#endif

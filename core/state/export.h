/* Saved state as JSON Lines. It needs no plugin. */
#ifndef STATE_EXPORT_H
#define STATE_EXPORT_H

#include <stdio.h>

#include "store/vault.h"

/* Writes a line for each key of the newest checkpoint, in one space or, with NULL, in all. */
bool state_export(const struct vault *vault, const char *space, FILE *out, struct problem *problem);

#endif

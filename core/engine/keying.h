/* The step that finds each row's key, and deals the rows out among a stage's lanes. */
#ifndef ENGINE_KEYING_H
#define ENGINE_KEYING_H

#include "engine/engine.h"

/* In a stage with no `key`, all rows have the empty one. */
struct step *keying_new(struct account *account, struct outlet input, size_t lane_count);

#endif

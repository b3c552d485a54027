/* The steps between a source's reader and the sequencer: decoding, `parse`, conversion and the
 * reading of times. Each changes the reader's batch in place. */
#ifndef ENGINE_INTAKE_H
#define ENGINE_INTAKE_H

#include "engine/engine.h"

/* Begins the reason of a record that `parse` has set aside. */
#define PARSE_ERROR "parse: "

/* Adds those that the source needs, and returns the last. */
struct step *intake_new(struct account *account, struct step *reader);

#endif

/* Decoding messages, each of which is a whole input to its format. */
#ifndef ENGINE_LETTERS_H
#define ENGINE_LETTERS_H

#include "engine/engine.h"

/* Adds the records of the batch's letters to it. The format's context must emit into it. */
void letters_decode(struct context *context, struct batch *batch);

#endif

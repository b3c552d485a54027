/* The steps of a formatted sink: surveying rows in order, encoding them on any thread, and writing
 * the bytes in order. */
#ifndef ENGINE_WRITER_H
#define ENGINE_WRITER_H

#include "engine/engine.h"

/* Returns the last. */
struct step *writer_new(struct account *account, struct outlet input);
void writer_offer(weir_api *api);

#endif

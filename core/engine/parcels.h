/* Memory that a step fills for other cores to read.
 *
 * A line that another core has read is slow to write again, unless it is asked for well ahead. So
 * a step uses the same parcels over and over, and malloc() never hands them to code that does not
 * ask ahead.
 */
#ifndef ENGINE_PARCELS_H
#define ENGINE_PARCELS_H

#include "engine/batch.h"

/* For one thread at a time. Empty when zeroed. */
struct parcels {
    struct batch *items[16]; /* of which only the bytes are used */
};

/* An empty buffer, which lasts as long as `user`. That must have no bytes of its own. */
weir_buffer *parcels_lend(struct parcels *parcels, struct batch *user);
void parcels_free(struct parcels *parcels);

#endif

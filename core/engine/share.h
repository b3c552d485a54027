/* One lane's rows of a batch.
 *
 * Where cores share no cache, each line of memory that goes from one to another costs about as much
 * as parsing a record. So a lane on another core is sent just what it reads, packed close.
 */
#ifndef ENGINE_SHARE_H
#define ENGINE_SHARE_H

#include "engine/batch.h"
#include "engine/projection.h"

struct keyed_row {
    weir_row row; /* its record may be abridged */
    struct key key;
    size_t number; /* its place in the batch */
};

struct share {
    size_t count;
    const struct keyed_row *rows; /* NULL if they are packed */
    weir_text packed;
};

/* Adds a row to the bytes of a packed share. */
void share_pack(weir_buffer *bytes, const struct keyed_row *row, struct projection *projection);
/* Its rows. Those that were packed go in the arena, and point into the share. */
const struct keyed_row *share_rows(const struct share *share, struct arena *arena);

#endif

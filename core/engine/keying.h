/* The step that finds each row's key, and deals the rows out among a stage's lanes. */
#ifndef ENGINE_KEYING_H
#define ENGINE_KEYING_H

#include "engine/engine.h"

struct keyed_row {
    weir_row row;
    const weir_record *whole; /* the row's own record may be abridged */
    struct key key;
};

/* One lane's rows. */
struct share {
    const struct keyed_row *rows;
    const uint32_t *numbers; /* their places in the batch */
    size_t count;
};

/* In a stage with no `key`, all rows have the empty one. */
struct step *keying_new(struct account *account, struct outlet input, size_t lane_count);

#endif

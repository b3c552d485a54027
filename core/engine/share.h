/* One lane's rows of a batch.
 *
 * Where cores share no cache, each line of memory that goes from one to another takes about as long
 * as parsing two records. So a lane on another core is sent just what it reads, packed close, and
 * both sides ask for those lines well before they need them.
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
    struct keyed_row *rows;
    size_t ready;     /* how many are in `rows` */
    weir_text packed; /* the others */
};

/* Some of a batch's rows, by their numbers. `keys` has one for each row of the batch. */
struct selection {
    const weir_row *rows;
    const struct key *keys;
    const uint32_t *numbers;
    size_t count;
};

/* Asks for the start of a record, and for the text near its key, which its values are likely to
 * point into. Unless it is inlined, the compiler drops it as having no effect. */
__attribute__((always_inline)) static inline void row_prefetch(const weir_record *record,
                                                               struct key key) {
    __builtin_prefetch(record);
    __builtin_prefetch((const char *)record + CACHE_LINE);
    __builtin_prefetch((const char *)record + 2 * (size_t)CACHE_LINE);
    __builtin_prefetch(key.text.data);
    __builtin_prefetch(key.text.data + CACHE_LINE);
}

/* For a lane on this core. */
struct share share_list(struct arena *arena, struct selection selection);
/* For a lane on another. Adds to `bytes`, and leaves `packed.data` to the caller. */
struct share share_pack(weir_buffer *bytes, struct selection selection,
                        struct projection *projection);

/* Makes some more rows ready in a lane's own copy of a share. They go in the arena, and point into
 * the packed bytes. */
void share_unpack(struct share *share, struct arena *arena);

#endif

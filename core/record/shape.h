/* Shapes: the names that records share, with what makes them quick to find, match and write. */
#ifndef RECORD_SHAPE_H
#define RECORD_SHAPE_H

#include "base/arena.h"

/* A name as JSON has it, `"name":`. At least SHAPE_LABEL_ROOM bytes can be read from its start. */
enum {
    SHAPE_LABEL_ROOM = 16
};

struct label {
    uint64_t words[2], masks[2]; /* its first 16 bytes, to compare at once */
    weir_text text;
};

struct shape {
    weir_shape public;
    uint64_t hash;
    struct shape *next; /* in its bucket of lasting shapes */
    const struct label *labels;
    const uint32_t *index; /* open addressing: a slot plus 1, or 0 */
    uint32_t index_mask;
};

static inline const struct shape *shape_inside(const weir_shape *shape) {
    return (const struct shape *)shape;
}

/* Where to look for a lasting shape, perhaps with a number of the caller's, in a table of 2^bits.
 */
static inline size_t shape_bucket(const weir_shape *shape, uint64_t salt, unsigned bits) {
    return (size_t)((((uintptr_t)shape + salt) * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - bits));
}

/* One thread's way to shapes. Ready when zeroed.
 *
 * Shapes last for ever, up to a budget. Data whose field names never repeat would exceed any, so
 * further shapes are built in the caller's arena: slower, and right all the same. */
struct shaper {
    bool lavish; /* ignore the budget: these names come from the pipeline, not from data */
    unsigned lookups;
    struct known_name {
        const weir_text *name;
        const struct label *label;
    } names[512];
    struct {
        const weir_shape *from, *to;
    } extended[64];
};

const weir_shape *shape_of(struct shaper *shaper, struct arena *arena, const weir_text *names,
                           size_t count);
const weir_shape *shape_with(struct shaper *shaper, struct arena *arena, const weir_shape *shape,
                             weir_text name);
/* A lasting shape, for names that are the program's own. */
const weir_shape *shape_of_strings(const char *const *names, size_t count);

/* The slot of a name, or -1. Of equal names the last counts, as in most readers of JSON. */
int32_t shape_find(const weir_shape *shape, weir_text name);

/* A shape that does not last is copied with its record: this many bytes, at `memory`. */
size_t shape_size(const weir_text *names, size_t count);
const weir_shape *shape_copy(void *memory, const weir_shape *shape);

static inline size_t record_size(const weir_shape *shape) {
    return sizeof(weir_record) + shape->count * sizeof(weir_value);
}

/* Its values are not set. */
static inline weir_record *record_new(struct arena *arena, const weir_shape *shape) {
    weir_record *record = arena_take(arena, record_size(shape));
    record->shape = shape;
    return record;
}

/* The value with exactly this name, or WEIR_ABSENT. */
weir_value record_get(const weir_record *record, const char *name);

#endif

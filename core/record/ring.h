/* The latest few of a series of values, numbered from 0. Empty when zeroed. */
#ifndef RECORD_RING_H
#define RECORD_RING_H

#include "record/value.h"

struct ring {
    struct ring_item *first, *last;
    size_t count, size;
    uint64_t next; /* the next one's number; raise it for values that are left out */
};

/* Keeps a copy, and lets go of the oldest beyond `most` of them, or beyond a few megabytes. */
void ring_add(struct ring *ring, weir_value value, size_t most);
/* An array of copies of the last `most` among those from number `first` on. */
weir_value ring_read(const struct ring *ring, struct arena *arena, uint64_t first, size_t most);
void ring_free(struct ring *ring);

#endif

/* A formatted source's streams of bytes, and their cutting into chunks of whole records. */
#ifndef ENGINE_PARTITION_H
#define ENGINE_PARTITION_H

#include "engine/engine.h"

struct partition {
    uint32_t number;
    uint64_t origin;    /* of the first byte that has not been cut off */
    weir_buffer bytes;  /* those, which are no whole record yet */
    weir_layout layout; /* with its header in the framer's pool */
    bool untimed;       /* it has no watermark of its own */
    bool lost;          /* as in weir_cut */
    bool unreadable;    /* a connection that the format has given up on */
    bool broken;        /* it is being closed, though its last record may not be whole */
    bool undecided;     /* the format has not yet seen these bytes knowing that no more are near */
};

struct partitions {
    struct context *framer;
    size_t max_record;
    VECTOR(struct partition) open; /* by number */
    uint32_t last_number;
};

uint32_t partitions_open(struct partitions *partitions, uint64_t origin, bool untimed);
/* NULL if it is not open. */
struct partition *partitions_find(struct partitions *partitions, uint32_t number);
char *partition_room(struct partition *partition, size_t *capacity);

/* Moves whole records to the batch's chunk. With `last` that is all, and the partition closes. */
void partitions_cut(struct partitions *partitions, struct partition *partition, struct batch *out,
                    bool last, bool waiting);

weir_value partitions_save(const struct partitions *partitions, struct arena *arena);
void partitions_restore(struct partitions *partitions, weir_value saved);
void partitions_free(struct partitions *partitions);

/* Sets `kept` to `layout`, with a copy of its header in the pool. False if nothing has changed. */
bool layout_keep(weir_layout *kept, weir_layout layout, struct pool *pool);
weir_layout layout_copy(struct arena *arena, weir_layout layout);
weir_value layout_to_value(struct arena *arena, weir_layout layout);
weir_layout layout_from_value(weir_value value);

#endif

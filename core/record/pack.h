/* Values as bytes for checkpoints; docs/checkpoints.md gives the format. */
#ifndef RECORD_PACK_H
#define RECORD_PACK_H

#include "base/buffer.h"
#include "record/shape.h"

/* A shape is spelt out once, and then named by the place that it was given. */
enum {
    PACK_SHAPE_BITS = 5
};

/* Ready when zeroed; free `out.data`. */
struct packer {
    weir_buffer out;
    const weir_shape *shapes[1 << PACK_SHAPE_BITS];
};

void pack_unsigned(struct packer *packer, uint64_t number);
void pack_signed(struct packer *packer, int64_t number);
void pack_bytes(struct packer *packer, weir_text bytes);
void pack_value(struct packer *packer, weir_value value);

/* Set the first three and zero the rest. Bytes that are not what they should be set `damaged`, and
 * from then on everything reads as zero or null. */
struct unpacker {
    weir_text rest;
    struct shaper *shaper;
    struct arena *arena; /* for values, which also point into the bytes */
    bool damaged;
    const weir_shape *shapes[1 << PACK_SHAPE_BITS];
};

uint64_t unpack_unsigned(struct unpacker *unpacker);
/* A count of things that each take a byte at least. */
size_t unpack_count(struct unpacker *unpacker);
int64_t unpack_signed(struct unpacker *unpacker);
weir_text unpack_bytes(struct unpacker *unpacker);
weir_value unpack_value(struct unpacker *unpacker);

#endif

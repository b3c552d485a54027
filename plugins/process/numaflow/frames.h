/* gRPC's framing: each message follows a byte for compression and four for its size. */
#ifndef NUMAFLOW_FRAMES_H
#define NUMAFLOW_FRAMES_H

#include <weir.h>

/* Numaflow's SDKs have the same limit. */
enum {
    LONGEST_FRAME = 64 * 1024 * 1024
};
#define LONGEST_FRAME_TEXT "64 MB"

/* Bytes on their way in or out, of which the first `taken` are done with. Zero is empty. */
struct frames {
    weir_buffer bytes;
    size_t taken;
};

enum frame_status {
    FRAME_WHOLE,
    FRAME_INCOMPLETE,
    FRAME_TOO_LONG, /* known from its first five bytes */
    FRAME_COMPRESSED,
};

/* Adds bytes as they arrive, cut anywhere. */
void frames_feed(struct frames *frames, weir_text bytes);
/* Takes the next message, which lasts until more is added. */
enum frame_status frames_next(struct frames *frames, weir_text *message);

/* Adds a message of this size, and gives the place for it. */
uint8_t *frames_add(struct frames *frames, uint32_t size);
/* Takes up to `most` bytes, cut anywhere. They last until more is added. */
weir_text frames_take(struct frames *frames, size_t most);

static inline size_t frames_left(const struct frames *frames) {
    return frames->bytes.size - frames->taken;
}

#endif

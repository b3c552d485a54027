#include "frames.h"

#include "shared/bytes.h"

enum {
    PREFIX = 5
};

/* Moves no more bytes than were taken, so the cost stays linear. */
static void reclaim(struct frames *frames) {
    size_t left = frames_left(frames);
    if (!frames->taken || frames->taken < left)
        return;
    memcpy(frames->bytes.data, frames->bytes.data + frames->taken, left);
    frames->bytes.size = left;
    frames->taken = 0;
}

void frames_feed(struct frames *frames, weir_text bytes) {
    reclaim(frames);
    bytes_add(&frames->bytes, bytes);
}

enum frame_status frames_next(struct frames *frames, weir_text *message) {
    if (frames_left(frames) < PREFIX)
        return FRAME_INCOMPLETE;
    const uint8_t *prefix = (const uint8_t *)frames->bytes.data + frames->taken;
    size_t size = 0;
    for (size_t i = 1; i < PREFIX; i++)
        size = size << 8 | prefix[i];
    if (prefix[0])
        return FRAME_COMPRESSED;
    if (size > LONGEST_FRAME)
        return FRAME_TOO_LONG;
    if (frames_left(frames) - PREFIX < size)
        return FRAME_INCOMPLETE;
    *message = (weir_text){(const char *)prefix + PREFIX, size};
    frames->taken += PREFIX + size;
    return FRAME_WHOLE;
}

uint8_t *frames_add(struct frames *frames, uint32_t size) {
    reclaim(frames);
    uint8_t *prefix = (uint8_t *)bytes_room(&frames->bytes, PREFIX + (size_t)size);
    frames->bytes.size += PREFIX + (size_t)size;
    prefix[0] = 0;
    for (size_t i = PREFIX - 1; i > 0; i--, size >>= 8)
        prefix[i] = (uint8_t)size;
    return prefix + PREFIX;
}

weir_text frames_take(struct frames *frames, size_t most) {
    size_t size = frames_left(frames) < most ? frames_left(frames) : most;
    if (!size)
        return weir_str("");
    frames->taken += size;
    return (weir_text){frames->bytes.data + frames->taken - size, size};
}

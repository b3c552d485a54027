/* The size of waves. A barrier waits for the waves before it, and a stage that waits may take
 * minutes over a few full ones. So in such a pipeline they grow only while they pass swiftly. */
#ifndef ENGINE_PACE_H
#define ENGINE_PACE_H

#include "base/memory.h"

enum {
    SWIFT_WAVE_MS = 250,
    SWIFT_ROWS_PER_ROW = 1024, /* that must pass for a wave to grow by one */
    LARGEST_PACED_WAVE = 128,
};

struct pace {
    bool limited;
    bool steered;        /* a stage says what size it wants; see weir_pace() */
    uint64_t swift_rows; /* since the last wave that was slow */
};

static inline uint32_t pace_wave_size(const struct pace *pace) {
    if (!pace->limited)
        return UINT32_MAX;
    return (uint32_t)LESSER(1 + pace->swift_rows / SWIFT_ROWS_PER_ROW,
                            (uint64_t)LARGEST_PACED_WAVE);
}

static inline void pace_note_arrival(struct pace *pace, int64_t milliseconds_taken) {
    if (milliseconds_taken > SWIFT_WAVE_MS)
        pace->swift_rows = 0;
}

#endif

/* A binary heap. Most holds lie near its bottom, so a change seldom has far to go. */
#include "holds.h"

static void put(struct holds *holds, size_t at, struct hold hold) {
    holds->heap[at] = hold;
    *hold.place = at;
}

/* Fills the gap at `at`, which may move up or down, with `hold`. */
static void settle(struct holds *holds, size_t at, struct hold hold) {
    const struct hold *heap = holds->heap;
    for (; at > 1 && hold.time < heap[at / 2].time; at /= 2)
        put(holds, at, heap[at / 2]);
    for (size_t child; (child = 2 * at) <= holds->count; at = child) {
        child += child < holds->count && heap[child + 1].time < heap[child].time;
        if (heap[child].time >= hold.time)
            break;
        put(holds, at, heap[child]);
    }
    put(holds, at, hold);
}

static size_t add_gap(weir_host *host, struct holds *holds) {
    if (++holds->count >= holds->capacity) {
        size_t capacity = 2 * holds->count;
        holds->heap = weir_resize(host, holds->heap, holds->capacity * sizeof *holds->heap,
                                  capacity * sizeof *holds->heap);
        holds->capacity = capacity;
    }
    return holds->count;
}

void holds_set(weir_host *host, struct holds *holds, size_t *place, int64_t time) {
    size_t at = *place;
    if (time != WEIR_TIME_END) {
        settle(holds, at ? at : add_gap(host, holds), (struct hold){time, place});
    } else if (at) {
        struct hold last = holds->heap[holds->count--];
        if (at <= holds->count)
            settle(holds, at, last);
        *place = 0;
    }
}

/* A binary heap. Most holds lie near its bottom, so a change seldom has far to go. One that is
 * removed stays, with no place, until it comes first or most are like it. */
#include "holds.h"

static void put(struct holds *holds, size_t at, struct hold hold) {
    holds->heap[at] = hold;
    if (hold.place)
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

/* Builds the heap anew in its own array, without those that were removed. */
static void compact(struct holds *holds) {
    size_t count = holds->count;
    holds->count = holds->removed = 0;
    for (size_t at = 1; at <= count; at++)
        if (holds->heap[at].place)
            settle(holds, ++holds->count, holds->heap[at]);
}

void holds_set(weir_host *host, struct holds *holds, size_t *place, int64_t time) {
    if (time != WEIR_TIME_END) {
        settle(holds, *place ? *place : add_gap(host, holds), (struct hold){time, place});
    } else if (*place) {
        holds->heap[*place].place = NULL;
        *place = 0;
        if (++holds->removed > holds->count / 4 * 3)
            compact(holds);
    }
    for (; holds->count && !holds->heap[1].place; holds->removed--) {
        struct hold last = holds->heap[holds->count--];
        if (holds->count)
            settle(holds, 1, last);
    }
}

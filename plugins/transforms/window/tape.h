/* Saved state is one flat array of values, read back in the order in which it was written. */
#ifndef WINDOW_TAPE_H
#define WINDOW_TAPE_H

#include <weir.h>

struct tape_writer {
    weir_host *host;
    weir_value *items;
    size_t count, capacity;
};

struct tape_reader {
    weir_host *host;
    const weir_value *at, *end;
    bool damaged; /* a value was not what it should be, and the tape ends there */
};

static inline void tape_put(struct tape_writer *tape, weir_value value) {
    if (tape->count == tape->capacity) {
        tape->capacity = tape->capacity ? 2 * tape->capacity : 32;
        weir_value *items = weir_scratch(tape->host, tape->capacity * sizeof *items);
        tape->items = tape->count ? memcpy(items, tape->items, tape->count * sizeof *items) : items;
    }
    tape->items[tape->count++] = value;
}

static inline void tape_put_int(struct tape_writer *tape, int64_t integer) {
    tape_put(tape, weir_int(integer));
}

/* Passes the verdict on. */
static inline bool tape_expect(struct tape_reader *tape, bool sound) {
    if (!sound) {
        tape->damaged = true;
        tape->at = tape->end;
    }
    return sound;
}

/* Null past the end. */
static inline weir_value tape_get(struct tape_reader *tape) {
    return tape_expect(tape, tape->at < tape->end) ? *tape->at++ : weir_null();
}

static inline int64_t tape_get_int(struct tape_reader *tape) {
    return tape_get(tape).integer;
}

/* A count of things that each take a value at least. */
static inline size_t tape_get_count(struct tape_reader *tape) {
    int64_t count = tape_get_int(tape);
    return tape_expect(tape, count >= 0 && count <= tape->end - tape->at) ? (size_t)count : 0;
}

#endif

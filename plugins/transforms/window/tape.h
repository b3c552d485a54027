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

/* Null past the end. */
static inline weir_value tape_get(struct tape_reader *tape) {
    return tape->at < tape->end ? *tape->at++ : weir_null();
}

static inline int64_t tape_get_int(struct tape_reader *tape) {
    return tape_get(tape).integer;
}

#endif

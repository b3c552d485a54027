#include "record/ring.h"

enum {
    MOST_BYTES = 4 << 20
};

/* What its value points to lies behind it. */
struct ring_item {
    struct ring_item *next;
    uint64_t number;
    size_t size;
    weir_value value;
};

static void drop_first(struct ring *ring) {
    struct ring_item *first = ring->first;
    ring->first = first->next;
    ring->count--;
    ring->size -= first->size;
    free(first);
}

void ring_add(struct ring *ring, weir_value value, size_t most) {
    size_t size = sizeof(struct ring_item) + value_size(value);
    while (ring->first && (ring->count >= most || ring->size + size > MOST_BYTES))
        drop_first(ring);
    struct ring_item *item = allocated(malloc(size));
    *item = (struct ring_item){NULL, ring->next++, size, value_copy_to(item + 1, value)};
    *(ring->first ? &ring->last->next : &ring->first) = item;
    ring->last = item;
    ring->count++;
    ring->size += size;
}

weir_value ring_read(const struct ring *ring, struct arena *arena, uint64_t first, size_t most) {
    const struct ring_item *item = ring->first;
    size_t count = ring->count;
    for (; item && (item->number < first || count > most); count--)
        item = item->next;
    weir_value *values = ARENA_NEW(arena, weir_value, count);
    for (size_t i = 0; item; item = item->next)
        values[i++] = value_copy(arena, item->value);
    return weir_array(values, count);
}

void ring_free(struct ring *ring) {
    while (ring->first)
        drop_first(ring);
}

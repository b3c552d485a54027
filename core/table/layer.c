#include "table/layer.h"

#include "base/buffer.h"
#include "base/text.h"
#include "record/value.h"
#include "table/places.h"

enum {
    FIRST_SLOTS = 8,
    MOST_PREFETCHED = 8 * CACHE_LINE
};

struct row_key row_key_of(weir_text bytes) {
    return (struct row_key){bytes, (uint32_t)text_hash(bytes)};
}

struct layer *layer_new(void) {
    struct layer *layer = NEW(struct layer);
    layer->references = 1;
    layer->slots = NEW_ARRAY(struct slot, FIRST_SLOTS);
    layer->mask = FIRST_SLOTS - 1;
    pthread_mutex_init(&layer->lock, NULL);
    return layer;
}

struct layer *layer_retain(struct layer *layer) {
    layer->references++;
    return layer;
}

void layer_release(struct layer *layer) {
    if (--layer->references)
        return;
    places_free(layer->places);
    pthread_mutex_destroy(&layer->lock);
    pool_free(&layer->memory);
    free(layer->rows.items);
    free(layer->slots);
    free(layer);
}

/* The first slot from `at` on that has this hash or is free. */
static struct slot *probe(const struct layer *layer, size_t at, uint32_t hash) {
    for (;; at++) {
        struct slot *slot = &layer->slots[at & layer->mask];
        if (slot->hash == hash || !slot->row)
            return slot;
    }
}

/* The slot that has this key, or the free one where it belongs. */
static struct slot *slot_of(const struct layer *layer, struct row_key key) {
    struct slot *slot = probe(layer, key.hash, key.hash);
    while (slot->row && !weir_text_equal(row_key_bytes(slot->row), key.bytes))
        slot = probe(layer, (size_t)(slot - layer->slots) + 1, key.hash);
    return slot;
}

static void double_slots(struct layer *layer) {
    size_t mask = 2 * layer->mask + 1;
    struct slot *slots = NEW_ARRAY(struct slot, mask + 1);
    for (const struct slot *old = layer->slots; old <= layer->slots + layer->mask; old++) {
        if (!old->row)
            continue;
        size_t at = old->hash & mask;
        while (slots[at].row)
            at = (at + 1) & mask;
        slots[at] = *old;
    }
    free(layer->slots);
    layer->slots = slots;
    layer->mask = mask;
}

static size_t row_size(size_t key_size, const weir_record *record) {
    return sizeof(struct row) + aligned8(key_size) + value_size(weir_nested(record));
}

void layer_put(struct layer *layer, struct row_key key, const weir_record *record) {
    if (2 * layer->rows.count > layer->mask)
        double_slots(layer);
    size_t size = row_size(key.bytes.size, record);
    struct row *row = pool_take(&layer->memory, size);
    row->key_size = (uint32_t)key.bytes.size;
    put_bytes(row->key, key.bytes.data, key.bytes.size);
    value_copy_to(row->key + aligned8(row->key_size), weir_nested(record));

    struct slot *slot = slot_of(layer, key);
    if (slot->row) {
        row->ordinal = slot->row->ordinal;
        layer->rows.items[row->ordinal] = row;
        pool_give(&layer->memory, slot->row, row_size(row->key_size, row_record(slot->row)));
    } else {
        row->ordinal = (uint32_t)layer->rows.count;
        VECTOR_PUSH(layer->rows) = row;
    }
    *slot = (struct slot){row, key.hash, (uint32_t)LESSER(size, (size_t)MOST_PREFETCHED)};
}

void layer_put_all(struct layer *layer, const struct layer *from) {
    for (size_t i = 0; i < from->rows.count; i++) {
        const struct row *row = from->rows.items[i];
        layer_put(layer, row_key_of(row_key_bytes(row)), row_record(row));
    }
}

const struct row *layer_find(const struct layer *layer, struct row_key key) {
    return slot_of(layer, key)->row;
}

/* Unless it is inlined first, GCC finds that it has no effect and drops the call. */
__attribute__((always_inline)) static inline void prefetch_row(const struct slot *slot) {
    const char *start = (const char *)slot->row;
    for (size_t offset = 0; offset < slot->extent; offset += CACHE_LINE)
        __builtin_prefetch(start + offset);
    if (start)
        __builtin_prefetch(start + slot->extent - 1);
}

void layer_find_many(const struct layer *layer, const struct row_key *keys, size_t count,
                     const weir_record **found) {
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&layer->slots[keys[i].hash & layer->mask]);
    for (size_t i = 0; i < count; i++)
        prefetch_row(probe(layer, keys[i].hash, keys[i].hash));
    for (size_t i = 0; i < count; i++) {
        const struct row *row = found[i] || !keys[i].bytes.data ? NULL : layer_find(layer, keys[i]);
        if (row)
            found[i] = row_record(row);
    }
}

const struct places *layer_places(struct layer *layer) {
    if (!layer->places) {
        pthread_mutex_lock(&layer->lock);
        if (!layer->places)
            layer->places = places_new(layer->rows.items, layer->rows.count);
        pthread_mutex_unlock(&layer->lock);
    }
    return layer->places;
}

/* Rows with distinct keys. A layer is filled by one thread, and is then only read, by any. */
#ifndef TABLE_LAYER_H
#define TABLE_LAYER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/pool.h"

/* A key's values as one run of bytes. */
struct row_key {
    weir_text bytes;
    uint32_t hash;
};

/* The key's bytes and then the record follow in the same piece of memory. */
struct row {
    uint32_t key_size;
    uint32_t ordinal; /* its place in the layer's `rows` */
    char key[];
};

struct slot {
    struct row *row; /* NULL if the slot is free */
    uint32_t hash;
    uint32_t extent; /* how much of the row is worth prefetching */
};

struct layer {
    atomic_size_t references;
    struct pool memory;
    VECTOR(struct row *) rows; /* in the order in which their keys first came */
    struct slot *slots;        /* open addressing */
    size_t mask;
    pthread_mutex_t lock; /* for making `places` */
    _Atomic(struct places *) places;
};

struct layer *layer_new(void);
struct layer *layer_retain(struct layer *layer);
void layer_release(struct layer *layer);

void layer_put(struct layer *layer, struct row_key key, const weir_record *record);
void layer_put_all(struct layer *layer, const struct layer *from);

const struct row *layer_find(const struct layer *layer, struct row_key key);
/* Fills those of `found` that are still NULL, skipping keys whose bytes are NULL. The waits for
 * memory overlap. */
void layer_find_many(const struct layer *layer, const struct row_key *keys, size_t count,
                     const weir_record **found);

/* The index of positions, which is made when it is first wanted. */
const struct places *layer_places(struct layer *layer);

struct row_key row_key_of(weir_text bytes);

static inline weir_text row_key_bytes(const struct row *row) {
    return (weir_text){row->key, row->key_size};
}

static inline const weir_record *row_record(const struct row *row) {
    return (const weir_record *)(row->key + aligned8(row->key_size));
}

#endif

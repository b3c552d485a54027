#include "record/shape.h"

#include <pthread.h>

#include "base/text.h"
#include "base/word.h"
#include "record/json_write.h"

enum {
    LASTING_BUDGET = 8 << 20,
    LARGEST_LASTING = LASTING_BUDGET / 16
};

static struct {
    pthread_mutex_t lock;
    struct arena arena;
    struct shape *buckets[4096];
} lasting = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t index_size(size_t count) {
    size_t size = 4;
    while (size < 2 * count)
        size *= 2;
    return size;
}

size_t shape_size(const weir_text *names, size_t count) {
    size_t size = sizeof(struct shape) + count * (sizeof(weir_text) + sizeof(struct label)) +
                  index_size(count) * sizeof(uint32_t) + SHAPE_LABEL_ROOM;
    for (size_t i = 0; i < count; i++)
        size += names[i].size + 1 + json_string_size(names[i]) + 1;
    return aligned8(size);
}

static struct label make_label(weir_text text) {
    char bytes[16] = {0}, mask[16] = {0};
    size_t size = LESSER(text.size, sizeof bytes);
    memcpy(bytes, text.data, size);
    memset(mask, 0xFF, size);
    return (struct label){
        {word_at(bytes), word_at(bytes + 8)}, {word_at(mask), word_at(mask + 8)}, text};
}

static size_t index_probe(const struct shape *shape, weir_text name) {
    size_t at = text_hash(name) & shape->index_mask;
    while (shape->index[at] && !weir_text_equal(shape->public.names[shape->index[at] - 1], name))
        at = (at + 1) & shape->index_mask;
    return at;
}

static struct shape *build(void *memory, const weir_text *names, size_t count, uint64_t hash) {
    struct shape *shape = memory;
    weir_text *own_names = (weir_text *)(shape + 1);
    struct label *labels = (struct label *)(own_names + count);
    uint32_t *index = (uint32_t *)(labels + count);
    size_t slots = index_size(count);
    *shape = (struct shape){.public = {own_names, (uint32_t)count, false},
                            .hash = hash,
                            .labels = labels,
                            .index = memset(index, 0, slots * sizeof *index),
                            .index_mask = (uint32_t)slots - 1};
    char *text = (char *)(index + slots);
    for (size_t i = 0; i < count; i++) {
        own_names[i] = (weir_text){text, names[i].size};
        text = put_bytes(text, names[i].data, names[i].size);
        *text++ = '\0';
        const char *label = text;
        text = json_put_string(text, names[i]);
        *text++ = ':';
        labels[i] = make_label((weir_text){label, (size_t)(text - label)});
        index[index_probe(shape, names[i])] = (uint32_t)i + 1;
    }
    return shape;
}

const weir_shape *shape_copy(void *memory, const weir_shape *shape) {
    return &build(memory, shape->names, shape->count, shape_inside(shape)->hash)->public;
}

static bool has_names(const struct shape *shape, const weir_text *names, size_t count,
                      uint64_t hash) {
    if (shape->hash != hash || shape->public.count != count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!weir_text_equal(shape->public.names[i], names[i]))
            return false;
    return true;
}

static uint64_t hash_names(const weir_text *names, size_t count) {
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = hash * 31 + text_hash(names[i]);
    return hash;
}

/* NULL if it is new and over the budget. */
static const struct shape *intern(const weir_text *names, size_t count, uint64_t hash,
                                  bool lavish) {
    pthread_mutex_lock(&lasting.lock);
    struct shape **bucket = &lasting.buckets[hash % COUNT_OF(lasting.buckets)], *shape = *bucket;
    while (shape && !has_names(shape, names, count, hash))
        shape = shape->next;
    if (!shape && (lavish || lasting.arena.size < LASTING_BUDGET)) {
        size_t size = shape_size(names, count);
        if (lavish || size <= LARGEST_LASTING) {
            shape = build(arena_take(&lasting.arena, size), names, count, hash);
            shape->public.lasting = true;
            shape->next = *bucket;
            *bucket = shape;
        }
    }
    pthread_mutex_unlock(&lasting.lock);
    return shape;
}

const weir_shape *shape_of(struct shaper *shaper, struct arena *arena, const weir_text *names,
                           size_t count) {
    uint64_t hash = hash_names(names, count);
    const struct shape **recent = &shaper->recent[hash % COUNT_OF(shaper->recent)];
    if (*recent && has_names(*recent, names, count, hash))
        return &(*recent)->public;
    const struct shape *shape = intern(names, count, hash, shaper->lavish);
    if (!shape)
        return &build(arena_take(arena, shape_size(names, count)), names, count, hash)->public;
    *recent = shape;
    return &shape->public;
}

const weir_shape *shape_of_strings(const char *const *names, size_t count) {
    weir_text *texts = NEW_ARRAY(weir_text, count);
    for (size_t i = 0; i < count; i++)
        texts[i] = weir_str(names[i]);
    const struct shape *shape = intern(texts, count, hash_names(texts, count), true);
    free(texts);
    return &shape->public;
}

const weir_shape *shape_with(struct shaper *shaper, struct arena *arena, const weir_shape *shape,
                             weir_text name) {
    uint64_t salt = name.size ? name.size << 8 | (unsigned char)name.data[name.size - 1] : 0;
    size_t bucket = shape_bucket(shape, salt, 6);
    const weir_shape *known = shaper->extended[bucket].to;
    if (shaper->extended[bucket].from == shape && weir_text_equal(known->names[shape->count], name))
        return known;

    weir_text *names = NEW_ARRAY(weir_text, shape->count + 1);
    memcpy(names, shape->names, shape->count * sizeof *names);
    names[shape->count] = name;
    const weir_shape *extended = shape_of(shaper, arena, names, shape->count + 1);
    free(names);
    if (shape->lasting && extended->lasting) {
        shaper->extended[bucket].from = shape;
        shaper->extended[bucket].to = extended;
    }
    return extended;
}

int32_t shape_find(const weir_shape *shape, weir_text name) {
    return (int32_t)shape_inside(shape)->index[index_probe(shape_inside(shape), name)] - 1;
}

weir_value record_get(const weir_record *record, const char *name) {
    int32_t slot = shape_find(record->shape, weir_str(name));
    return slot < 0 ? weir_absent() : record->values[slot];
}

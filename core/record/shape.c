#include "record/shape.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/text.h"
#include "base/word.h"
#include "record/json_write.h"

enum {
    LASTING_BUDGET = 8 << 20,
    LARGEST_LASTING = LASTING_BUDGET / 16,
    LESSON_INTERVAL = 8, /* a shaper learns the names of one lasting shape in so many */
};

/* Shapes are only ever added, so readers need no lock. */
static struct {
    pthread_mutex_t lock;
    struct arena arena;
    atomic_bool is_full;
    _Atomic(struct shape *) buckets[1 << 14];
} lasting = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t index_size(size_t count) {
    size_t size = 4;
    while (size < 2 * count)
        size *= 2;
    return size;
}

static size_t size_without_text(size_t count) {
    return sizeof(struct shape) + count * (sizeof(weir_text) + sizeof(struct label)) +
           index_size(count) * sizeof(uint32_t);
}

size_t shape_size(const weir_text *names, size_t count) {
    size_t size = size_without_text(count) + SHAPE_LABEL_ROOM;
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

/* A name's hash is never stored, so it need only be quick. */
static inline uint64_t name_hash(weir_text name) {
    if (name.size > 16 || name.size < 2)
        return text_hash(name);
    uint64_t first = 0, last = 0;
    if (name.size >= 8) {
        first = word_at(name.data);
        last = word_at(name.data + name.size - 8);
    } else {
        size_t middle = LESSER(name.size - 2, 2U), later = LESSER(name.size - 2, 4U);
        first = pair_at(name.data) | pair_at(name.data + middle) << 16 |
                pair_at(name.data + later) << 32 | pair_at(name.data + name.size - 2) << 48;
    }
    uint64_t hash = (first + name.size) * UINT64_C(0x9E3779B97F4A7C15);
    hash = ((hash ^ hash >> 32) + last) * UINT64_C(0xD6E8FEB86659FD93);
    return hash ^ hash >> 32;
}

static inline size_t index_probe(const struct shape *shape, weir_text name, uint64_t hash) {
    size_t at = hash & shape->index_mask;
    while (shape->index[at] && !text_equal_short(shape->public.names[shape->index[at] - 1], name))
        at = (at + 1) & shape->index_mask;
    return at;
}

/* A shape whose names are to be set with set_name(). */
static struct shape *lay_out(void *memory, size_t count, uint64_t hash) {
    struct shape *shape = memory;
    weir_text *names = (weir_text *)(shape + 1);
    struct label *labels = (struct label *)(names + count);
    size_t slots = index_size(count);
    *shape = (struct shape){.public = {names, (uint32_t)count, false},
                            .hash = hash,
                            .labels = labels,
                            .index = memset(labels + count, 0, slots * sizeof(uint32_t)),
                            .index_mask = (uint32_t)slots - 1};
    return shape;
}

static inline void set_name(struct shape *shape, size_t slot, weir_text name, uint64_t hash,
                            const struct label *label) {
    ((weir_text *)shape->public.names)[slot] = name;
    ((struct label *)shape->labels)[slot] = *label;
    ((uint32_t *)shape->index)[index_probe(shape, name, hash)] = (uint32_t)slot + 1;
}

static struct shape *build(void *memory, const weir_text *names, size_t count, uint64_t hash) {
    struct shape *shape = lay_out(memory, count, hash);
    char *text = (char *)memory + size_without_text(count);
    for (size_t i = 0; i < count; i++) {
        weir_text name = {text, names[i].size};
        text = put_bytes(text, names[i].data, names[i].size);
        *text++ = '\0';
        const char *start = text;
        text = json_put_string(text, name);
        *text++ = ':';
        struct label label = make_label((weir_text){start, (size_t)(text - start)});
        set_name(shape, i, name, name_hash(name), &label);
    }
    return shape;
}

static struct known_name *known_name(struct shaper *shaper, uint64_t hash) {
    return &shaper->names[(hash >> 8) % COUNT_OF(shaper->names)];
}

static void learn_names(struct shaper *shaper, const struct shape *shape) {
    for (size_t i = 0; i < shape->public.count; i++)
        *known_name(shaper, name_hash(shape->public.names[i])) =
            (struct known_name){&shape->public.names[i], &shape->labels[i]};
}

/* A shape for one record. Where just the order of the names is new, it borrows those of lasting
 * shapes. */
static const struct shape *improvise(struct shaper *shaper, struct arena *arena,
                                     const weir_text *names, size_t count, uint64_t hash) {
    struct shape *shape = lay_out(arena_take(arena, size_without_text(count)), count, hash);
    for (size_t i = 0; i < count; i++) {
        uint64_t own_hash = name_hash(names[i]);
        struct known_name *known = known_name(shaper, own_hash);
        if (!known->name || !text_equal_short(*known->name, names[i])) {
            const struct shape *lone =
                build(arena_take(arena, shape_size(&names[i], 1)), &names[i], 1, 0);
            set_name(shape, i, *lone->public.names, own_hash, lone->labels);
        } else {
            set_name(shape, i, *known->name, own_hash, known->label);
        }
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
        if (!text_equal_short(shape->public.names[i], names[i]))
            return false;
    return true;
}

static uint64_t hash_names(const weir_text *names, size_t count) {
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = hash * 31 + name_hash(names[i]);
    return hash;
}

static struct shape *find_lasting(const weir_text *names, size_t count, uint64_t hash) {
    struct shape *shape = lasting.buckets[hash % COUNT_OF(lasting.buckets)];
    while (shape && !has_names(shape, names, count, hash))
        shape = shape->next;
    return shape;
}

/* NULL if it is new and over the budget. */
static const struct shape *intern(const weir_text *names, size_t count, uint64_t hash,
                                  bool lavish) {
    struct shape *shape = find_lasting(names, count, hash);
    if (shape || (!lavish && lasting.is_full))
        return shape;
    size_t size = shape_size(names, count);
    pthread_mutex_lock(&lasting.lock);
    if (!(shape = find_lasting(names, count, hash)) && (lavish || size <= LARGEST_LASTING)) {
        shape = build(arena_take(&lasting.arena, size), names, count, hash);
        shape->public.lasting = true;
        shape->next = lasting.buckets[hash % COUNT_OF(lasting.buckets)];
        lasting.buckets[hash % COUNT_OF(lasting.buckets)] = shape;
        lasting.is_full = lasting.arena.size >= LASTING_BUDGET;
    }
    pthread_mutex_unlock(&lasting.lock);
    return shape;
}

const weir_shape *shape_of(struct shaper *shaper, struct arena *arena, const weir_text *names,
                           size_t count) {
    uint64_t hash = hash_names(names, count);
    const struct shape *shape = intern(names, count, hash, shaper->lavish);
    if (!shape)
        return &improvise(shaper, arena, names, count, hash)->public;
    if (shaper->lookups++ % LESSON_INTERVAL == 0)
        learn_names(shaper, shape);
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

    weir_text *names = arena_take(arena, (shape->count + 1) * sizeof *names);
    memcpy(names, shape->names, shape->count * sizeof *names);
    names[shape->count] = name;
    const weir_shape *extended = shape_of(shaper, arena, names, shape->count + 1);
    if (shape->lasting && extended->lasting) {
        shaper->extended[bucket].from = shape;
        shaper->extended[bucket].to = extended;
    }
    return extended;
}

int32_t shape_find(const weir_shape *shape, weir_text name) {
    return (int32_t)shape_inside(shape)
               ->index[index_probe(shape_inside(shape), name, name_hash(name))] -
           1;
}

weir_value record_get(const weir_record *record, const char *name) {
    int32_t slot = shape_find(record->shape, weir_str(name));
    return slot < 0 ? weir_absent() : record->values[slot];
}

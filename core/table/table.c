/* A version is a stack of layers, in which a newer row hides an older one with its key. Versions
 * share layers, so an upsert costs about as much as its own rows, whatever the table's size. */
#include "table/table.h"

#include "base/buffer.h"
#include "record/json_write.h"
#include "record/value.h"
#include "table/layer.h"
#include "table/places.h"

enum {
    /* Each layer is this many times the next one's size at least. That bounds both the number of
     * layers and the share of hidden rows. */
    LAYER_RATIO = 4,
    KEYS_AT_ONCE = 32
};

struct table_version {
    atomic_size_t references;
    uint64_t number; /* of those before it */
    size_t key_count;
    pthread_mutex_t lock; /* for making `listed` */
    record_list listed;
    size_t layer_count;
    struct layer *layers[]; /* the oldest first */
};

struct table {
    weir_table public;
    struct arena names;
    struct layer *draft;
    pthread_mutex_t lock; /* for `present` */
    struct table_version *present;
};

static struct table *table_inside(const weir_table *table) {
    return (struct table *)table;
}

/* Its bytes are NULL if a value is null. With several values, each follows its length. */
static struct row_key key_from(struct arena *arena, const weir_value *values, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        if (weir_is_null(values[i]))
            return (struct row_key){0};
    if (count == 1) {
        weir_text text = value_text(arena, *values);
        return row_key_of(text.size ? text : weir_str(""));
    }
    weir_text *texts = arena_take(arena, count * sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        texts[i] = value_text(arena, values[i]);
        size += sizeof(uint32_t) + texts[i].size;
    }
    char *bytes = arena_take(arena, size), *end = bytes;
    for (size_t i = 0; i < count; i++) {
        uint32_t length = (uint32_t)texts[i].size;
        end = put_bytes(mempcpy(end, &length, sizeof length), texts[i].data, length);
    }
    return row_key_of((weir_text){bytes, size});
}

/* Shares the layers `below`, and takes `top` over. */
static struct table_version *version_new(size_t key_count, struct layer *const *below, size_t count,
                                         struct layer *top) {
    struct table_version *version =
        allocated(calloc(1, sizeof *version + (count + 1) * sizeof(struct layer *)));
    version->references = 1;
    version->key_count = key_count;
    pthread_mutex_init(&version->lock, NULL);
    for (size_t i = 0; i < count; i++)
        version->layers[i] = layer_retain(below[i]);
    version->layers[count] = top;
    version->layer_count = count + 1;
    return version;
}

weir_table *table_new(const char *name, const char *const *key, size_t key_count) {
    struct table *table = NEW(struct table);
    const char **copies = ARENA_NEW(&table->names, const char *, key_count);
    for (size_t i = 0; i < key_count; i++)
        copies[i] = arena_string(&table->names, weir_str(key[i]));
    table->public = (weir_table){arena_string(&table->names, weir_str(name)), copies, key_count};
    table->draft = layer_new();
    pthread_mutex_init(&table->lock, NULL);
    table->present = version_new(key_count, NULL, 0, layer_new());
    return &table->public;
}

void table_free(weir_table *public) {
    struct table *table = table_inside(public);
    table_unpin(table->present);
    pthread_mutex_destroy(&table->lock);
    layer_release(table->draft);
    arena_free(&table->names);
    free(table);
}

bool table_put(weir_table *table, const weir_value *key, const weir_record *record) {
    struct arena arena = {0};
    struct row_key whole = key_from(&arena, key, table->key_count);
    if (whole.bytes.data)
        layer_put(table_inside(table)->draft, whole, record);
    arena_free(&arena);
    return whole.bytes.data != NULL;
}

/* The next version is the draft, on top of so many of the present one's layers. */
static void publish(struct table *table, size_t kept) {
    struct table_version *old = table->present;
    struct table_version *next = version_new(old->key_count, old->layers, kept, table->draft);
    next->number = old->number + 1;
    table->draft = layer_new();
    pthread_mutex_lock(&table->lock);
    table->present = next;
    pthread_mutex_unlock(&table->lock);
    table_unpin(old);
}

void table_replace(weir_table *table) {
    publish(table_inside(table), 0);
}

void table_upsert(weir_table *public) {
    struct table *table = table_inside(public);
    const struct table_version *old = table->present;
    size_t kept = old->layer_count, rows = table->draft->rows.count;
    if (!rows)
        return;
    while (kept && old->layers[kept - 1]->rows.count < LAYER_RATIO * rows)
        rows += old->layers[--kept]->rows.count;
    if (rows > table->draft->rows.count) {
        struct layer *merged = layer_new();
        for (size_t i = kept; i < old->layer_count; i++)
            layer_put_all(merged, old->layers[i]);
        layer_put_all(merged, table->draft);
        layer_release(table->draft);
        table->draft = merged;
    }
    publish(table, kept);
}

void table_abandon(weir_table *public) {
    struct table *table = table_inside(public);
    layer_release(table->draft);
    table->draft = layer_new();
}

struct table_version *table_pin(const weir_table *public) {
    struct table *table = table_inside(public);
    pthread_mutex_lock(&table->lock);
    struct table_version *version = table->present;
    version->references++;
    pthread_mutex_unlock(&table->lock);
    return version;
}

void table_unpin(struct table_version *version) {
    if (--version->references)
        return;
    for (size_t i = 0; i < version->layer_count; i++)
        layer_release(version->layers[i]);
    pthread_mutex_destroy(&version->lock);
    free(version->listed.items);
    free(version);
}

void table_get(const struct table_version *version, const weir_value *keys, size_t count,
               const weir_record **rows) {
    for (size_t done = 0; done < count; done += KEYS_AT_ONCE) {
        struct arena arena = {0};
        struct row_key wanted[KEYS_AT_ONCE];
        size_t group = LESSER(count - done, (size_t)KEYS_AT_ONCE);
        for (size_t i = 0; i < group; i++, keys += version->key_count) {
            wanted[i] = key_from(&arena, keys, version->key_count);
            rows[done + i] = NULL;
        }
        for (size_t i = version->layer_count; i-- > 0;)
            layer_find_many(version->layers[i], wanted, group, rows + done);
        arena_free(&arena);
    }
}

/* Some of a version's layers, the oldest first. */
struct stack {
    struct layer *const *layers;
    size_t count;
};

static struct stack layers_above(const struct table_version *version, size_t index) {
    return (struct stack){version->layers + index + 1, version->layer_count - index - 1};
}

/* The newest row with the key of `row`, or NULL. */
static const struct row *namesake(struct stack stack, const struct row *row) {
    const struct row *found = NULL;
    struct row_key key = row_key_of(row_key_bytes(row));
    while (!found && stack.count)
        found = layer_find(stack.layers[--stack.count], key);
    return found;
}

static bool shows_through(const void *stack, const struct row *row) {
    return !namesake(*(const struct stack *)stack, row);
}

const weir_record *table_nearest(const struct table_version *version, weir_point point,
                                 double *meters) {
    if (!weir_point_valid(point))
        return NULL;
    struct search search = search_around(point, *meters);
    for (size_t i = 0; i < version->layer_count; i++) {
        struct stack above = layers_above(version, i);
        search.accepts = above.count ? shows_through : NULL;
        search.context = &above;
        places_search(layer_places(version->layers[i]), &search);
    }
    if (!search.best)
        return NULL;
    const weir_record *record = row_record(search.best->row);
    double distance = weir_distance(point, search.best->point);
    if (!(distance <= *meters))
        return NULL;
    *meters = distance;
    return record;
}

static void list_rows(struct table_version *version) {
    for (size_t i = 0; i < version->layer_count; i++) {
        const struct layer *layer = version->layers[i];
        for (size_t j = 0; j < layer->rows.count; j++) {
            const struct row *row = layer->rows.items[j];
            if (namesake((struct stack){version->layers, i}, row))
                continue;
            const struct row *newer = namesake(layers_above(version, i), row);
            VECTOR_PUSH(version->listed) = row_record(newer ? newer : row);
        }
    }
}

const weir_record *const *table_rows(struct table_version *version, size_t *count) {
    pthread_mutex_lock(&version->lock);
    if (!version->listed.count)
        list_rows(version);
    pthread_mutex_unlock(&version->lock);
    *count = version->listed.count;
    return version->listed.items;
}

bool table_news(const struct table_version *before, const struct table_version *version,
                record_list *rows) {
    size_t shared = 0;
    while (before && shared < LESSER(before->layer_count, version->layer_count) &&
           before->layers[shared] == version->layers[shared])
        shared++;
    for (size_t i = shared; i < version->layer_count; i++)
        for (size_t j = 0; j < version->layers[i]->rows.count; j++)
            VECTOR_PUSH(*rows) = row_record(version->layers[i]->rows.items[j]);
    return !shared;
}

bool table_export(const weir_table *table, uint64_t *seen, weir_buffer *json) {
    struct table_version *version = table_pin(table);
    bool changed = *seen != version->number + 1;
    if (changed) {
        size_t count;
        const weir_record *const *rows = table_rows(version, &count);
        buffer_add_byte(json, '[');
        for (size_t i = 0; i < count; i++) {
            buffer_add(json, weir_str(i ? ",\n" : ""));
            json_write(json, weir_nested(rows[i]));
        }
        buffer_add(json, weir_str("]\n"));
        *seen = version->number + 1;
    }
    table_unpin(version);
    return changed;
}

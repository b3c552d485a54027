#include "engine/labels.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    LINE_BITS = 40,
    MOST_LABELS = (1 << (64 - LINE_BITS)) - 1,
};

static void add(struct labels *labels, weir_text text) {
    VECTOR_PUSH(labels->all) =
        (struct origin_label){text_hash(text), arena_text(&labels->arena, text)};
}

void labels_init(struct labels *labels, weir_value saved) {
    *labels = (struct labels){0};
    pthread_mutex_init(&labels->lock, NULL);
    for (size_t i = 0; i < saved.size; i++)
        add(labels, weir_bytes(saved.items[i]));
}

void labels_free(struct labels *labels) {
    free(labels->all.items);
    arena_free(&labels->arena);
}

weir_value labels_save(struct labels *labels, struct arena *arena) {
    pthread_mutex_lock(&labels->lock);
    size_t count = labels->all.count;
    weir_value *items = ARENA_NEW(arena, weir_value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = weir_string(labels->all.items[i].text);
    pthread_mutex_unlock(&labels->lock);
    return weir_array(items, count);
}

uint64_t labels_origin(struct labels *labels, const char *label) {
    struct arena arena = {0};
    weir_text text = text_made_utf8(&arena, weir_str(label));
    uint64_t hash = text_hash(text), number = 0;
    pthread_mutex_lock(&labels->lock);
    while (number < labels->all.count && labels->all.items[number].hash != hash)
        number++;
    if (number == labels->all.count && number < MOST_LABELS)
        add(labels, text);
    pthread_mutex_unlock(&labels->lock);
    arena_free(&arena);
    return (number + 1) << LINE_BITS | 1;
}

const char *labels_where(struct labels *labels, struct arena *arena, uint64_t origin, bool line) {
    uint64_t number = origin >> LINE_BITS;
    pthread_mutex_lock(&labels->lock);
    const char *label =
        number && number <= labels->all.count ? labels->all.items[number - 1].text.data : NULL;
    pthread_mutex_unlock(&labels->lock);
    if (!label || !line)
        return label ? label : "";
    return arena_printf(arena, "%s:%" PRIu64, label, origin & ((UINT64_C(1) << LINE_BITS) - 1));
}

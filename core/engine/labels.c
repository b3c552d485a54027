#include "engine/labels.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    LAST_NUMBER = (1 << (64 - LINE_BITS)) - 1,
    SEARCHED = 64, /* of the latest labels, for one that comes again, as a rotated file's does */
    KEPT = 1000,
    TASK_SPACING = 2 * KEPT,
};

static void add(struct labels *labels, uint64_t number, weir_text text) {
    VECTOR_PUSH(labels->all) =
        (struct origin_label){number, allocated(strndup(text.data, text.size)), true};
}

void labels_init(struct labels *labels, weir_value saved) {
    *labels = (struct labels){0};
    pthread_mutex_init(&labels->lock, NULL);
    for (size_t i = 0; i + 1 < saved.size; i += 2)
        add(labels, (uint64_t)saved.items[i].integer, weir_bytes(saved.items[i + 1]));
}

void labels_free(struct labels *labels) {
    for (size_t i = 0; i < labels->all.count; i++)
        free(labels->all.items[i].text);
    free(labels->all.items);
}

weir_value labels_save(struct labels *labels, struct arena *arena) {
    pthread_mutex_lock(&labels->lock);
    size_t count = labels->all.count;
    weir_value *items = ARENA_NEW(arena, weir_value, 2 * count);
    for (size_t i = 0; i < count; i++) {
        items[2 * i] = weir_int((int64_t)labels->all.items[i].number);
        items[2 * i + 1] = weir_string(arena_text(arena, weir_str(labels->all.items[i].text)));
    }
    pthread_mutex_unlock(&labels->lock);
    return weir_array(items, 2 * count);
}

static uint64_t last_number(const struct labels *labels) {
    return labels->all.count ? labels->all.items[labels->all.count - 1].number : 0;
}

void labels_set_apart(struct labels *labels, size_t task) {
    uint64_t number = last_number(labels) + task * TASK_SPACING;
    if (task && number < LAST_NUMBER - TASK_SPACING)
        add(labels, number, weir_str(""));
}

/* 0 once the numbers have run out. */
static uint64_t number_for(struct labels *labels, weir_text text) {
    size_t count = labels->all.count;
    for (size_t i = count; i-- > 0 && i + SEARCHED >= count;)
        if (text_is(text, labels->all.items[i].text))
            return labels->all.items[i].number;
    uint64_t last = last_number(labels);
    if (last == LAST_NUMBER)
        return 0;
    add(labels, last + 1, text);
    return last + 1;
}

uint64_t labels_origin(struct labels *labels, const char *label) {
    struct arena arena = {0};
    weir_text text = text_made_utf8(&arena, weir_str(label));
    pthread_mutex_lock(&labels->lock);
    uint64_t number = number_for(labels, text);
    pthread_mutex_unlock(&labels->lock);
    arena_free(&arena);
    return number << LINE_BITS | 1;
}

uint64_t labels_line(uint64_t origin, uint64_t line) {
    return origin >> LINE_BITS << LINE_BITS | (line & ((UINT64_C(1) << LINE_BITS) - 1));
}

static int compare_origin(const void *origin, const void *label) {
    return ORDER_OF(*(const uint64_t *)origin >> LINE_BITS,
                    ((const struct origin_label *)label)->number);
}

static struct origin_label *find(const struct labels *labels, uint64_t origin) {
    return labels->all.count ? bsearch(&origin, labels->all.items, labels->all.count,
                                       sizeof(struct origin_label), compare_origin)
                             : NULL;
}

const char *labels_where(struct labels *labels, struct arena *arena, uint64_t origin, bool line) {
    pthread_mutex_lock(&labels->lock);
    const struct origin_label *label = find(labels, origin);
    const char *where = label ? arena_printf(arena, line ? "%s:%" PRIu64 : "%s", label->text,
                                             origin & ((UINT64_C(1) << LINE_BITS) - 1))
                              : "";
    pthread_mutex_unlock(&labels->lock);
    return where;
}

uint64_t labels_origin_of(struct labels *labels, weir_text where) {
    char *label = allocated(strndup(where.data, where.size)), *colon = strrchr(label, ':');
    uint64_t origin = 0;
    if (colon) {
        *colon = '\0';
        origin = labels_line(labels_origin(labels, label), strtoull(colon + 1, NULL, 10));
    }
    free(label);
    return origin;
}

void labels_use(struct labels *labels, uint64_t origin) {
    pthread_mutex_lock(&labels->lock);
    struct origin_label *label = find(labels, origin);
    if (label)
        label->in_use = true;
    pthread_mutex_unlock(&labels->lock);
}

void labels_thin_out(struct labels *labels) {
    pthread_mutex_lock(&labels->lock);
    size_t count = 0;
    for (size_t i = 0; i < labels->all.count; i++) {
        struct origin_label label = labels->all.items[i];
        if (label.in_use || i + KEPT >= labels->all.count)
            labels->all.items[count++] = (struct origin_label){label.number, label.text};
        else
            free(label.text);
    }
    labels->all.count = count;
    pthread_mutex_unlock(&labels->lock);
}

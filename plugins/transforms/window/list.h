/* Arrays in state memory that grow at their end. */
#ifndef WINDOW_LIST_H
#define WINDOW_LIST_H

#include <weir.h>

/* Empty when zeroed. The caller knows the size of an item. */
struct list {
    void *items;
    size_t count, capacity;
};

/* A new last item, uninitialised. */
static inline void *list_add(weir_host *host, struct list *list, size_t size) {
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 4;
        list->items = weir_resize(host, list->items, list->capacity * size, capacity * size);
        list->capacity = capacity;
    }
    return (char *)list->items + size * list->count++;
}

static inline void list_free(weir_host *host, struct list *list, size_t size) {
    if (list->items)
        weir_free(host, list->items, list->capacity * size);
    *list = (struct list){0};
}

/* For qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif

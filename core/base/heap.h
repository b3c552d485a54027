/* A binary min-heap on a VECTOR, written once and made for each item type so that comparisons are
 * inlined. `before(a, b)` takes two pointers. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "base/memory.h"

/* Defines NAME_rise(), for an item just added last, and NAME_sink(), for a new first item. */
#define DEFINE_HEAP(name, type, before)                                                            \
    static void name##_rise(type items[], size_t count) {                                          \
        size_t at = count - 1;                                                                     \
        type item = items[at];                                                                     \
        for (; at && before(&item, &items[(at - 1) / 2]); at = (at - 1) / 2)                       \
            items[at] = items[(at - 1) / 2];                                                       \
        items[at] = item;                                                                          \
    }                                                                                              \
    static void name##_sink(type items[], size_t count) {                                          \
        size_t at = 0;                                                                             \
        type item = items[0];                                                                      \
        for (size_t child; (child = 2 * at + 1) < count; at = child) {                             \
            __builtin_prefetch(&items[LESSER(2 * child + 1, count - 1)]);                          \
            __builtin_prefetch(&items[LESSER(2 * child + 4, count - 1)]);                          \
            child += child + 1 < count && before(&items[child + 1], &items[child]);                \
            if (!before(&items[child], &item))                                                     \
                break;                                                                             \
            items[at] = items[child];                                                              \
        }                                                                                          \
        items[at] = item;                                                                          \
    }

#endif

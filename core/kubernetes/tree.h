/* Reading and building the JSON that Kubernetes deals in. What is not there reads as empty. */
#ifndef KUBERNETES_TREE_H
#define KUBERNETES_TREE_H

#include "base/buffer.h"
#include "record/value.h"

/* `path` ends with NULL. WEIR_ABSENT if any step is missing. */
weir_value tree_at(weir_value value, const char *const *path);
#define AT(value, ...) tree_at(value, (const char *const[]){__VA_ARGS__, NULL})

static inline bool is_there(weir_value value) {
    return !weir_is_null(value);
}

static inline weir_value or_else(weir_value value, weir_value fallback) {
    return is_there(value) ? value : fallback;
}

static inline bool is_true(weir_value value) {
    return value.type == WEIR_BOOL && value.integer;
}

static inline weir_text text_in(weir_value value) {
    return value.type == WEIR_TEXT ? weir_bytes(value) : weir_str("");
}

static inline bool reads(weir_value value, const char *string) {
    return value.type == WEIR_TEXT && weir_text_equal(weir_bytes(value), weir_str(string));
}

const char *string_in(struct arena *arena, weir_value value);
int64_t int_in(weir_value value);

#define TEXT(arena, ...) value_string(arena_printf(arena, __VA_ARGS__))
/* For "%.*s": the whole of a value's text. */
#define SPELT(value) (int)text_in(value).size, text_in(value).data

static inline size_t count_in(weir_value array) {
    return array.type == WEIR_ARRAY ? array.size : 0;
}

/* Takes the first item off an array, if it has one. */
bool take_item(weir_value *array, weir_value *item);
#define EACH_ITEM(item, array)                                                                     \
    for (weir_value item, item##_rest = (array); take_item(&item##_rest, &(item));)

bool has_item(weir_value array, weir_value item);
/* A longer copy. */
weir_value with_item(struct arena *arena, weir_value array, weir_value item);
/* An array's texts, with a separator between them. */
const char *joined(struct arena *arena, weir_value array, const char *separator);

/* The order of a record's members does not matter. */
bool tree_equal(weir_value a, weir_value b);
uint64_t tree_digest(weir_value value);

/* The value points into the arena. */
bool tree_parse(struct arena *arena, weir_text json, weir_value *value);
weir_text tree_print(struct arena *arena, weir_value value);

/* JSON in which ' stands for ", each $ for the next value, and each @ for the next value's items or
 * members. A member or item whose $ is not there is left out. */
weir_value tree_build(struct arena *arena, const char *pattern, const weir_value *values,
                      size_t count);
#define JSON(arena, pattern, ...)                                                                  \
    tree_build(arena, pattern, (weir_value[]){__VA_ARGS__},                                        \
               sizeof((weir_value[]){__VA_ARGS__}) / sizeof(weir_value))

#endif

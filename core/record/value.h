/* Copying values, and reading them as numbers or text. */
#ifndef RECORD_VALUE_H
#define RECORD_VALUE_H

#include "base/arena.h"
#include "base/pool.h"

/* The bytes, a multiple of 8, that a deep copy takes besides the weir_value itself. */
size_t value_size(weir_value value);
/* Makes a deep copy in value_size() bytes at `memory`. */
weir_value value_copy_to(void *memory, weir_value value);
weir_value value_copy(struct arena *arena, weir_value value);

/* As weir_keep() and weir_discard(). */
weir_value value_keep(struct pool *pool, weir_value value);
void value_discard(struct pool *pool, weir_value kept);

/* As weir_number() and weir_to_text(). */
weir_value value_number(weir_value value);
weir_text value_text(struct arena *arena, weir_value value);

/* A record of the program's own, from names and values in turn. */
struct member {
    const char *name;
    weir_value value;
};

weir_value value_record(struct arena *arena, const struct member *members, size_t count);

#define RECORD(arena, ...)                                                                         \
    value_record(arena, (struct member[]){__VA_ARGS__}, COUNT_OF(((struct member[]){__VA_ARGS__})))

/* A copy of a record of the program's own, in which one member is set or added. */
weir_value value_with(struct arena *arena, weir_value record, const char *name, weir_value value);
/* A member of a record, or WEIR_ABSENT if `value` is no record or lacks it. */
weir_value value_member(weir_value value, const char *name);

static inline weir_value value_string(const char *string) {
    return weir_string(weir_str(string));
}

#endif

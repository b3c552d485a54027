/* A record's key, from the first fields of a context. It may be in scratch memory. */
#ifndef ENGINE_KEY_H
#define ENGINE_KEY_H

#include "record/value.h"
#include "state/store.h"

static inline weir_text key_text(struct context *context, const weir_record *record, size_t index) {
    static const char null[] = {KEY_NULL};
    weir_value value = field_get(context->fields.items[index], record);
    if (value.type == WEIR_TEXT || value.type == WEIR_DIGITS)
        return weir_bytes(value);
    return weir_is_null(value) ? (weir_text){null, 1} : value_text(context->scratch, value);
}

static inline weir_text joined_key(struct context *context, const weir_record *record,
                                   weir_text *parts, size_t count) {
    size_t size = 0;
    if (!count)
        return weir_str("");
    for (size_t i = 0; i < count; i++)
        size += (parts[i] = key_text(context, record, i)).size + 1;
    char *key = arena_take(context->scratch, size), *at = key;
    for (size_t i = 0; i < count; i++) {
        at = put_bytes(at, parts[i].data, parts[i].size);
        *at++ = KEY_SEPARATOR;
    }
    return (weir_text){key, size - 1};
}

/* `parts` is room for `count` texts. */
static inline struct key record_key(struct context *context, const weir_record *record,
                                    weir_text *parts, size_t count) {
    return key_of(count == 1 ? key_text(context, record, 0)
                             : joined_key(context, record, parts, count));
}

#endif

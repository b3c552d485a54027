#include "frozen.h"

/* A block has the structures first, and then the text, which needs no alignment. */
typedef struct extent {
    size_t structures, text;
} extent;

typedef struct cursor {
    char *structures, *text;
} cursor;

static void measure(extent *size, const weir_shape *shape, const weir_value *values, size_t count) {
    size->structures += count * sizeof *values;
    for (const weir_value *value = values; value < values + count; value++) {
        if (value->type == WEIR_TEXT || value->type == WEIR_DIGITS) {
            size->text += value->size;
        } else if (value->type == WEIR_ARRAY) {
            measure(size, NULL, value->items, value->size);
        } else if (value->type == WEIR_RECORD) {
            const weir_record *record = value->record;
            size->structures += sizeof *record;
            measure(size, record->shape, record->values, record->shape->count);
        }
    }
    if (shape && !shape->lasting) {
        size->structures += sizeof *shape + count * sizeof *shape->names;
        for (size_t i = 0; i < count; i++)
            size->text += shape->names[i].size;
    }
}

static void *take(cursor *to, size_t size) {
    return (to->structures += size) - size;
}

static const char *copy_text(cursor *to, weir_text text) {
    if (text.size)
        memcpy(to->text, text.data, text.size);
    return (to->text += text.size) - text.size;
}

static const weir_shape *copy_shape(cursor *to, const weir_shape *shape) {
    if (!shape || shape->lasting)
        return shape;
    weir_shape *copy = take(to, sizeof *copy);
    weir_text *names = take(to, shape->count * sizeof *names);
    for (size_t i = 0; i < shape->count; i++)
        names[i] = (weir_text){copy_text(to, shape->names[i]), shape->names[i].size};
    *copy = (weir_shape){names, shape->count, false};
    return copy;
}

static weir_value *copy_values(cursor *to, const weir_value *values, size_t count) {
    weir_value *copies = take(to, count * sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        weir_value value = values[i];
        if (value.type == WEIR_TEXT || value.type == WEIR_DIGITS) {
            value.text = copy_text(to, weir_bytes(value));
        } else if (value.type == WEIR_ARRAY) {
            value.items = copy_values(to, value.items, value.size);
        } else if (value.type == WEIR_RECORD) {
            weir_record *record = take(to, sizeof *record);
            copy_values(to, value.record->values, value.record->shape->count);
            record->shape = copy_shape(to, value.record->shape);
            value.record = record;
        }
        copies[i] = value;
    }
    return copies;
}

weir_value *frozen_push(lua_State *lua, const weir_shape **shape, const weir_value *values,
                        size_t count) {
    extent size = {0};
    measure(&size, *shape, values, count);
    char *block = lua_newuserdatauv(lua, size.structures + size.text, 0);
    cursor to = {block, block + size.structures};
    *shape = copy_shape(&to, *shape);
    return copy_values(&to, values, count);
}

const weir_shape *frozen_thaw_shape(lua_State *lua, const weir_shape *shape) {
    return shape->lasting ? shape : vm_shape(lua, shape->names, shape->count);
}

static void thaw_values(lua_State *lua, weir_value *copies, const weir_value *values,
                        size_t count) {
    for (size_t i = 0; i < count; i++)
        copies[i] = frozen_thaw(lua, values[i]);
}

weir_value frozen_thaw(lua_State *lua, weir_value value) {
    if (value.type == WEIR_TEXT || value.type == WEIR_DIGITS) {
        value.text = vm_scratch_text(lua, weir_bytes(value)).data;
    } else if (value.type == WEIR_ARRAY) {
        weir_value *items = vm_scratch(lua, value.size * sizeof *items);
        thaw_values(lua, items, value.items, value.size);
        value.items = items;
    } else if (value.type == WEIR_RECORD) {
        weir_record *record = vm_record(lua, frozen_thaw_shape(lua, value.record->shape));
        thaw_values(lua, record->values, value.record->values, record->shape->count);
        value.record = record;
    }
    return value;
}

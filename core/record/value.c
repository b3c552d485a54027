#include "record/value.h"

#include "base/number.h"
#include "record/json_write.h"
#include "record/shape.h"

static size_t items_size(const weir_value *items, size_t count) {
    size_t size = count * sizeof *items;
    for (size_t i = 0; i < count; i++) {
        if (items[i].type > WEIR_TEXT)
            size += value_size(items[i]);
        else if (items[i].type >= WEIR_DIGITS)
            size += aligned8(items[i].size);
    }
    return size;
}

size_t value_size(weir_value value) {
    if (value.type == WEIR_RECORD) {
        const weir_shape *shape = value.record->shape;
        return sizeof(weir_record) + items_size(value.record->values, shape->count) +
               (shape->lasting ? 0 : shape_size(shape->names, shape->count));
    }
    if (value.type == WEIR_ARRAY)
        return items_size(value.items, value.size);
    return value.type >= WEIR_DIGITS ? aligned8(value.size) : 0;
}

static char *deepen(char *memory, weir_value *value);

static inline char *move_text(char *memory, weir_value *copy, weir_value value) {
    put_bytes(memory, value.text, value.size);
    copy->text = memory;
    return memory + aligned8(value.size);
}

static inline char *copy_items(weir_value *copies, const weir_value *items, size_t count) {
    char *memory = (char *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        weir_value item = copies[i] = items[i];
        if (item.type > WEIR_TEXT)
            memory = deepen(memory, &copies[i]);
        else if (item.type >= WEIR_DIGITS)
            memory = move_text(memory, &copies[i], item);
    }
    return memory;
}

/* Moves what `value` points to into `memory`, beginning at its start, and returns its end. */
static char *deepen(char *memory, weir_value *value) {
    if (value->type <= WEIR_TEXT)
        return move_text(memory, value, *value);
    if (value->type == WEIR_ARRAY) {
        const weir_value *items = value->items;
        value->items = (weir_value *)memory;
        return copy_items((weir_value *)memory, items, value->size);
    }
    const weir_shape *shape = value->record->shape;
    weir_record *copy = (weir_record *)memory;
    memory = copy_items(copy->values, value->record->values, shape->count);
    value->record = copy;
    copy->shape = shape->lasting ? shape : shape_copy(memory, shape);
    return shape->lasting ? memory : memory + shape_size(shape->names, shape->count);
}

weir_value value_copy_to(void *memory, weir_value value) {
    if (value.type >= WEIR_DIGITS)
        deepen(memory, &value);
    return value;
}

weir_value value_copy(struct arena *arena, weir_value value) {
    return value.type < WEIR_DIGITS ? value
                                    : value_copy_to(arena_take(arena, value_size(value)), value);
}

weir_value value_keep(struct pool *pool, weir_value value) {
    return value.type < WEIR_DIGITS ? value
                                    : value_copy_to(pool_take(pool, value_size(value)), value);
}

void value_discard(struct pool *pool, weir_value kept) {
    if (kept.type >= WEIR_DIGITS)
        pool_give(pool, (void *)kept.text, value_size(kept));
}

weir_value value_number(weir_value value) {
    if (value.type == WEIR_DIGITS || (value.type == WEIR_TEXT && is_number(weir_bytes(value))))
        return number_parse(weir_bytes(value));
    return value.type == WEIR_INT || value.type == WEIR_FLOAT ? value : weir_absent();
}

weir_text value_text(struct arena *arena, weir_value value) {
    if (value.type == WEIR_TEXT || value.type == WEIR_DIGITS)
        return weir_bytes(value);
    if (value.type < WEIR_DIGITS) {
        char *text = arena_take(arena, NUMBER_ROOM);
        return (weir_text){text, (size_t)(json_put_scalar(text, value) - text)};
    }
    weir_buffer json = {0};
    json_write(&json, value);
    weir_text text = arena_text(arena, buffer_text(&json));
    free(json.data);
    return text;
}

weir_value value_record(struct arena *arena, const struct member *members, size_t count) {
    const char **names = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = members[i].name;
    weir_record *record = record_new(arena, shape_of_strings(names, count));
    for (size_t i = 0; i < count; i++)
        record->values[i] = members[i].value;
    return weir_nested(record);
}

weir_value value_with(struct arena *arena, weir_value record, const char *name, weir_value value) {
    if (record.type != WEIR_RECORD)
        return RECORD(arena, {name, value});
    const weir_shape *shape = record.record->shape;
    struct member *members = ARENA_NEW(arena, struct member, shape->count + 1);
    for (size_t i = 0; i < shape->count; i++)
        members[i] =
            (struct member){arena_string(arena, shape->names[i]), record.record->values[i]};
    int32_t slot = shape_find(shape, weir_str(name));
    members[slot < 0 ? shape->count : (size_t)slot] = (struct member){name, value};
    return value_record(arena, members, shape->count + (slot < 0));
}

weir_value value_member(weir_value value, const char *name) {
    return value.type == WEIR_RECORD ? record_get(value.record, name) : weir_absent();
}

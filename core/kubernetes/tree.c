#include "kubernetes/tree.h"

#include <assert.h>

#include "base/text.h"
#include "record/json_read.h"
#include "record/json_write.h"

weir_value tree_at(weir_value value, const char *const *path) {
    while (*path)
        value = value_member(value, *path++);
    return value;
}

const char *string_in(struct arena *arena, weir_value value) {
    return arena_string(arena, text_in(value));
}

int64_t int_in(weir_value value) {
    weir_value number = value_number(value);
    return number.type == WEIR_INT ? number.integer : 0;
}

bool take_item(weir_value *array, weir_value *item) {
    if (!count_in(*array))
        return false;
    *item = *array->items++;
    array->size--;
    return true;
}

bool has_item(weir_value array, weir_value item) {
    EACH_ITEM (each, array)
        if (tree_equal(each, item))
            return true;
    return false;
}

weir_value with_item(struct arena *arena, weir_value array, weir_value item) {
    weir_value *items = ARENA_NEW(arena, weir_value, count_in(array) + 1), *next = items;
    EACH_ITEM (each, array)
        *next++ = each;
    *next = item;
    return weir_array(items, count_in(array) + 1);
}

const char *joined(struct arena *arena, weir_value array, const char *separator) {
    const char *all = "";
    EACH_ITEM (item, array)
        all = arena_printf(arena, "%s%s%.*s", all, *all ? separator : "", SPELT(item));
    return all;
}

static bool same_members(const weir_record *a, const weir_record *b) {
    for (size_t i = 0; i < a->shape->count; i++) {
        int32_t slot = shape_find(b->shape, a->shape->names[i]);
        if (slot < 0 || !tree_equal(a->values[i], b->values[slot]))
            return false;
    }
    return a->shape->count == b->shape->count;
}

bool tree_equal(weir_value a, weir_value b) {
    a = a.type == WEIR_DIGITS ? value_number(a) : a;
    b = b.type == WEIR_DIGITS ? value_number(b) : b;
    if (a.type != b.type)
        return false;
    if (a.type == WEIR_RECORD)
        return same_members(a.record, b.record);
    if (a.type == WEIR_TEXT)
        return weir_text_equal(weir_bytes(a), weir_bytes(b));
    if (a.type != WEIR_ARRAY)
        return weir_is_null(a) || a.integer == b.integer;
    for (size_t i = 0; i < LESSER(a.size, b.size); i++)
        if (!tree_equal(a.items[i], b.items[i]))
            return false;
    return a.size == b.size;
}

uint64_t tree_digest(weir_value value) {
    struct arena arena = {0};
    uint64_t digest = text_hash(tree_print(&arena, value));
    arena_free(&arena);
    return digest;
}

bool tree_parse(struct arena *arena, weir_text json, weir_value *value) {
    struct json_reader reader = {&(struct shaper){0}, &(struct problem){""}};
    json = arena_text(arena, text_trimmed(json));
    bool parsed = json.size && json_read(&reader, arena, json, value) == json.size;
    json_reader_free(&reader);
    if (!parsed)
        *value = weir_absent();
    return parsed;
}

weir_text tree_print(struct arena *arena, weir_value value) {
    weir_buffer json = {0};
    json_write(&json, or_else(value, weir_null()));
    weir_text text = arena_text(arena, buffer_text(&json));
    free(json.data);
    return text;
}

static bool ends_in(const weir_buffer *json, const char *signs) {
    return json->size && strchr(signs, json->data[json->size - 1]);
}

/* Without the commas around a member or item that was left out. */
static void add_sign(weir_buffer *json, char sign) {
    json->size -= strchr(",]}", sign) && ends_in(json, ",");
    if (sign != ',' || !ends_in(json, "[{"))
        buffer_add_byte(json, sign);
}

static void add_contents(weir_buffer *json, weir_value value) {
    size_t start = json->size;
    json_write(json, value);
    json->size -= 2;
    memmove(json->data + start, json->data + start + 1, json->size - start);
}

weir_value tree_build(struct arena *arena, const char *pattern, const weir_value *values,
                      size_t count) {
    weir_buffer json = {0};
    size_t member_start = 0, used = 0;
    for (const char *at = pattern; *at; at++) {
        if (*at == '\'') {
            int size = (int)strcspn(at + 1, "'");
            buffer_printf(&json, "\"%.*s\"", size, at + 1);
            at += size + 1;
        } else if (*at == '$' || *at == '@') {
            assert(used < count);
            weir_value value = values[used++];
            if (is_there(value))
                (*at == '$' ? json_write : add_contents)(&json, value);
            else
                json.size = member_start;
        } else if (*at != ' ') {
            add_sign(&json, *at);
            member_start = strchr("[{,", *at) ? json.size : member_start;
        }
    }
    weir_value tree;
    if (!tree_parse(arena, buffer_text(&json), &tree) || used != count)
        abort(); /* the pattern is wrong */
    free(json.data);
    return tree;
}

#include "record/field.h"

#include <stdio.h>

/* So many records that lack a field are searched for a name like it. */
enum {
    MISSES_EXAMINED = 64
};

struct field *field_new(struct arena *arena, const char *const *names, size_t count,
                        weir_need need) {
    struct field *field = ARENA_NEW(arena, struct field, 1);
    weir_text *copies = ARENA_NEW(arena, weir_text, count);
    for (size_t i = 0; i < count; i++) {
        copies[i] = arena_text(arena, weir_str(names[i]));
        field->has_path |= strchr(names[i], '.') != NULL;
    }
    field->public.name = field->nearest.wanted = copies[0].data;
    field->names = copies;
    field->name_count = count;
    field->need = need;
    return field;
}

static int32_t find_slot(struct field *field, const weir_shape *shape, size_t bucket) {
    int32_t slot = -1;
    for (size_t i = 0; slot < 0 && i < field->name_count; i++)
        slot = shape_find(shape, field->names[i]);
    if (slot >= 0)
        field->found = true;
    if (shape->lasting) {
        field->recent[bucket].shape = shape;
        field->recent[bucket].slot = slot;
    }
    return slot;
}

int32_t field_slot(struct field *field, const weir_shape *shape) {
    size_t bucket = shape_bucket(shape, 0, 3);
    int32_t slot = field->recent[bucket].shape == shape ? field->recent[bucket].slot
                                                        : find_slot(field, shape, bucket);
    /* Shapes tend to come in runs. */
    if (slot >= 0 && shape->lasting) {
        field->public.shape = shape;
        field->public.slot = (uint32_t)slot;
    }
    return slot;
}

/* The slot of the record that `path` leads into, or -1, and what is left of the path. A name may
 * hold points itself, so each point is tried, the last first. */
static int32_t path_enter(const weir_record *record, weir_text path, weir_text *rest) {
    for (size_t point = path.size; point-- > 0;) {
        if (path.data[point] != '.')
            continue;
        int32_t slot = shape_find(record->shape, (weir_text){path.data, point});
        if (slot >= 0 && record->values[slot].type == WEIR_RECORD) {
            *rest = (weir_text){path.data + point + 1, path.size - point - 1};
            return slot;
        }
    }
    return -1;
}

static weir_value path_get(const weir_record *record, weir_text path) {
    for (int32_t slot; (slot = path_enter(record, path, &path)) >= 0;) {
        record = record->values[slot].record;
        if ((slot = shape_find(record->shape, path)) >= 0)
            return record->values[slot];
    }
    return weir_absent();
}

static void offer_names(struct nearest *nearest, const weir_record *record, const char *prefix) {
    for (size_t i = 0; i < LESSER(record->shape->count, 1000U); i++) {
        char path[sizeof nearest->name];
        int size = snprintf(path, sizeof path, "%s%.*s.", prefix, SHOWN(record->shape->names[i]));
        if (size < 1 || (size_t)size >= sizeof path)
            continue;
        nearest_offer(nearest, (weir_text){path, (size_t)size - 1});
        if (record->values[i].type == WEIR_RECORD)
            offer_names(nearest, record->values[i].record, path);
    }
}

weir_value field_search(weir_field *public, const weir_record *record) {
    struct field *field = field_inside(public);
    int32_t slot = field_slot(field, record->shape);
    if (slot >= 0)
        return record->values[slot];
    for (size_t i = 0; field->has_path && i < field->name_count; i++) {
        weir_value value = path_get(record, field->names[i]);
        if (value.type != WEIR_ABSENT) {
            field->found = true;
            return value;
        }
    }
    if (field->misses < MISSES_EXAMINED) {
        field->misses++;
        offer_names(&field->nearest, record, "");
    }
    return weir_absent();
}

bool field_may_use(const struct field *field, weir_text name) {
    for (size_t i = 0; i < field->name_count; i++) {
        weir_text path = field->names[i];
        if (path.size >= name.size && weir_text_equal((weir_text){path.data, name.size}, name) &&
            (path.size == name.size || path.data[name.size] == '.'))
            return true;
    }
    return false;
}

struct change {
    struct shaper *shaper;
    struct arena *arena;
    weir_value value;
};

/* Without any field of that name, since JSON may repeat one. */
static const weir_record *without(const struct change *change, const weir_record *record,
                                  weir_text name) {
    weir_text *names = arena_take(change->arena, record->shape->count * sizeof *names);
    weir_record *copy = record_new(change->arena, record->shape);
    size_t count = 0;
    for (size_t i = 0; i < record->shape->count; i++) {
        if (!weir_text_equal(record->shape->names[i], name)) {
            names[count] = record->shape->names[i];
            copy->values[count++] = record->values[i];
        }
    }
    copy->shape = shape_of(change->shaper, change->arena, names, count);
    return copy;
}

static const weir_record *with(struct arena *arena, const weir_record *record,
                               const weir_shape *shape, size_t slot, weir_value value) {
    weir_record *copy = record_new(arena, shape);
    memcpy(copy->values, record->values, record->shape->count * sizeof value);
    copy->values[slot] = value;
    return copy;
}

/* `slot` is that of `path` as a plain name, or -1. */
static const weir_record *path_set(const struct change *change, const weir_record *record,
                                   weir_text path, int32_t slot) {
    const weir_shape *shape = record->shape;
    bool removes = change->value.type == WEIR_ABSENT;
    if (slot >= 0)
        return removes ? without(change, record, path)
                       : with(change->arena, record, shape, (size_t)slot, change->value);
    weir_text rest;
    if ((slot = path_enter(record, path, &rest)) >= 0) {
        const weir_record *inner = record->values[slot].record;
        inner = path_set(change, inner, rest, shape_find(inner->shape, rest));
        return with(change->arena, record, shape, (size_t)slot, weir_nested(inner));
    }
    if (removes)
        return record;
    return with(change->arena, record, shape_with(change->shaper, change->arena, shape, path),
                shape->count, change->value);
}

const weir_record *field_set(struct shaper *shaper, struct arena *arena, const weir_record *record,
                             struct field *field, weir_value value) {
    int32_t slot = field_slot(field, record->shape);
    weir_text name = slot >= 0 ? record->shape->names[slot] : field->names[0];
    return path_set(&(struct change){shaper, arena, value}, record, name, slot);
}

#include "record/mapping.h"

/* Where each value of a result comes from, worked out once for a pair of shapes. */
struct recipe {
    const weir_shape *target, *source, *result;
    uint32_t slots[]; /* in the source, or with FROM_TARGET in the target */
};

#define FROM_TARGET (UINT32_C(1) << 31)

static struct field **ignored(const weir_mapping *mapping) {
    return mapping->fields + mapping->map_count;
}

static bool is_ignored(const weir_mapping *mapping, weir_text name) {
    for (size_t i = 0; i < mapping->ignore_count; i++)
        if (weir_text_equal(ignored(mapping)[i]->names[0], name))
            return true;
    return false;
}

static bool choose_fillers(weir_mapping *mapping, struct problem *problem) {
    const weir_shape *shape = mapping->model->shape;
    mapping->fillers = ARENA_NEW(&mapping->arena, struct field *, shape->count);
    mapping->mapped_fillers = ARENA_NEW(&mapping->arena, bool, shape->count);
    for (size_t i = 0; i < shape->count; i++)
        if (!is_ignored(mapping, shape->names[i]))
            mapping->fillers[i] =
                field_new(&mapping->arena, &shape->names[i].data, 1, WEIR_OPTIONAL);
    for (size_t i = 0; i < mapping->map_count; i++) {
        int32_t slot = shape_find(shape, mapping->targets[i]);
        if (slot < 0) {
            struct nearest nearest = {mapping->targets[i].data};
            for (size_t j = 0; j < shape->count; j++)
                nearest_offer(&nearest, shape->names[j]);
            return FAIL(problem, "model %s has no field \"%s\"%s", mapping->model->name,
                        nearest.wanted, nearest_hint(&nearest).text);
        }
        mapping->fillers[slot] = mapping->fields[i];
        mapping->mapped_fillers[slot] = true;
    }
    return true;
}

weir_mapping *mapping_new(const weir_mapping_rules *rules, struct problem *problem) {
    weir_mapping *mapping = NEW(weir_mapping);
    struct arena *arena = &mapping->arena;
    mapping->model = rules->into;
    mapping->keep_target = rules->keep_target;
    mapping->map_count = rules->map.count;
    mapping->ignore_count = rules->ignore.count;
    mapping->fields = ARENA_NEW(arena, struct field *, rules->map.count + rules->ignore.count);
    weir_text *targets = ARENA_NEW(arena, weir_text, rules->map.count);
    mapping->targets = targets;
    for (size_t i = 0; i < rules->map.count; i++) {
        targets[i] = arena_text(arena, weir_str(rules->map.names[i]));
        mapping->fields[i] = field_new(arena, &rules->map.items[i].text, 1, WEIR_NEEDED);
    }
    for (size_t i = 0; i < rules->ignore.count; i++) {
        ignored(mapping)[i] = field_new(arena, &rules->ignore.items[i].text, 1, WEIR_EXPECTED);
        mapping->ignores_paths |= ignored(mapping)[i]->has_path;
    }
    if (mapping->model && !choose_fillers(mapping, problem)) {
        mapping_free(mapping);
        return NULL;
    }
    return mapping;
}

void mapping_free(weir_mapping *mapping) {
    for (size_t i = 0; i < COUNT_OF(mapping->recipes); i++)
        free(mapping->recipes[i]);
    arena_free(&mapping->arena);
    free(mapping);
}

/* A recipe being written, with its result's names. */
struct draft {
    const weir_mapping *mapping;
    struct recipe *recipe;
    weir_text *names;
    size_t count;
};

static void draft_add(struct draft *draft, weir_text name, uint32_t slot, bool mapped) {
    int32_t taken = draft->recipe->target ? shape_find(draft->recipe->target, name) : -1;
    if (taken < 0) {
        draft->names[draft->count] = name;
        draft->recipe->slots[draft->count++] = slot;
    } else if (mapped || !draft->mapping->keep_target) {
        draft->recipe->slots[taken] = slot;
    }
}

/* Covers the fields that are named plainly. Those named by path depend on each record's values. */
static struct recipe *write_recipe(weir_mapping *mapping, struct shaper *shaper,
                                   struct arena *arena, const weir_shape *target,
                                   const weir_record *source) {
    size_t kept = target ? target->count : 0;
    size_t most = kept + source->shape->count + mapping->map_count;
    struct recipe *recipe = allocated(malloc(sizeof *recipe + most * sizeof(uint32_t)));
    *recipe = (struct recipe){target, source->shape, NULL};
    struct draft draft = {mapping, recipe, arena_take(arena, most * sizeof(weir_text)), kept};
    for (uint32_t i = 0; i < kept; i++) {
        draft.names[i] = target->names[i];
        recipe->slots[i] = i | FROM_TARGET;
    }
    int32_t *slots =
        arena_take(arena, (mapping->map_count + mapping->ignore_count) * sizeof *slots);
    for (size_t i = 0; i < mapping->map_count + mapping->ignore_count; i++)
        if ((slots[i] = field_slot(mapping->fields[i], source->shape)) < 0)
            field_get(mapping->fields[i], source); /* which notes a field that is missing */

    for (uint32_t slot = 0; slot < source->shape->count; slot++) {
        weir_text name = source->shape->names[slot];
        bool renamed = false, replaced = false;
        for (size_t i = 0; i < mapping->map_count; i++) {
            int32_t from = slots[i];
            if (from == (int32_t)slot)
                draft_add(&draft, mapping->targets[i], slot, true);
            renamed |= from == (int32_t)slot;
            replaced |= from >= 0 && weir_text_equal(mapping->targets[i], name);
        }
        if (!renamed && !replaced && !is_ignored(mapping, name))
            draft_add(&draft, name, slot, false);
    }
    recipe->result = shape_of(shaper, arena, draft.names, draft.count);
    return recipe;
}

static const weir_record *copy_plain_fields(weir_mapping *mapping, struct shaper *shaper,
                                            struct arena *arena, const weir_record *target,
                                            const weir_record *source) {
    const weir_shape *target_shape = target ? target->shape : NULL;
    struct recipe **cached =
        &mapping->recipes[shape_bucket(source->shape, (uintptr_t)target_shape, 4)];
    if (!*cached || (*cached)->source != source->shape || (*cached)->target != target_shape) {
        free(*cached);
        *cached = write_recipe(mapping, shaper, arena, target_shape, source);
    }
    struct recipe *recipe = *cached;
    weir_record *result = record_new(arena, recipe->result);
    for (size_t i = 0; i < recipe->result->count; i++) {
        uint32_t slot = recipe->slots[i];
        result->values[i] =
            (target && (slot & FROM_TARGET) ? target : source)->values[slot & ~FROM_TARGET];
    }
    if (!source->shape->lasting || !result->shape->lasting || (target && !target_shape->lasting))
        recipe->source = NULL;
    return result;
}

static const weir_record *with_field(struct shaper *shaper, struct arena *arena,
                                     const weir_record *record, weir_text name, weir_value value) {
    int32_t slot = shape_find(record->shape, name);
    weir_record *copy = record_new(arena, slot < 0 ? shape_with(shaper, arena, record->shape, name)
                                                   : record->shape);
    memcpy(copy->values, record->values, record->shape->count * sizeof value);
    copy->values[slot < 0 ? record->shape->count : (uint32_t)slot] = value;
    return copy;
}

/* `source` still has what was ignored by path, for `map` to take; `pruned` does not. */
static const weir_record *fill_model(weir_mapping *mapping, struct arena *arena,
                                     const weir_record *target, const weir_record *source,
                                     const weir_record *pruned, struct problem *problem) {
    const weir_model *model = mapping->model;
    weir_record *result = record_new(arena, model->shape);
    for (size_t i = 0; i < model->shape->count; i++) {
        const char *name = model->shape->names[i].data;
        bool mapped = mapping->mapped_fillers[i];
        weir_value value = weir_absent(), own = target ? record_get(target, name) : weir_absent();
        if (mapping->fillers[i])
            value = field_get(mapping->fillers[i], mapped ? source : pruned);
        if (own.type != WEIR_ABSENT &&
            (value.type == WEIR_ABSENT || (mapping->keep_target && !mapped)))
            value = own;
        if (!model_convert(arena, model->types[i], &mapping->times, name, &value, problem))
            return NULL;
        result->values[i] = value;
    }
    return result;
}

const weir_record *mapping_apply(weir_mapping *mapping, struct shaper *shaper, struct arena *arena,
                                 const weir_record *target, const weir_record *source,
                                 struct problem *problem) {
    const weir_record *pruned = source;
    for (size_t i = 0; mapping->ignores_paths && i < mapping->ignore_count; i++) {
        struct field *field = ignored(mapping)[i];
        if (field_slot(field, source->shape) < 0 && field_get(field, source).type != WEIR_ABSENT)
            pruned = field_set(shaper, arena, pruned, field, weir_absent());
    }
    if (mapping->model)
        return fill_model(mapping, arena, target, source, pruned, problem);

    const weir_record *result = copy_plain_fields(mapping, shaper, arena, target, pruned);
    for (size_t i = 0; i < mapping->map_count; i++) {
        struct field *field = mapping->fields[i];
        if (!field->has_path || field_slot(field, source->shape) >= 0)
            continue;
        weir_value value = field_get(field, source);
        if (value.type != WEIR_ABSENT)
            result = with_field(shaper, arena, result, mapping->targets[i], value);
    }
    return result;
}

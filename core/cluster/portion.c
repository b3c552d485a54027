#include "cluster/portion.h"

#include "engine/division.h"

/* A space as one shard gets it. */
struct cut {
    const struct portion *portion;
    struct cargo *cargo;
    weir_text name;
    weir_value space;
    bool groups[GROUP_COUNT]; /* that are the shard's */
};

static void set(struct cut *cut, const char *name, weir_value value) {
    cut->space = value_with(&cut->cargo->arena, cut->space, name, value);
}

static void cut_calls(struct cut *cut) {
    struct arena *arena = &cut->cargo->arena;
    weir_value lane = value_member(cut->space, "lane"), calls = value_member(lane, "calls");
    if (!calls.size)
        return;
    weir_value *own = ARENA_NEW(arena, weir_value, calls.size);
    size_t count = 0;
    for (size_t i = 0; i < calls.size; i++)
        if (cut->groups[key_group(key_of(weir_bytes(value_member(calls.items[i], "key"))))])
            own[count++] = calls.items[i];
    set(cut, "lane", value_with(arena, lane, "calls", weir_array(own, count)));
}

/* The shard's next checkpoint counts its keys. Until then it has its groups' share of them. */
static void cut_keys(struct cut *cut) {
    weir_value bases = value_member(cut->space, "bases");
    int64_t keys = value_member(cut->space, "keys").integer, before = 0, own = 0, all = 0;
    for (size_t i = 0; i < LESSER(bases.size, (size_t)GROUP_COUNT); i++) {
        if (!bases.items[i].integer)
            continue;
        all++;
        own += cut->groups[i];
        before += !own;
    }
    set(cut, "keys", weir_int(all ? keys * (before + own) / all - keys * before / all : 0));
}

static bool cut_space(struct cut *cut, const struct stage *stage) {
    const struct portion *portion = cut->portion;
    const struct cluster_part *part = portion->part;
    struct cargo *cargo = cut->cargo;
    bool is_keyed = stage == part->head && part_is_keyed(part);
    cargo_choose_groups(cut->groups, stage->kind == WEIR_SOURCE ? 0 : portion->shard,
                        is_keyed ? part->task_count : 1);
    for (size_t i = 0; i < portion->blocks->count; i++) {
        const struct block *block = &portion->blocks->items[i];
        if (weir_text_equal(block->space, cut->name) && cut->groups[block->group])
            VECTOR_PUSH(cargo->blocks) = *block;
    }
    if (portion->shard)
        cut->space = division_keep_open(&cargo->arena, cut->space);
    cut_calls(cut);
    cut_keys(cut);
    weir_value fields = value_member(value_member(cut->space, "account"), "fields");
    if (portion->shard)
        set(cut, "account",
            RECORD(&cargo->arena, {"fields", weir_array(fields.items, fields.size)}));
    return cargo_copy_spilled(cargo, portion->whole, cut->groups, &cut->space) &&
           (portion->shard || cargo_copy_files(cargo, portion->whole, cut->name));
}

static bool cut_spaces(const struct portion *portion, struct cargo *cargo) {
    const weir_record *spaces = value_member(portion->whole->notes, "stages").record;
    for (size_t i = 0; i < spaces->shape->count; i++) {
        struct cut cut = {portion, cargo, spaces->shape->names[i], spaces->values[i]};
        const struct stage *stage = cargo_stage_of(cargo->plan, cut.name);
        if (!stage || portion->layout->part_of[stage->index] != portion->part)
            continue;
        if (!cut_space(&cut, stage))
            return false;
        VECTOR_PUSH(cargo->spaces) =
            (struct member){arena_string(&cargo->arena, cut.name), cut.space};
    }
    return true;
}

static weir_value labels_for(struct arena *arena, weir_value saved, size_t task) {
    struct labels labels;
    labels_init(&labels, saved);
    labels_set_apart(&labels, task);
    saved = labels_save(&labels, arena);
    labels_free(&labels);
    return saved;
}

bool portion_write(const struct portion *portion, struct vault *vault, struct problem *problem) {
    struct cargo cargo = {portion->layout->plan, vault, problem};
    struct arena *arena = &cargo.arena;
    weir_value whole = portion->whole->notes;
    weir_value notes =
        RECORD(arena, {"phase", value_string(PHASE_RUNNING)}, {"time", value_member(whole, "time")},
               {"quiet", value_member(whole, "quiet")},
               {"labels", labels_for(arena, value_member(whole, "labels"),
                                     portion->part->first_task + portion->shard)});
    bool written = cut_spaces(portion, &cargo) && cargo_publish(&cargo, notes);
    cargo_free(&cargo);
    return written;
}

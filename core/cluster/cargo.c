#include "cluster/cargo.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cluster/layout.h"
#include "io/disk.h"
#include "state/spill.h"

void cargo_free(struct cargo *cargo) {
    free(cargo->spaces.items);
    free(cargo->blocks.items);
    arena_free(&cargo->arena);
}

struct haul {
    weir_value notes;
    struct arena *arena;
    block_list *blocks;
};

static bool keep_block(void *data, const struct block *block, struct problem *problem) {
    const struct haul *haul = data;
    if (snapshot_needs(haul->notes, block))
        VECTOR_PUSH(*haul->blocks) =
            (struct block){arena_text(haul->arena, block->space), block->group,
                           .bytes = arena_text(haul->arena, block->bytes)};
    return true;
}

bool cargo_read_blocks(const struct vault *vault, struct arena *arena, block_list *blocks,
                       struct problem *problem) {
    return vault_read(vault, keep_block, &(struct haul){vault->notes, arena, blocks}, problem);
}

const struct stage *cargo_stage_of(const struct plan *plan, weir_text space) {
    for (size_t i = 0; i < plan->stages.count; i++)
        if (text_is(space_stage(space), plan->stages.items[i]->name))
            return plan->stages.items[i];
    return NULL;
}

void cargo_choose_groups(bool groups[GROUP_COUNT], size_t shard, size_t shard_count) {
    for (size_t i = 0; i < GROUP_COUNT; i++)
        groups[i] = shard_of_group(i, shard_count) == shard;
}

bool cargo_copy_files(struct cargo *cargo, const struct vault *from, weir_text stage) {
    struct arena *arena = &cargo->arena;
    const char *own = arena_printf(arena, "stage-%.*s", (int)stage.size, stage.data);
    path_list names = {0};
    bool copied =
        disk_list_tree(path_from(arena, from->folder, own), arena, &names, cargo->problem);
    for (size_t i = 0; copied && i < names.count; i++) {
        const char *name = path_from(arena, own, names.items[i]);
        struct stat status;
        if (stat(path_from(arena, from->folder, name), &status) == 0 && S_ISREG(status.st_mode) &&
            access(path_from(arena, cargo->vault->folder, name), F_OK) != 0)
            copied = vault_copy_file(from, name, cargo->vault->folder, cargo->problem);
    }
    free((void *)names.items);
    return copied;
}

static void pour(struct spill *from, struct spill *to, const char *path) {
    struct context *context = to->context;
    spill_begin_run(to);
    for (const struct spilled_row *row; context->status == WEIR_OK && (row = spill_peek(from));
         spill_advance(from))
        spill_add(to, row->key.text, &(struct held){row->saved.held, row->saved.sequence});
    spill_end_run(to);
    if (context->status == WEIR_OK && !disk_sync(to->file, path, &context->refusal))
        context_fail(context, "%s", context->refusal.text);
}

bool cargo_copy_spilled(struct cargo *cargo, const struct vault *from, const bool *groups,
                        weir_value *space) {
    struct arena *arena = &cargo->arena;
    weir_value runs = value_member(*space, "spilled");
    if (!runs.size)
        return true;
    /* A run names its files after its first checkpoint, which is never 0. */
    const char *name = arena_printf(arena, SPILL_PREFIX "0-%zu", cargo->spill_count++);
    struct context *context = context_new(cargo->plan->scope, &(weir_facts){0}, NULL);
    struct spill *old = spill_new(context, from->folder, NULL, groups);
    struct spill *copy = spill_new(context, cargo->vault->folder, name, groups);
    spill_restore(old, runs, value_member(value_member(*space, "lane"), "watermark").integer,
                  false);
    if (spill_peek(old))
        pour(old, copy, path_from(arena, cargo->vault->folder, name));
    runs = value_copy(arena, spill_save(copy, arena, WEIR_TIME_START));
    *space = value_with(arena, *space, "spilled", runs);
    bool copied = context->status == WEIR_OK || FAIL(cargo->problem, "%s", context->failure.text);
    spill_free(old);
    spill_free(copy);
    context_free(context);
    return copied;
}

/* All of a group's blocks are in the one checkpoint, in their order. */
static weir_value bases_of(struct cargo *cargo, const char *space, uint64_t checkpoint) {
    weir_value *bases = ARENA_NEW(&cargo->arena, weir_value, GROUP_COUNT);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        bases[i] = weir_int(0);
    for (size_t i = 0; i < cargo->blocks.count; i++)
        if (text_is(cargo->blocks.items[i].space, space))
            bases[cargo->blocks.items[i].group] = weir_int((int64_t)checkpoint);
    return weir_array(bases, GROUP_COUNT);
}

bool cargo_publish(struct cargo *cargo, weir_value notes) {
    struct arena *arena = &cargo->arena;
    uint64_t checkpoint = cargo->vault->newest + 1;
    for (size_t i = 0; i < cargo->spaces.count; i++) {
        struct member *space = &cargo->spaces.items[i];
        space->value =
            value_with(arena, space->value, "bases", bases_of(cargo, space->name, checkpoint));
    }
    notes = value_with(arena, notes, "stages",
                       value_record(arena, cargo->spaces.items, cargo->spaces.count));
    return vault_publish(cargo->vault, notes, cargo->blocks.items, cargo->blocks.count, checkpoint,
                         cargo->problem);
}

/* A checkpoint that is taken apart, to make others from: a machine's for its tasks, or the tasks'
 * for one machine. */
#ifndef CLUSTER_CARGO_H
#define CLUSTER_CARGO_H

#include "engine/barrier.h"

/* A checkpoint in the making. Set the first three and zero the rest. */
struct cargo {
    const struct plan *plan;
    struct vault *vault; /* where it goes */
    struct problem *problem;
    struct arena arena;
    VECTOR(struct member) spaces;
    block_list blocks; /* which are borrowed */
    size_t spill_count;
};

void cargo_free(struct cargo *cargo);

/* Adds the blocks that still count, the oldest first, with their bytes in the arena. */
bool cargo_read_blocks(const struct vault *vault, struct arena *arena, block_list *blocks,
                       struct problem *problem);
/* The stage whose state a space has, or NULL. */
const struct stage *cargo_stage_of(const struct plan *plan, weir_text space);
/* Marks the key groups of a shard. Of a stage with no key, which has one shard, the first has all.
 */
void cargo_choose_groups(bool groups[GROUP_COUNT], size_t shard, size_t shard_count);

/* Copies a stage's own files, but none over another. */
bool cargo_copy_files(struct cargo *cargo, const struct vault *from, weir_text stage);
/* Copies the rows of some key groups that a space has spilled and not yet released, and has its
 * notes name the copy. */
bool cargo_copy_spilled(struct cargo *cargo, const struct vault *from, const bool *groups,
                        weir_value *space);

/* Publishes it, with `notes` for all but the spaces. */
bool cargo_publish(struct cargo *cargo, weir_value notes);

#endif

/* How a plan is cut up for a cluster: into parts with buffers between them, and each part into
 * tasks. A task is what a worker leases, and what takes checkpoints. */
#ifndef CLUSTER_LAYOUT_H
#define CLUSTER_LAYOUT_H

#include "plan/plan.h"
#include "state/store.h"

/* Stages that run in one engine. Only the first reads from buffers. */
struct cluster_part {
    const struct stage *head;
    const char *machine;           /* to which it is pinned, or NULL */
    size_t first_task, task_count; /* a task for each shard, or one */
    const weir_list *key; /* by which its shards get their rows, or NULL if they take turns */
};

/* An edge that goes through a buffer. */
struct crossing {
    const struct stage *to;
    size_t input; /* of that stage */
    const char *name;
    const struct cluster_part *sender, *receiver;
    bool carries_marks;
};

struct layout {
    struct arena arena;
    const struct plan *plan;
    struct cluster_part *parts; /* each after those that it reads */
    struct crossing *crossings;
    size_t part_count, crossing_count, task_count;
    const struct cluster_part **part_of; /* by stage */
};

/* False if the plan cannot run on a cluster. Follow it with layout_free(), whatever it returns. */
bool layout_make(struct layout *layout, const struct plan *plan, struct problem *problem);
void layout_free(struct layout *layout);

/* NULL if there is none. */
const struct cluster_part *layout_part_named(const struct layout *layout, weir_text name);

/* The machine that loads a table for all, or NULL if each worker does. */
const char *table_machine(const struct side_input *input);

static inline struct edge crossing_edge(const struct crossing *crossing) {
    return crossing->to->inputs.items[crossing->input];
}

static inline bool part_is_keyed(const struct cluster_part *part) {
    return part->head->kind == WEIR_TRANSFORM && part->head->rules.key.count;
}

/* A shard has a run of key groups, so that its lanes still get some each. */
static inline size_t shard_of_group(size_t group, size_t shard_count) {
    return group * shard_count / GROUP_COUNT;
}

static inline size_t first_group_of(size_t shard, size_t shard_count) {
    return (shard * GROUP_COUNT + shard_count - 1) / shard_count;
}

#endif

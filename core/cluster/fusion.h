/* The checkpoints of a cluster's tasks, joined into one machine's. No buffer may have rows. */
#ifndef CLUSTER_FUSION_H
#define CLUSTER_FUSION_H

#include "cluster/cargo.h"

/* Set the cargo's first three, and zero the rest. */
struct fusion {
    struct cargo cargo;
    bool has_clock;
    int64_t quiet; /* the first task's clock, which becomes the machine's */
    VECTOR(struct origin_label) labels;
};

void fusion_free(struct fusion *fusion);

/* Adds a task of a part as the charter has it. Its vault may go afterwards. */
bool fusion_add(struct fusion *fusion, const struct vault *task, weir_value part, size_t shard);
/* Publishes them with `notes`, to which it adds the clocks and the labels. */
bool fusion_publish(struct fusion *fusion, weir_value notes);

#endif

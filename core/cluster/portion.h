/* A task's portion of one machine's state, as its first checkpoint. */
#ifndef CLUSTER_PORTION_H
#define CLUSTER_PORTION_H

#include "cluster/cargo.h"
#include "cluster/layout.h"

struct portion {
    const struct vault *whole;
    const block_list *blocks; /* from cargo_read_blocks() */
    const struct layout *layout;
    const struct cluster_part *part;
    size_t shard;
};

/* Fills a vault that is empty. A shard has its key groups; the first has what belongs to no key.
 * Each shard of a source has all its state, and cedes what is not its own when it loads that. */
bool portion_write(const struct portion *portion, struct vault *vault, struct problem *problem);

#endif

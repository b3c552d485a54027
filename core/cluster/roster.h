/* The workers whose leases run, and the tasks that fall to each. */
#ifndef CLUSTER_ROSTER_H
#define CLUSTER_ROSTER_H

#include "cluster/depot.h"
#include "cluster/layout.h"

/* What a worker's lease says that never changes. */
struct colleague {
    const char *id, *machine, *version;
    const char *parts; /* that it takes, separated by commas; "" for all */
};

/* Empty when zeroed. */
struct roster {
    struct arena arena;
    struct colleague *workers; /* by id */
    size_t count;
};

/* Reads only the leases that are new to it. After a failure it is as it was. */
bool roster_update(struct roster *roster, struct caller *caller);
void roster_free(struct roster *roster);

/* False, with the caller's problem, if any worker has a lease. */
bool roster_is_empty(struct caller *caller);

/* Sets each task's worker among those of a version, or NULL if none may take it. Every worker
 * comes to the same. A part's tasks are spread evenly, and few move when a worker comes or goes.
 * A source's may all move, and any run of them is spread evenly. */
void roster_assign(const struct roster *roster, const char *version, const struct layout *layout,
                   const struct colleague **owners);

#endif

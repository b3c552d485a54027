/* What was set aside outside any task: the bad rows of tables, and all that a machine had set aside
 * before its state was imported. It is a manifest whose only file is rejected.jsonl. */
#ifndef CLUSTER_LEDGER_H
#define CLUSTER_LEDGER_H

#include "cluster/manifest.h"

/* One worker's way to add to it. */
struct ledger {
    struct manifest manifest;
    weir_buffer lines;       /* that are still to be added; for its user to add to */
    bool has_copy;           /* of the manifest's revision, in its folder */
    VECTOR(uint64_t) hashes; /* of the lines that it had when that was fetched, sorted */
};

/* It keeps a copy in the folder, which is borrowed. */
void ledger_init(struct ledger *ledger, struct caller *caller, const char *folder);
void ledger_free(struct ledger *ledger);
/* Adds its `lines`, but for those that another worker or an earlier start has. After a failure they
 * are still there. */
bool ledger_add(struct ledger *ledger);

/* Begins it with a folder's rejected.jsonl, as far as a checkpoint's note "rejected" goes. */
bool ledger_begin(struct caller *caller, const char *folder, weir_value note);
bool ledger_count(struct caller *caller, uint64_t *count);
/* Writes its lines, and then those of each task of the charter's `parts`, to a descriptor that
 * `path` names in messages. */
bool ledger_read_all(struct caller *caller, weir_value parts, int descriptor, const char *path,
                     uint64_t *count);

#endif

/* What was set aside outside any task: the bad rows of tables, and all that a machine had set aside
 * before its state was imported. It is a manifest whose only file is rejected.jsonl. */
#ifndef CLUSTER_LEDGER_H
#define CLUSTER_LEDGER_H

#include "cluster/manifest.h"

/* Begins it with a folder's rejected.jsonl, as far as a checkpoint's note "rejected" goes. */
bool ledger_begin(struct caller *caller, const char *folder, weir_value note);
bool ledger_count(struct caller *caller, uint64_t *count);
/* Writes its lines, and then those of each task of the charter's `parts`, to a descriptor that
 * `path` names in messages. */
bool ledger_read_all(struct caller *caller, weir_value parts, int descriptor, const char *path,
                     uint64_t *count);

#endif

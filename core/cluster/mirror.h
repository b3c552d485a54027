/* A copy of a task's state folder in JetStream, from which another worker goes on.
 *
 * A file is a series of pieces, each a message that never changes. A listing names the files and
 * their pieces. So a copy takes effect when its listing does, and only what is new is sent.
 */
#ifndef CLUSTER_MIRROR_H
#define CLUSTER_MIRROR_H

#include "cluster/depot.h"

struct mirror {
    struct caller *caller;
    const char *subject; /* of the task's pieces */
    const char *folder;
};

/* Sends what the listing `before` lacks, and gives the new one. It takes rejected.jsonl up to a
 * length, and with `whole` all else that a run resumes from. */
bool mirror_push(const struct mirror *mirror, weir_value before, uint64_t rejected_length,
                 bool whole, struct arena *arena, weir_value *listing);
/* Writes the files into a folder that has none, durably. */
bool mirror_pull(const struct mirror *mirror, weir_value listing);
/* Writes one of them, if it is listed, to a descriptor that `path` names in messages. */
bool mirror_read(const struct mirror *mirror, weir_value listing, const char *name, int descriptor,
                 const char *path);

/* Once a listing has taken effect: deletes the pieces that only the one before has. */
void mirror_sweep(const struct mirror *mirror, weir_value before, weir_value listing);
/* Deletes the pieces from before all that a listing has, which a worker that died may have left. */
void mirror_trim(const struct mirror *mirror, weir_value listing);

#endif

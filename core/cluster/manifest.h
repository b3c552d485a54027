/* A task's manifest: who holds it, and the files of its last checkpoint.
 *
 * Every change is a swap against the revision that its holder last saw. So once another worker has
 * claimed the task, nothing that the one before does can take effect.
 */
#ifndef CLUSTER_MANIFEST_H
#define CLUSTER_MANIFEST_H

#include "cluster/mirror.h"
#include "store/vault.h"

struct manifest {
    struct arena arena;
    struct document document;
    struct mirror mirror; /* whose folder is its user's to set */
    char *key, *subject;
    bool is_lost; /* a swap has found that another has changed it */
};

/* "stops.3", for keys, subjects and folders. */
const char *task_word(struct arena *arena, const char *part, size_t shard);

/* Follow it with manifest_free(). */
void manifest_init(struct manifest *manifest, struct caller *caller, const char *part,
                   size_t shard);
void manifest_free(struct manifest *manifest);

/* Its members are null if the task has never been claimed. */
bool manifest_read(struct manifest *manifest);

static inline weir_value manifest_member(const struct manifest *manifest, const char *name) {
    return value_member(manifest->document.value, name);
}

/* The rest give false, with the caller's problem, if it is lost. */

/* Makes a worker its holder, in a new epoch, for as long as that term of the worker's lease runs.
 */
bool manifest_claim(struct manifest *manifest, const char *worker, int64_t term);
/* Leaves it with no holder, and with the state that it has. */
bool manifest_release(struct manifest *manifest);

struct standing {
    const struct vault *vault; /* of the folder */
    bool whole;                /* another worker could go on from the copy */
    bool restless;             /* it has work that needs no input, such as a timer */
    bool over;
    bool released; /* it has no holder from now on */
};

/* Copies the folder, and makes that the task's state. */
bool manifest_publish(struct manifest *manifest, const struct standing *standing);

#endif

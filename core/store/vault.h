/* The state folder: its lock and its checkpoint files. docs/checkpoints.md gives their format.
 *
 * A checkpoint is one file that never changes: notes, then blocks of keyed state. It also needs the
 * blocks of the files back to its `oldest`.
 */
#ifndef STORE_VAULT_H
#define STORE_VAULT_H

#include "base/problem.h"
#include "record/pack.h"

/* The changes to one key group, or all of it. */
struct block {
    weir_text space; /* whose state it is */
    uint32_t group;
    uint64_t checkpoint;
    weir_text bytes;
};

struct vault {
    const char *folder;
    int lock;
    uint64_t newest;      /* 0 if there is no checkpoint */
    uint64_t newest_size; /* of its contents, if this process has published it */
    uint64_t oldest;
    uint64_t lowest_file; /* of those that may still be there */
    weir_value notes;     /* of the newest; null if there is none */
    struct arena arena;   /* holds them */
    VECTOR(int) held;     /* with VAULT_READ, the open files from `oldest` on */
};

enum vault_mode {
    VAULT_READ,    /* holds the files open, since a run may delete them meanwhile */
    VAULT_WRITE,   /* makes the folder, and locks it against other runs */
    VAULT_REPLACE, /* the same, but reads nothing, so that damage does not matter */
};

/* Reads the newest notes. Follow it with vault_close(), whatever it returns. */
bool vault_open(struct vault *vault, const char *folder, enum vault_mode mode,
                struct problem *problem);
void vault_close(struct vault *vault);

/* The block is borrowed. Returning false, with the problem, stops the reading. */
typedef bool block_visitor(void *data, const struct block *block, struct problem *problem);

/* Visits the blocks from the oldest checkpoint to the newest. */
bool vault_read(const struct vault *vault, block_visitor *visit, void *data,
                struct problem *problem);

/* Makes the next checkpoint the newest, durably, and deletes the files before `oldest`. After a
 * failure it may or may not be there. */
bool vault_publish(struct vault *vault, weir_value notes, const struct block *blocks, size_t count,
                   uint64_t oldest, struct problem *problem);

/* Publishes a checkpoint with null for its notes, if there is any to supersede. */
bool vault_discard(struct vault *vault, struct problem *problem);

/* Copies the newest checkpoint, and other files by name, to a folder that has none. One in a
 * stage's folder may have gone, since a run deletes what it has delivered. For VAULT_READ. */
bool vault_copy(const struct vault *vault, const char *const *others, size_t other_count,
                const char *folder, struct problem *problem);
/* Copies just one such file. */
bool vault_copy_file(const struct vault *vault, const char *name, const char *folder,
                     struct problem *problem);

#endif

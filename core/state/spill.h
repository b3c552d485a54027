/* Held rows on disk, in sorted runs, for an unsorted input that is larger than memory.
 *
 * A run never changes, and a checkpoint only names it. How far it has been read follows from the
 * watermark.
 */
#ifndef STATE_SPILL_H
#define STATE_SPILL_H

#include "state/snapshot.h"

#define SPILL_PREFIX "held-"

struct spilled_row {
    struct saved_row saved;
    struct key key;
};

struct spill {
    struct context *context;
    const char *folder, *name; /* of the file that it adds runs to */
    const bool *groups;        /* the key groups whose rows it wants */
    int file;                  /* -1 until there is a run */
    uint64_t size, synced_size;
    struct packer packer;
    size_t frame_start;
    VECTOR(struct spill_run *) runs; /* that a checkpoint must name */
    VECTOR(struct spill_run *) open; /* a heap, by their next rows */
    VECTOR(struct spill_run *) all;
};

struct spill *spill_new(struct context *context, const char *folder, const char *name,
                        const bool *groups);
void spill_free(struct spill *spill);

/* Writes one run from rows in order. A failure is the context's. */
void spill_begin_run(struct spill *spill);
void spill_add(struct spill *spill, weir_text key, const struct held *held);
void spill_end_run(struct spill *spill);

/* The first row of all runs, or NULL. It is valid until spill_advance(). */
const struct spilled_row *spill_peek(const struct spill *spill);
void spill_advance(struct spill *spill);

/* An array of the runs that still have rows to release at this watermark. */
weir_value spill_save(const struct spill *spill, struct arena *arena, int64_t watermark);
/* Takes up the runs of all lanes. Only one of them is their `keeper`, and saves them again. */
void spill_restore(struct spill *spill, weir_value runs, int64_t watermark, bool keeper);

/* Deletes a state folder's spill files, once no checkpoint needs them. */
void spill_delete_files(const char *folder);

#endif

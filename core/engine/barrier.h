/* A barrier follows a wave through every step, and gathers a checkpoint on its way. */
#ifndef ENGINE_BARRIER_H
#define ENGINE_BARRIER_H

#include "engine/engine.h"
#include "record/value.h"
#include "state/snapshot.h"

/* What is noted under one name: a stage's, or that of its `parse`. */
struct space {
    const char *name;
    VECTOR(struct member) notes;
    VECTOR(weir_value) spilled;
    uint64_t bases[GROUP_COUNT];
    int64_t leads[GROUP_COUNT];
    uint64_t keys;
};

/* The note "phase": where the run stood. */
#define PHASE_RUNNING "running" /* the same command resumes */
#define PHASE_ENDING "ending"   /* the input has ended, and the sinks may not have committed */
#define PHASE_OVER "over"
#define PHASE_CARRIED "carried" /* to a cluster, or on its way to or from one */

struct unsynced {
    int descriptor;
    const char *path;
};

struct barrier {
    uint64_t checkpoint;
    bool last;    /* the input has ended */
    bool final;   /* the run stops here */
    bool arrived; /* at the end; under the engine's lock */

    pthread_mutex_t lock; /* for the rest */
    struct arena arena;
    VECTOR(struct space) spaces;
    VECTOR(struct member) notes; /* of the pipeline as a whole */
    block_list blocks;
    VECTOR(struct unsynced) unsynced;
    int64_t stall; /* how long stages took to save their state */
};

struct barrier *barrier_new(uint64_t checkpoint);
void barrier_free(struct barrier *barrier);

/* Copies a note into a space, or with no space into the pipeline's own notes. */
void barrier_note(struct barrier *barrier, const char *space, const char *name, weir_value value);
/* Adds an array's items to a space's note "spilled". */
void barrier_note_spilled(struct barrier *barrier, const char *space, weir_value runs);
/* Adds a block to a space that is no stage's, and takes over its bytes. The space's blocks count
 * from checkpoint `base` on. */
void barrier_add_block(struct barrier *barrier, const char *space, uint64_t base, weir_text bytes);
/* Has a file synced before the checkpoint is published. The descriptor is duplicated. */
bool barrier_sync(struct barrier *barrier, int descriptor, const char *path,
                  struct problem *problem);
/* Has a sink or source prepare, and saves the context's state. Its scratch memory must be set. */
void barrier_pass(struct barrier *barrier, struct context *context);

/* Syncs the files, and publishes all that was gathered. */
bool barrier_publish(struct barrier *barrier, struct vault *vault, struct problem *problem);

/* The name of the stage that a space belongs to. */
weir_text space_stage(weir_text space);
/* What a checkpoint noted under a name; WEIR_ABSENT if nothing. */
weir_value space_notes(weir_value notes, const char *name);

#endif

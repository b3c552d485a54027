/* A store's entries as the blocks of a checkpoint, and back. */
#ifndef STATE_SNAPSHOT_H
#define STATE_SNAPSHOT_H

#include "record/pack.h"
#include "state/store.h"
#include "store/vault.h"

typedef VECTOR(struct block) block_list;

/* Adds a block, whose bytes are the caller's to free, for each group that has changed. It also
 * rewrites a few groups whole, so that old checkpoints can go. */
void snapshot_write(struct store *store, weir_text space, uint64_t checkpoint, block_list *blocks);

/* Whether a block still counts, by the notes of the newest checkpoint. */
bool snapshot_needs(weir_value notes, const struct block *block);
/* Before the first block, with the notes of the store's space. */
void snapshot_prepare(struct store *store, weir_value space);
/* Puts a block's entries in place of those with the same keys. False if the context has failed. */
bool snapshot_load(struct store *store, const struct block *block);
/* After the last block. */
void snapshot_loaded(struct store *store);

struct saved_row {
    weir_held held;
    uint64_t sequence;
};

void snapshot_write_row(struct packer *packer, const struct held *held);
void snapshot_read_row(struct unpacker *unpacker, struct saved_row *saved);

/* An entry as a block has it. One with nothing in it has been removed. */
struct saved_entry {
    weir_text key;
    int64_t used;
    uint32_t live;
    weir_value slices[LARGEST_FAMILY];
    struct timer_list timers[CLOCK_COUNT];
    struct saved_row *rows;
    size_t row_count;
};

void snapshot_read_entry(struct unpacker *unpacker, struct saved_entry *entry);

#endif

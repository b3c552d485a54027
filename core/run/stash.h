/* Checkpoints of a table whose source cannot give its rows again.
 *
 * They hold the source's state and the rows, so the source may forget what it has given.
 */
#ifndef RUN_STASH_H
#define RUN_STASH_H

#include "engine/barrier.h"

struct stash {
    struct vault vault;
    struct packer news; /* the rows that came since the last checkpoint */
    uint64_t base;      /* the last checkpoint with all rows, or 0 if the next must have them */
    int64_t allowance;  /* the bytes that may follow that one before all are saved again */
};

typedef void row_visitor(void *data, const weir_record *row);

/* Visits the saved rows, the oldest first. Follow it with stash_close(), whatever it returns. */
bool stash_open(struct stash *stash, const char *folder, row_visitor *visit, void *data,
                struct problem *problem);
void stash_close(struct stash *stash);

/* Notes a row that goes into the table. */
void stash_add(struct stash *stash, const weir_record *row);
/* The table's present version must have every row that was noted. */
void stash_save(struct stash *stash, const weir_table *table, struct barrier *barrier);

typedef VECTOR(const char *) stash_names;

/* Adds the names of the stashes' folders in a pipeline's state folder. */
void stash_list(const char *folder, struct arena *arena, stash_names *names);
/* Drops what those have saved. */
bool stash_discard_all(const char *folder, struct problem *problem);

#endif

/* The names of what records are read from. A row's origin is a label's number above a line's. */
#ifndef ENGINE_LABELS_H
#define ENGINE_LABELS_H

#include <pthread.h>

#include "base/arena.h"

enum {
    LINE_BITS = 40
};

static inline bool labels_are_same(uint64_t origin, uint64_t other) {
    return origin >> LINE_BITS == other >> LINE_BITS;
}

struct origin_label {
    uint64_t number;
    char *text;
    bool in_use; /* since the last labels_thin_out() */
};

/* For any thread. */
struct labels {
    pthread_mutex_t lock;
    VECTOR(struct origin_label) all; /* by number */
};

void labels_init(struct labels *labels, weir_value saved);
void labels_free(struct labels *labels);
weir_value labels_save(struct labels *labels, struct arena *arena);

/* Has a cluster's task number its labels apart from the others'. Plugins keep origins in their
 * state, so that is how the states of tasks can be joined. It adds a label that is "". */
void labels_set_apart(struct labels *labels, size_t task);

/* The origin of the first line under a label. */
uint64_t labels_origin(struct labels *labels, const char *label);
/* Another line under the same label. */
uint64_t labels_line(uint64_t origin, uint64_t line);
/* "doors.jsonl:17", or just the label without `line`. "" if the origin is not known. */
const char *labels_where(struct labels *labels, struct arena *arena, uint64_t origin, bool line);

/* The reverse, with a line. 0 for text that has none. */
uint64_t labels_origin_of(struct labels *labels, weir_text where);

/* An endless run may meet ever new files, so it keeps only the latest labels and those in use. */
void labels_use(struct labels *labels, uint64_t origin);
void labels_thin_out(struct labels *labels);

#endif

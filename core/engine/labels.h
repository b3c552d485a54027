/* The names of what records are read from. A row's origin is a label's number above a line's. */
#ifndef ENGINE_LABELS_H
#define ENGINE_LABELS_H

#include <pthread.h>

#include "base/arena.h"

struct origin_label {
    uint64_t hash;
    weir_text text;
};

/* For any thread. */
struct labels {
    pthread_mutex_t lock;
    struct arena arena;
    VECTOR(struct origin_label) all;
};

void labels_init(struct labels *labels, weir_value saved);
void labels_free(struct labels *labels);
weir_value labels_save(struct labels *labels, struct arena *arena);

/* The origin of the first line under a label. */
uint64_t labels_origin(struct labels *labels, const char *label);
/* "doors.jsonl:17", or just the label without `line`. "" for no origin. */
const char *labels_where(struct labels *labels, struct arena *arena, uint64_t origin, bool line);

#endif

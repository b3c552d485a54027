/* Records that a test sends, expects or gets. All are read from JSON, as real input is. */
#ifndef TRIAL_SAMPLES_H
#define TRIAL_SAMPLES_H

#include "config/setting.h"

struct sample {
    weir_value record;
    const char *where; /* "load.test:12", or NULL for output */
};

/* The records lie in an arena. Free `items`. */
typedef VECTOR(struct sample) sample_list;

/* Each of these adds to the list. */

/* A group, JSON text, or a list of those. */
bool samples_of_setting(sample_list *samples, struct arena *arena, const struct setting *setting,
                        struct problem *problem);
/* Objects, or arrays of them, one after another. `path` is the file that they are from, or NULL. */
bool samples_of_json(sample_list *samples, struct arena *arena, weir_text json, const char *path,
                     struct problem *problem);

#endif

/* Cutting a record down to the fields that a stage reads, before it is held for ordering or goes
 * to another core. */
#ifndef ENGINE_PROJECTION_H
#define ENGINE_PROJECTION_H

#include "plugin/instance.h"

/* Zeroed, it leaves records whole. */
struct projection {
    struct context *context; /* whose fields count */
    struct cutting *cuttings[8];
};

/* The result is valid until the next call. */
const weir_record *projection_apply(struct projection *projection, const weir_record *record);
/* The same as a deep copy. */
const weir_record *projection_copy(struct projection *projection, struct arena *arena,
                                   const weir_record *record);
void projection_free(struct projection *projection);

#endif

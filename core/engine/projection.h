/* Cutting a record down to the fields that a stage reads, before it is held for ordering or goes
 * to another core. */
#ifndef ENGINE_PROJECTION_H
#define ENGINE_PROJECTION_H

#include "plugin/instance.h"

/* For records of one shape. */
struct cutting {
    const weir_shape *from;
    weir_record *record; /* room for a result, with its shape */
    uint32_t slots[];
};

/* Zeroed, it leaves records whole. */
struct projection {
    struct context *context; /* whose fields count */
    struct cutting *cuttings[8];
};

const struct cutting *projection_learn(struct projection *projection, const weir_record *record);

/* NULL if the record is to stay whole. */
static inline const struct cutting *projection_cutting(struct projection *projection,
                                                       const weir_record *record) {
    if (!projection->context || !record->shape->lasting)
        return NULL;
    const struct cutting *known = projection->cuttings[shape_bucket(record->shape, 0, 3)];
    return known && known->from == record->shape ? known : projection_learn(projection, record);
}

/* The result is valid until the next call. */
const weir_record *projection_apply(struct projection *projection, const weir_record *record);
void projection_free(struct projection *projection);

#endif

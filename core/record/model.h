/* Models: named, typed fields in order. */
#ifndef RECORD_MODEL_H
#define RECORD_MODEL_H

#include <weir/option.h>

#include "base/arena.h"
#include "base/time_text.h"

enum field_type {
    TYPE_STRING,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_BOOL,
    TYPE_TIME,
    TYPE_ANY
};

/* The types' names, in their order. */
#define FIELD_TYPE_CHOICES "string|int|float|bool|time|any"

struct weir_model {
    const char *name;
    const weir_shape *shape;
    const enum field_type *types;
};

/* Converts a value if nothing is lost. Null stays null, and an absent value becomes it. */
bool model_convert(struct arena *arena, enum field_type type, const struct time_style *times,
                   const char *field, weir_value *value, struct problem *problem);

#endif

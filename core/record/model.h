/* Models: named, typed fields in order. */
#ifndef RECORD_MODEL_H
#define RECORD_MODEL_H

#include <weir/option.h>

#include "base/arena.h"
#include "base/time_text.h"

/* The names of weir_field_type's values, in their order. */
#define FIELD_TYPE_CHOICES "string|int|float|bool|time|any"

/* Converts a value if nothing is lost. Null stays null, and an absent value becomes it. */
bool model_convert(struct arena *arena, weir_field_type type, const struct time_style *times,
                   const char *field, weir_value *value, struct problem *problem);

#endif

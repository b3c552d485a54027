/* Fields by name or path, and what is known of those that no record had. */
#ifndef RECORD_FIELD_H
#define RECORD_FIELD_H

#include <limits.h>
#include <weir/record.h>

#include "base/text.h"
#include "record/shape.h"

/* For one thread at a time. */
struct field {
    weir_field public;
    const weir_text *names; /* alternatives, in order of preference */
    size_t name_count;
    bool has_path;
    weir_need need;
    bool found;
    struct nearest nearest; /* among the names of the first records that lacked it */
    unsigned misses;
    unsigned reported; /* for the owner to tell what is news */
    struct {
        const weir_shape *shape;
        int32_t slot; /* -1 if no name is in the shape itself */
    } recent[8];
};

struct field *field_new(struct arena *arena, const char *const *names, size_t count,
                        weir_need need);

static inline struct field *field_inside(weir_field *field) {
    return (struct field *)field;
}

weir_value field_search(weir_field *field, const weir_record *record);

static inline weir_value field_get(struct field *field, const weir_record *record) {
    return record->shape == field->public.shape ? record->values[field->public.slot]
                                                : field_search(&field->public, record);
}

/* Whether a field that is not optional has been found or missed since this was last asked. */
static inline bool field_take_news(struct field *field) {
    unsigned before = field->reported;
    field->reported = field->found ? UINT_MAX : field->misses;
    return field->need != WEIR_OPTIONAL && field->reported != before;
}

/* The slot that has one of the field's very names, or -1. */
int32_t field_slot(struct field *field, const weir_shape *shape);
/* Whether reading the field may depend on the value with this name. */
bool field_may_use(const struct field *field, weir_text name);

/* As weir_set(). */
const weir_record *field_set(struct shaper *shaper, struct arena *arena, const weir_record *record,
                             struct field *field, weir_value value);

#endif

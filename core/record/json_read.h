/* JSON as values that point into its text. A number stays digits until something reads it, and an
 * object is expected to have the names of the last one in its place, which are then only compared.
 */
#ifndef RECORD_JSON_READ_H
#define RECORD_JSON_READ_H

#include "base/problem.h"
#include "record/shape.h"

/* For one thread at a time. Set `shaper` and `problem`, and zero the rest. */
struct json_reader {
    struct shaper *shaper;
    struct problem *problem;
    const weir_shape *expected[64]; /* by where in the document the object stands */
    VECTOR(weir_text) names;        /* of the objects being read that were not as expected */
    VECTOR(weir_value) values;      /* of those objects, and of arrays */
    struct arena *arena;
    const char *start, *end;
    unsigned depth;
};

/* As weir_json_parse(). */
size_t json_read(struct json_reader *reader, struct arena *arena, weir_text text,
                 weir_value *value);
void json_reader_free(struct json_reader *reader);

/* A copy of the text as a value; WEIR_ABSENT unless it is JSON. */
weir_value json_value(struct arena *arena, weir_text text);

#endif

/* Copying fields between records, for copy_fields, map_fields, models and the Lua library. */
#ifndef RECORD_MAPPING_H
#define RECORD_MAPPING_H

#include "record/field.h"
#include "record/model.h"

/* For one thread at a time. */
struct weir_mapping {
    struct arena arena;
    const weir_model *model;
    struct time_style times; /* how the model's times are read */
    bool keep_target;
    struct field **fields; /* the sources of `map`, then `ignore` */
    size_t map_count, ignore_count;
    const weir_text *targets; /* of `map` */
    struct field **fillers;   /* for each of the model's fields, or NULL if it is ignored */
    bool *mapped_fillers;
    bool ignores_paths;
    struct recipe *recipes[16];
};

/* NULL if the rules contradict the model. */
weir_mapping *mapping_new(const weir_mapping_rules *rules, struct problem *problem);
void mapping_free(weir_mapping *mapping);
/* As weir_map(). */
const weir_record *mapping_apply(weir_mapping *mapping, struct shaper *shaper, struct arena *arena,
                                 const weir_record *target, const weir_record *source,
                                 struct problem *problem);

#endif

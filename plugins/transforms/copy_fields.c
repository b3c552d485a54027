/* Copies fields by name into a model, or leaves some out. */
#include "mapper.h"

static const weir_option options[] = {
    MAPPER_OPTIONS,
    {0},
};

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_PARALLEL,
    .name = "copy_fields",
    .summary = "Copies fields by name into a model, or leaves some out",
    .options = options,
    .self_size = sizeof(struct mapper),
    .configure = mapper_configure,
    .process = mapper_process,
};

WEIR_EXPORT(&plugin)

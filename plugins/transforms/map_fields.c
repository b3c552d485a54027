/* Renames fields in place, or copies them into a model under other names. */
#include "mapper.h"

static const weir_option options[] = {
    WEIR_OPTION(struct mapper, map, TEXT, .flags = WEIR_GROUP,
                .help = "Each target field, with the name or path of its source"),
    MAPPER_OPTIONS,
    {0},
};

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_PARALLEL,
    .name = "map_fields",
    .summary = "Renames fields in place, or copies them into a model under other names",
    .options = options,
    .self_size = sizeof(struct mapper),
    .configure = mapper_configure,
    .process = mapper_process,
};

WEIR_EXPORT(&plugin)

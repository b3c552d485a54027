/* What copy_fields and map_fields share: they differ only in the option `map`. */
#ifndef MAPPER_H
#define MAPPER_H

#include <weir.h>

struct mapper {
    const weir_model *into;
    weir_list ignore;
    weir_list map;
    weir_mapping *mapping;
};

#define MAPPER_OPTIONS                                                                             \
    WEIR_OPTION(struct mapper, into, MODEL,                                                        \
                .help = "A model: the result has just its fields, filled by name and converted"),  \
        WEIR_OPTION(struct mapper, ignore, TEXT, .flags = WEIR_LIST,                               \
                    .help = "Fields that are not copied")

weir_status mapper_configure(void *self, weir_host *host, weir_setup *setup);
weir_status mapper_process(void *self, weir_host *host, const weir_row *rows, size_t count);

#endif

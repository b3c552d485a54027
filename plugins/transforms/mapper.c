#include "mapper.h"

weir_status mapper_configure(void *self, weir_host *host, weir_setup *setup) {
    struct mapper *mapper = self;
    weir_mapping_rules rules = {
        .size = sizeof rules,
        .into = mapper->into,
        .ignore = mapper->ignore,
        .map = mapper->map,
    };
    mapper->mapping = weir_mapping_new(host, &rules);
    if (!mapper->mapping)
        return weir_mistake(host, mapper->map.count ? "map" : "ignore", "%s", weir_error(host));
    return WEIR_OK;
}

weir_status mapper_process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    const struct mapper *mapper = self;
    for (const weir_row *row = rows; row < rows + count; row++) {
        const weir_record *mapped = weir_map(host, mapper->mapping, NULL, row->record);
        if (mapped)
            weir_emit(host, row, mapped);
        else
            weir_reject(host, row, "%s", weir_error(host));
    }
    return WEIR_OK;
}

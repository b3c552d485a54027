/* What lookup, join and http share: copying another record's fields into one's own. */
#ifndef MERGE_H
#define MERGE_H

#include <weir.h>

struct merge {
    weir_list ignore;
    weir_list map;
    weir_mapping *mapping;
};

/* The options of an instance's member `merge`. `whose` is a string literal. */
#define MERGE_OPTIONS(instance, whose)                                                             \
    {.name = "ignore",                                                                             \
     .type = WEIR_OPTION_TEXT,                                                                     \
     .offset = offsetof(instance, merge.ignore),                                                   \
     .flags = WEIR_LIST,                                                                           \
     .help = "Fields of " whose " that are not copied"},                                           \
    {                                                                                              \
        .name = "map", .type = WEIR_OPTION_TEXT, .offset = offsetof(instance, merge.map),          \
        .flags = WEIR_GROUP,                                                                       \
        .help = "Fields to set, each with the field of " whose " that fills it"                    \
    }

static inline weir_status merge_configure(struct merge *merge, weir_host *host) {
    weir_mapping_rules rules = {
        .size = sizeof rules,
        .ignore = merge->ignore,
        .map = merge->map,
        .keep_target = true,
    };
    merge->mapping = weir_mapping_new(host, &rules);
    return merge->mapping ? WEIR_OK : weir_mistake(host, "map", "%s", weir_error(host));
}

/* Never NULL, since there is no model for a value to offend. */
static inline const weir_record *merged(const struct merge *merge, weir_host *host,
                                        const weir_record *own, const weir_record *other) {
    return weir_map(host, merge->mapping, own, other);
}

#endif

/* Descriptors: what each kind of plugin must have. */
#ifndef PLUGIN_DESCRIPTOR_H
#define PLUGIN_DESCRIPTOR_H

#include <weir/plugin.h>

#include "base/arena.h"
#include "base/problem.h"

enum {
    KIND_COUNT = WEIR_REDUCER + 1
};

const char *kind_name(weir_kind kind);

/* The bytes of the member that an option fills. */
size_t option_size(const weir_option *option);

/* A copy in the host's own layout, in which what the plugin's version lacked is zero. NULL if it
 * could not work. */
const weir_plugin *descriptor_adopt(struct arena *arena, const weir_plugin *theirs,
                                    struct problem *problem);

#endif

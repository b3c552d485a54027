/* Finding plugins in folders and loading them, each once. */
#ifndef PLUGIN_CATALOG_H
#define PLUGIN_CATALOG_H

#include "plugin/descriptor.h"
#include "plugin/instance.h"

struct catalog {
    struct arena arena;
    const weir_api *api;
    const weir_plugin *built_in; /* found before any in a folder */
    size_t built_in_count;
    VECTOR(const char *) folders;
    VECTOR(struct loaded) loaded;
    VECTOR(struct granted) granted;
    struct stamps *stamps; /* gets the files that it looks for; may be NULL */
};

struct wish {
    weir_kind kind;
    const char *use;    /* a name, or a path that ends in .so or .lua */
    const char *folder; /* where such a path starts */
    bool trusted;
};

/* Searches the `given` folders, WEIR_PLUGIN_PATH, `plugins` in `folder`, then the stock plugins. */
struct catalog *catalog_new(const weir_api *api, const char *const *given, size_t given_count,
                            const char *folder);
/* Unloads the plugins, so their instances must be gone. */
void catalog_free(struct catalog *catalog);

/* NULL, with the problem, if there is no such plugin or it does not load. */
const weir_plugin *catalog_find(struct catalog *catalog, const struct wish *wish,
                                struct problem *problem);
/* The same, but with an empty problem if there is merely none. */
const weir_plugin *catalog_try(struct catalog *catalog, const struct wish *wish,
                               struct problem *problem);

/* The file from which a native plugin was loaded; NULL for any other. */
const char *catalog_library_of(const struct catalog *catalog, const weir_plugin *plugin);

/* The names in all folders, sorted, each once, with NULL after them. */
const char **catalog_names(struct catalog *catalog);

/* Where the stock plugins are: in the build tree, or installed under the program's own prefix. */
const char *catalog_stock_folder(struct arena *arena);

struct nearest;
/* What to add to the hint for a plugin that is missing. */
const char *catalog_install_hint(const struct nearest *nearest);

#endif

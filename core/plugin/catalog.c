#include "plugin/catalog.h"

#include <dirent.h>
#include <dlfcn.h>
#include <unistd.h>

#include "io/disk.h"
#include "io/stamps.h"
#include "lua/script.h"
#include "plugin/native.h"

struct loaded {
    const char *path;
    weir_kind kind;
    bool trusted;
    const weir_plugin *plugin; /* NULL if the file has none of this kind */
    const weir_plugin *script;
    struct native library;
};

/* A wish keeps its first answer, whatever happens to the files later. */
struct granted {
    struct wish wish;
    const weir_plugin *plugin;
};

static const char *const endings[] = {".so", ".lua"};

/* The length of the name without its ending; 0 if it is no plugin's. */
static size_t stem_length(const char *name) {
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return strlen(name) - strlen(endings[i]);
    return 0;
}

const char *catalog_stock_folder(struct arena *arena) {
    const char *program = disk_program_folder(arena);
    const char *built = path_from(arena, program, "plugins/.libs");
    return access(built, F_OK) == 0 ? built : path_from(arena, program, PLUGINS_FROM_BIN);
}

struct catalog *catalog_new(const weir_api *api, const char *const *given, size_t given_count,
                            const char *folder) {
    struct catalog *catalog = NEW(struct catalog);
    struct arena *arena = &catalog->arena;
    catalog->api = api;
    for (size_t i = 0; i < given_count; i++)
        VECTOR_PUSH(catalog->folders) = arena_string(arena, weir_str(given[i]));
    const char *variable = getenv("WEIR_PLUGIN_PATH");
    for (char *rest = variable ? arena_string(arena, weir_str(variable)) : NULL; rest;) {
        const char *next = strsep(&rest, ":");
        if (*next)
            VECTOR_PUSH(catalog->folders) = next;
    }
    VECTOR_PUSH(catalog->folders) = path_from(arena, folder, "plugins");
    VECTOR_PUSH(catalog->folders) = catalog_stock_folder(arena);
    return catalog;
}

static void unload(const struct loaded *loaded) {
    if (loaded->script)
        script_unload(loaded->script);
    native_close(&loaded->library);
}

void catalog_free(struct catalog *catalog) {
    for (size_t i = 0; i < catalog->loaded.count; i++)
        unload(&catalog->loaded.items[i]);
    free(catalog->loaded.items);
    free(catalog->granted.items);
    free(catalog->folders.items);
    arena_free(&catalog->arena);
    free(catalog);
}

static bool adopt(struct catalog *catalog, struct loaded *loaded, const weir_plugin *theirs,
                  struct problem *problem) {
    const weir_plugin *plugin = descriptor_adopt(&catalog->arena, theirs, problem);
    if (plugin && plugin->kind == loaded->kind)
        loaded->plugin = plugin;
    return plugin || FAIL(problem, "%s: %s", loaded->path, problem->text);
}

static bool load_library(struct catalog *catalog, struct loaded *loaded, struct problem *problem) {
    const char *path = loaded->path;
    const char *stock = catalog->folders.items[catalog->folders.count - 1];
    if (!native_open(&loaded->library, path, strcmp(path_folder(&catalog->arena, path), stock) != 0,
                     problem))
        return false;
    union {
        void *address;
        const weir_module *(*call)(uint32_t, uint32_t);
    } entry = {dlsym(loaded->library.handle, "weir_entry")};
    const weir_module *module = entry.address ? entry.call(WEIR_ABI_MAJOR, WEIR_ABI_MINOR) : NULL;
    if (!module)
        return FAIL(problem,
                    "%s is no plugin for weir's ABI %d.%d: it needs weir_entry, which "
                    "WEIR_EXPORT defines",
                    path, WEIR_ABI_MAJOR, WEIR_ABI_MINOR);
    if (module->abi_major != WEIR_ABI_MAJOR || module->abi_minor > WEIR_ABI_MINOR)
        return FAIL(problem, "%s needs ABI %u.%u, and this weir has %d.%d; rebuild the plugin",
                    path, module->abi_major, module->abi_minor, WEIR_ABI_MAJOR, WEIR_ABI_MINOR);
    for (const weir_plugin *const *plugin = module->plugins; *plugin; plugin++)
        if (!adopt(catalog, loaded, *plugin, problem))
            return false;
    return true;
}

static void stamp_module(void *stamps, const char *path) {
    stamps_add(stamps, path);
}

static bool load_script(struct catalog *catalog, struct loaded *loaded, struct problem *problem) {
    struct scope scope = {.api = catalog->api};
    struct context *context = context_new(&scope, &(weir_facts){0}, &(struct ports){0});
    weir_host *host = &instance_new(context, NULL, NULL, loaded->path)->host;
    loaded->script = script_load(host, loaded->path, loaded->kind, loaded->trusted,
                                 (script_observer){stamp_module, catalog->stamps});
    bool sound = context->status == WEIR_OK || FAIL(problem, "%s", context->failure.text);
    context_free(context);
    return sound && (!loaded->script || adopt(catalog, loaded, loaded->script, problem));
}

/* NULL with an empty problem if the file has no plugin of the kind. */
static const weir_plugin *load(struct catalog *catalog, const char *path, const struct wish *wish,
                               struct problem *problem) {
    for (size_t i = 0; i < catalog->loaded.count; i++) {
        const struct loaded *known = &catalog->loaded.items[i];
        if (known->kind == wish->kind && known->trusted == wish->trusted &&
            strcmp(known->path, path) == 0)
            return known->plugin;
    }
    struct loaded loaded = {path, wish->kind, wish->trusted};
    if (!(text_ends_with(path, ".so") ? load_library : load_script)(catalog, &loaded, problem)) {
        unload(&loaded);
        return NULL;
    }
    VECTOR_PUSH(catalog->loaded) = loaded;
    return loaded.plugin;
}

static const weir_plugin *search(struct catalog *catalog, const struct wish *wish,
                                 struct problem *problem) {
    struct arena *arena = &catalog->arena;
    for (size_t i = 0; i < catalog->built_in_count; i++)
        if (catalog->built_in[i].kind == wish->kind &&
            !strcmp(catalog->built_in[i].name, wish->use))
            return &catalog->built_in[i];
    if (stem_length(wish->use)) {
        const char *path = path_from(arena, wish->folder, wish->use);
        stamps_add(catalog->stamps, path);
        if (access(path, R_OK) == 0)
            return load(catalog, path, wish, problem);
        disk_failed(problem, "read", path);
        return NULL;
    }
    for (size_t i = 0; i < catalog->folders.count && !strchr(wish->use, '/'); i++) {
        /* NAME.KIND.so is for plugins of one name that need different libraries. */
        const char *tried[] = {arena_printf(arena, ".%s.so", kind_name(wish->kind)), ".so", ".lua"};
        for (size_t j = 0; j < COUNT_OF(tried); j++) {
            const char *path =
                arena_printf(arena, "%s/%s%s", catalog->folders.items[i], wish->use, tried[j]);
            if (i + 1 < catalog->folders.count)
                stamps_add(catalog->stamps, path);
            const weir_plugin *plugin =
                access(path, F_OK) == 0 ? load(catalog, path, wish, problem) : NULL;
            if (plugin || *problem->text)
                return plugin;
        }
    }
    return NULL;
}

static bool is_same_wish(const struct wish *a, const struct wish *b) {
    return a->kind == b->kind && a->trusted == b->trusted && strcmp(a->use, b->use) == 0 &&
           strcmp(a->folder, b->folder) == 0;
}

const weir_plugin *catalog_try(struct catalog *catalog, const struct wish *wish,
                               struct problem *problem) {
    struct wish whole = *wish;
    whole.folder = whole.folder ? whole.folder : "";
    *problem->text = '\0';
    for (size_t i = 0; i < catalog->granted.count; i++)
        if (is_same_wish(&catalog->granted.items[i].wish, &whole))
            return catalog->granted.items[i].plugin;
    const weir_plugin *plugin = search(catalog, &whole, problem);
    whole.use = arena_string(&catalog->arena, weir_str(whole.use));
    whole.folder = arena_string(&catalog->arena, weir_str(whole.folder));
    if (plugin)
        VECTOR_PUSH(catalog->granted) = (struct granted){whole, plugin};
    return plugin;
}

const char *catalog_install_hint(const struct nearest *nearest) {
    return nearest_is_close(nearest) ? "" : "\nif the name is right, install that plugin's package";
}

static void explain_absence(struct catalog *catalog, const struct wish *wish,
                            struct problem *problem) {
    if (strpbrk(wish->use, "/.")) {
        problem_set(problem,
                    "there is no %s \"%s\"; a plugin's path ends in .lua or .so, in lower case",
                    kind_name(wish->kind), wish->use);
        return;
    }
    struct wish other = *wish;
    for (other.kind = 0; (int)other.kind < KIND_COUNT; other.kind++) {
        if (catalog_try(catalog, &other, problem)) {
            problem_set(problem, "\"%s\" is a %s, and a %s is needed here", wish->use,
                        kind_name(other.kind), kind_name(wish->kind));
            return;
        }
    }
    struct nearest nearest = {wish->use};
    other = (struct wish){wish->kind};
    for (const char **name = catalog_names(catalog); (other.use = *name); name++)
        if (catalog_try(catalog, &other, problem))
            nearest_offer(&nearest, weir_str(*name));
    problem_set(problem, "there is no %s \"%s\"%s%s", kind_name(wish->kind), wish->use,
                nearest_hint(&nearest).text, catalog_install_hint(&nearest));
}

const weir_plugin *catalog_find(struct catalog *catalog, const struct wish *wish,
                                struct problem *problem) {
    const weir_plugin *plugin = catalog_try(catalog, wish, problem);
    if (!plugin && !*problem->text)
        explain_absence(catalog, wish, problem);
    return plugin;
}

const char *catalog_library_of(const struct catalog *catalog, const weir_plugin *plugin) {
    for (size_t i = 0; i < catalog->loaded.count; i++)
        if (catalog->loaded.items[i].plugin == plugin && !catalog->loaded.items[i].script)
            return catalog->loaded.items[i].path;
    return NULL;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char **catalog_names(struct catalog *catalog) {
    VECTOR(const char *) found = {0};
    for (size_t i = 0; i < catalog->folders.count; i++) {
        DIR *folder = opendir(catalog->folders.items[i]);
        if (!folder)
            continue;
        for (const struct dirent *entry; (entry = readdir(folder));) {
            weir_text stem = {entry->d_name, stem_length(entry->d_name)};
            for (int kind = 0; kind < KIND_COUNT && stem.size; kind++) {
                const char *ending = arena_printf(&catalog->arena, ".%s.so", kind_name(kind));
                if (text_ends_with(entry->d_name, ending))
                    stem.size = strlen(entry->d_name) - strlen(ending);
            }
            if (stem.size)
                VECTOR_PUSH(found) = arena_string(&catalog->arena, stem);
        }
        closedir(folder);
    }
    if (found.count)
        qsort(found.items, found.count, sizeof(const char *), compare_names);
    const char **names = ARENA_NEW(&catalog->arena, const char *, found.count + 1);
    for (size_t i = 0, count = 0; i < found.count; i++)
        if (!count || strcmp(names[count - 1], found.items[i]) != 0)
            names[count++] = found.items[i];
    free(found.items);
    return names;
}

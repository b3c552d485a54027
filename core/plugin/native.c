#include "plugin/native.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/disk.h"
#include "plugin/catalog.h"

/* With the process's number, a debugger finds it too. */
static char *name_of_copy(struct arena *arena, int copy) {
    return arena_printf(arena, "/proc/%d/fd/%d", getpid(), copy);
}

static bool make_copy(struct native *library, const char *path, struct problem *problem) {
    weir_buffer contents = {0};
    library->copy = memfd_create(path_name(path), MFD_CLOEXEC);
    bool copied = (library->copy >= 0 || disk_failed(problem, "copy", path)) &&
                  disk_read_file(path, &contents, problem) &&
                  disk_write(library->copy, buffer_text(&contents), path, problem);
    free(contents.data);
    return copied;
}

bool native_open(struct native *library, const char *path, bool from_copy,
                 struct problem *problem) {
    *library = (struct native){NULL, -1};
    struct arena arena = {0};
    if (!from_copy || make_copy(library, path, problem)) {
        /* Without a slash, dlopen() would search the system's folders. */
        const char *name =
            from_copy ? name_of_copy(&arena, library->copy) : path_from(&arena, ".", path);
        library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
        const char *reason = library->handle ? "" : dlerror();
        bool is_named = strncmp(reason, name, strlen(name)) == 0;
        if (!library->handle)
            problem_set(problem, "cannot load %s%s%s", path, is_named ? "" : ": ",
                        reason + (is_named ? strlen(name) : 0));
    }
    if (!library->handle && library->copy >= 0)
        close(library->copy);
    arena_free(&arena);
    return library->handle;
}

void native_close(const struct native *library) {
    if (!library->handle)
        return;
    dlclose(library->handle);
    if (library->copy < 0)
        return;
    /* One that cannot be unloaded keeps its descriptor, so that no other gets its name. */
    struct arena arena = {0};
    void *remains = dlopen(name_of_copy(&arena, library->copy), RTLD_LAZY | RTLD_NOLOAD);
    if (remains)
        dlclose(remains);
    else
        close(library->copy);
    arena_free(&arena);
}

const void *native_module(const char *file, const char *symbol, struct problem *problem) {
    struct arena arena = {0};
    void *handle = dlopen(path_from(&arena, catalog_stock_folder(&arena), file),
                          RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const void *address = handle ? dlsym(handle, symbol) : NULL;
    if (!address)
        problem_set(problem, "%s", dlerror());
    if (handle)
        dlclose(handle);
    arena_free(&arena);
    return address;
}

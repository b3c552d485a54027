#include "io/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "base/text.h"

char *path_from(struct arena *arena, const char *folder, const char *path) {
    if (!*folder || *path == '/')
        return arena_string(arena, weir_str(path));
    if (strncmp(path, "./", 2) == 0 && path[2] && path[2] != '/')
        path += 2;
    return arena_printf(arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", path);
}

char *path_folder(struct arena *arena, const char *path) {
    size_t size = (size_t)(path_name(path) - path);
    return arena_string(arena, (weir_text){path, size > 1 ? size - 1 : size});
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool disk_failed(struct problem *problem, const char *action, const char *path) {
    return FAIL(problem, "cannot %s %s: %s", action, path, strerror(errno));
}

bool disk_read_file(const char *path, weir_buffer *contents, struct problem *problem) {
    enum {
        STEP = 16 * 1024
    };
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return disk_failed(problem, "read", path);
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(read(descriptor, buffer_room(contents, STEP), STEP))) > 0)
        contents->size += (size_t)size;
    bool whole = size == 0 || disk_failed(problem, "read", path);
    close(descriptor);
    return whole;
}

bool disk_write(int descriptor, weir_text bytes, const char *path, struct problem *problem) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = TEMP_FAILURE_RETRY(write(descriptor, bytes.data + done, bytes.size - done));
        if (size < 0)
            return disk_failed(problem, "write", path);
        done += (size_t)size;
    }
    return true;
}

bool disk_sync(int descriptor, const char *path, struct problem *problem) {
    return fsync(descriptor) == 0 || disk_failed(problem, "sync", path);
}

bool disk_sync_folder(const char *folder, struct problem *problem) {
    folder = *folder ? folder : ".";
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return disk_failed(problem, "open", folder);
    bool synced = disk_sync(descriptor, folder, problem);
    close(descriptor);
    return synced;
}

static bool is_filled(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return access(path, F_OK) == 0;
    const struct dirent *entry;
    while ((entry = readdir(folder)) &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        continue;
    closedir(folder);
    return entry;
}

/* An empty folder may be from a run that died before it could sync the name. */
bool disk_make_folder(const char *folder, struct problem *problem) {
    if (!*folder || is_filled(folder))
        return true;
    struct arena arena = {0};
    const char *parent = path_folder(&arena, folder);
    bool made = disk_make_folder(parent, problem) &&
                (mkdir(folder, 0777) == 0 || errno == EEXIST ||
                 disk_failed(problem, "make the folder", folder)) &&
                disk_sync_folder(parent, problem);
    arena_free(&arena);
    return made;
}

static int compare_entries(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool disk_list_tree(const char *folder, struct arena *arena, path_list *paths,
                    struct problem *problem) {
    FTS *tree =
        fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_entries);
    bool listed = tree || disk_failed(problem, "read", folder);
    for (const FTSENT *entry; listed && (entry = fts_read(tree));) {
        if ((errno = entry->fts_errno))
            listed = errno == ENOENT || disk_failed(problem, "read", entry->fts_path);
        else if (entry->fts_level > 0 && entry->fts_info != FTS_D)
            VECTOR_PUSH(*paths) =
                arena_string(arena, weir_str(entry->fts_path + strlen(folder) + 1));
    }
    if (tree)
        fts_close(tree);
    return listed;
}

bool disk_remove_tree(const char *folder, struct problem *problem) {
    struct arena arena = {0};
    path_list paths = {0};
    bool removed = disk_list_tree(folder, &arena, &paths, problem);
    for (size_t i = 0; removed && i <= paths.count; i++) {
        const char *path = i < paths.count ? path_from(&arena, folder, paths.items[i]) : folder;
        removed = remove(path) == 0 || errno == ENOENT || disk_failed(problem, "delete", path);
    }
    free((void *)paths.items);
    arena_free(&arena);
    return removed;
}

char *disk_program_folder(struct arena *arena) {
    char path[PATH_MAX] = "";
    size_t size = sizeof path;
    uv_exepath(path, &size);
    return path_folder(arena, path);
}

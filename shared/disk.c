#include "disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WRITE_BACK_STRIDE = 4 << 20,
    WRITE_BACK_LAG = 2 * WRITE_BACK_STRIDE,
};

const char *path_base(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(char folder[PATH_MAX], const char *path) {
    int size = (int)(path_base(path) - path);
    return size ? path_print(folder, "%.*s", size > 1 ? size - 1 : 1, path)
                : path_print(folder, ".");
}

char *path_print(char path[PATH_MAX], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path, PATH_MAX, format, arguments) >= PATH_MAX)
        memset(path + PATH_MAX - NAME_MAX - 2, '.', NAME_MAX + 1);
    va_end(arguments);
    return path;
}

weir_status fail_to(weir_host *host, const char *verb, const char *path) {
    return weir_fail(host, "cannot %s %s: %s", verb, path, strerror(errno));
}

weir_status write_all(weir_host *host, int descriptor, const char *path, weir_text bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = write(descriptor, bytes.data + done, bytes.size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return fail_to(host, "write", path);
    }
    return WEIR_OK;
}

weir_status sync_file(weir_host *host, int descriptor, const char *path) {
    return fsync(descriptor) == 0 ? WEIR_OK : fail_to(host, "sync", path);
}

weir_status sync_folder_of(weir_host *host, const char *path) {
    char folder[PATH_MAX];
    int descriptor = open(path_folder(folder, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    weir_status status =
        descriptor < 0 ? fail_to(host, "sync", folder) : sync_file(host, descriptor, folder);
    close_descriptor(&descriptor);
    return status;
}

static bool is_empty(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(folder)) &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        continue;
    closedir(folder);
    return !entry;
}

/* A folder is filled only once its name is durable. So an empty one may be from a run that died
 * just after making it, and is synced like a new one. */
weir_status make_folders_for(weir_host *host, const char *path) {
    char folder[PATH_MAX];
    if (strcmp(path_folder(folder, path), path) == 0)
        return WEIR_OK;
    if (access(folder, F_OK) != 0) {
        if (make_folders_for(host, folder) != WEIR_OK)
            return WEIR_FATAL;
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            return fail_to(host, "create the folder", folder);
    }
    return is_empty(folder) ? sync_folder_of(host, folder) : WEIR_OK;
}

int open_for_writing(weir_host *host, const char *path, int flags) {
    if (make_folders_for(host, path) != WEIR_OK)
        return -1;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
    if (descriptor < 0)
        fail_to(host, "write", path);
    return descriptor;
}

void start_write_back(int descriptor, int64_t old_size, int64_t new_size) {
    int64_t from = old_size - old_size % WRITE_BACK_STRIDE;
    int64_t to = new_size - new_size % WRITE_BACK_STRIDE;
    if (to == from)
        return;
    /* Only hints: the fsync reports any error. Pages that have reached the disk are given back, so
     * that a large output reuses a few and does not push everything else out of the cache. */
    sync_file_range(descriptor, from, to - from, SYNC_FILE_RANGE_WRITE);
    if (from > WRITE_BACK_LAG)
        posix_fadvise(descriptor, 0, from - WRITE_BACK_LAG, POSIX_FADV_DONTNEED);
}

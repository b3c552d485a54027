#include "view.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/bytes.h"

#define VAR "/var/"

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)remove(path);
    return 0;
}

/* The mounts exist only in the function's namespace, and links are not followed. */
static void remove_folder(const char *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* A link is copied, and a folder gets a place to be mounted on. */
static bool mirror_var(struct view *view, int folder, const char *name) {
    char path[PATH_MAX], target[PATH_MAX] = "";
    struct stat status;
    (void)snprintf(path, sizeof path, VAR "%s", name);
    if (readlink(path, target, sizeof target - 1) > 0)
        return symlinkat(target, folder, name) == 0;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return true;
    bytes_add(&view->mounts, (weir_text){path, strlen(path) + 1});
    return mkdirat(folder, name, 0700) == 0;
}

/* /var/run is another name for /run, which the view leaves as it is. */
static bool mirror_run(struct view *view, int folder, const char *name) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "/run/%s", name);
    return symlinkat(path, folder, path + 1) == 0;
}

/* What the view has already stays. */
static bool mirror_all(struct view *view, int folder, const char *real, const char *within,
                       bool (*mirror)(struct view *, int folder, const char *name)) {
    DIR *entries = opendir(real);
    if (!entries)
        return errno == ENOENT;
    bool sound = true;
    for (const struct dirent *entry; sound && (entry = readdir(entries));) {
        char own[PATH_MAX];
        (void)snprintf(own, sizeof own, "%s/%s", within, entry->d_name);
        sound = faccessat(folder, own, F_OK, 0) == 0 || mirror(view, folder, entry->d_name);
    }
    closedir(entries);
    return sound;
}

static bool furnish(struct view *view) {
    static const char *const own[] = {"run", VIEW_SOCKETS, "numaflow", VIEW_SIDE_INPUTS};
    int folder = open(view->folder, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool sound = true;
    for (size_t i = 0; sound && i < sizeof own / sizeof *own; i++)
        sound = mkdirat(folder, own[i], 0755) == 0;
    sound = sound && mirror_all(view, folder, VAR, ".", mirror_var) &&
            mirror_all(view, folder, "/run", "run", mirror_run);
    close(folder);
    return sound;
}

bool view_make(struct view *view, const char *parent, const char *name) {
    char whole[PATH_MAX];
    if ((mkdir(parent, 0777) != 0 && errno != EEXIST) || !realpath(parent, whole))
        return false;
    if (snprintf(view->folder, sizeof view->folder, "%s/%s", whole, name) >= PATH_MAX) {
        *view->folder = '\0';
        errno = ENAMETOOLONG;
        return false;
    }
    (void)snprintf(view->user_map, sizeof view->user_map, "%u %u 1", geteuid(), geteuid());
    (void)snprintf(view->group_map, sizeof view->group_map, "%u %u 1", getegid(), getegid());
    void *shared =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    view->refusal = shared;
    remove_folder(view->folder);
    return mkdir(view->folder, 0700) == 0 && furnish(view);
}

static bool write_setting(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && write(file, text, strlen(text)) >= 0 && close(file) == 0;
}

/* Whoever may not mount gets a user namespace as well, and stays the same user in it. */
static bool leave_mounts(const struct view *view) {
    return (unshare(CLONE_NEWNS) == 0 || (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                                          write_setting("/proc/self/setgroups", "deny") &&
                                          write_setting("/proc/self/uid_map", view->user_map) &&
                                          write_setting("/proc/self/gid_map", view->group_map))) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

/* The current folder stays the real /var when that is covered, so relative names still reach it. */
static bool cover_var(const struct view *view) {
    int here = open(".", O_PATH | O_CLOEXEC); /* the user may have no right to it */
    if (chdir(VAR) != 0 || mount(view->folder, VAR, NULL, MS_BIND, NULL) != 0)
        return false;
    for (size_t at = 0; at < view->mounts.size;) {
        const char *path = view->mounts.data + at;
        if (mount(path + strlen(VAR), path, NULL, MS_BIND | MS_REC, NULL) != 0)
            return false;
        at += strlen(path) + 1;
    }
    return here < 0 || fchdir(here) == 0;
}

int view_enter(void *data) {
    const struct view *view = data;
    return *view->refusal = leave_mounts(view) && cover_var(view) ? 0 : errno;
}

void view_remove(struct view *view) {
    if (*view->folder)
        remove_folder(view->folder);
    if (view->refusal)
        munmap(view->refusal, sizeof(int));
    bytes_free(&view->mounts);
    *view = (struct view){0};
}

/* Preloaded into weir by the crash tests. It records each change to the disk, so that disk.py can
 * work out what a crash at any moment could leave, and it makes a chosen call fail.
 *
 *     CRASH_TRACE  the file for the record: one line for each change, with names and data in hex
 *     CRASH_FULL   from this many writes and creations on, the disk is full
 *     CRASH_SYNC   the fsync that fails, counting from 1
 *     CRASH_SLOW   the inode of a file that is read slowly, so that it spans several checkpoints
 *     CRASH_PLUGIN the file of the one plugin that weir runs from a copy in memory
 *
 * No fsync reaches the real disk.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
    CALLERS = 12,
    DESCRIPTORS = 1024,
    SLOW_BYTES = 1500,
    SLOW_MICROSECONDS = 8000,
};

/* Held across each call and its line, so that the lines are in the order of the changes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *trace;
static long full_at, failing_sync, slow_inode, allocations, syncs;

struct callers {
    void *addresses[CALLERS];
    int count;
    ino_t inode;
};

/* An fsync that is left to the checkpoint counts as called where its descriptor was duplicated. */
static struct callers duplicators[DESCRIPTORS];

static long setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start(void) {
    const char *path = getenv("CRASH_TRACE");
    trace = fopen(path ? path : "/dev/null", "we");
    if (!trace)
        abort();
    full_at = setting("CRASH_FULL");
    failing_sync = setting("CRASH_SYNC");
    slow_inode = setting("CRASH_SLOW");
    /* Its first call loads a library, which must not happen under the lock. */
    void *caller;
    backtrace(&caller, 1);
}

static void put_number(unsigned long long number) {
    fprintf(trace, " %llu", number);
}

static void put_bytes(const void *bytes, size_t size) {
    fputs(" x", trace);
    for (const unsigned char *at = bytes; size--; at++) {
        putc_unlocked("0123456789abcdef"[*at >> 4], trace);
        putc_unlocked("0123456789abcdef"[*at & 15], trace);
    }
}

static void put_inode(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    put_number(status.st_ino);
}

/* A name is its folder's inode and its last part. */
static void put_name(const char *path) {
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    put_inode(folder);
    put_bytes(name, strlen(name));
}

/* Takes the lock, and says whether the disk has room for a call that needs it. */
static bool enter(bool allocates) {
    pthread_mutex_lock(&lock);
    if (!allocates || ++allocations < full_at || !full_at)
        return true;
    fputs("\nrefused", trace);
    errno = ENOSPC;
    return false;
}

static long leave(long result) {
    int error = errno;
    fflush(trace);
    pthread_mutex_unlock(&lock);
    errno = error;
    return result;
}

int open64(const char *path, int flags, ...) {
    if (!(flags & (O_CREAT | O_TRUNC)))
        return REAL(open64)(path, flags);
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);

    bool creates = access(path, F_OK) != 0;
    int descriptor = enter(creates) ? REAL(open64)(path, flags, mode) : -1;
    if (descriptor >= 0 && creates) {
        fputs("\ncreate", trace);
        put_name(path);
        put_inode(path);
    } else if (descriptor >= 0 && flags & O_TRUNC) {
        fputs("\ntruncate", trace);
        put_inode(path);
        put_number(0);
    }
    return (int)leave(descriptor);
}

static const char *path_at(int folder, const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "/proc/self/fd/%d/%s", folder, name);
    return folder == AT_FDCWD || *name == '/' ? name : path;
}

int openat64(int folder, const char *name, int flags, ...) {
    char path[PATH_MAX];
    return open64(path_at(folder, name, path), flags, 0666);
}

int mkdir(const char *path, mode_t mode) {
    if (!trace) /* a sanitizer makes the folder for its log before anything else is ready */
        return mkdirat(AT_FDCWD, path, mode);
    int result = enter(access(path, F_OK) != 0) ? REAL(mkdir)(path, mode) : -1;
    if (result == 0) {
        fputs("\nmkdir", trace);
        put_name(path);
        put_inode(path);
    }
    return (int)leave(result);
}

/* `offset` is -1 for the descriptor's own. The last write before the disk is full is cut short. */
static ssize_t write_at(int descriptor, const void *bytes, size_t size, off64_t offset) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return REAL(write)(descriptor, bytes, size);
    if (!enter(true))
        return leave(-1);
    if (allocations + 1 == full_at)
        size -= size / 2;
    ssize_t done = offset < 0 ? REAL(write)(descriptor, bytes, size)
                              : REAL(pwrite64)(descriptor, bytes, size, offset);
    if (done > 0) {
        fputs("\nwrite", trace);
        put_number(status.st_ino);
        put_number(offset < 0 ? lseek64(descriptor, 0, SEEK_CUR) - done : offset);
        put_bytes(bytes, done);
    }
    return leave(done);
}

ssize_t write(int descriptor, const void *bytes, size_t size) {
    return write_at(descriptor, bytes, size, -1);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset) {
    return write_at(descriptor, bytes, size, offset);
}

int ftruncate64(int descriptor, off64_t size) {
    enter(false);
    struct stat status;
    int result = REAL(ftruncate64)(descriptor, size);
    if (result == 0 && fstat(descriptor, &status) == 0) {
        fputs("\ntruncate", trace);
        put_number(status.st_ino);
        put_number(size);
    }
    return (int)leave(result);
}

int truncate64(const char *path, off64_t size) {
    int descriptor = open64(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    int result = ftruncate64(descriptor, size);
    close(descriptor);
    return result;
}

int rename(const char *from, const char *to) {
    enter(false);
    int result = REAL(rename)(from, to);
    if (result == 0) {
        fputs("\nrename", trace);
        put_name(from);
        put_name(to);
    }
    return (int)leave(result);
}

static int record_removal(const char *path, int result) {
    if (result == 0) {
        fputs("\nunlink", trace);
        put_name(path);
    }
    return (int)leave(result);
}

int unlink(const char *path) {
    enter(false);
    return record_removal(path, REAL(unlink)(path));
}

/* The model has no sockets. */
int unlinkat(int folder, const char *name, int flags) {
    char path[PATH_MAX];
    struct stat status;
    if (fstatat(folder, name, &status, 0) == 0 && S_ISREG(status.st_mode))
        return unlink(path_at(folder, name, path));
    return REAL(unlinkat)(folder, name, flags);
}

int remove(const char *path) {
    enter(false);
    return record_removal(path, REAL(remove)(path));
}

int rmdir(const char *path) {
    enter(false);
    return record_removal(path, REAL(rmdir)(path));
}

int fcntl64(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    int result = REAL(fcntl64)(descriptor, command, va_arg(arguments, void *));
    va_end(arguments);
    struct stat status;
    if (command == F_DUPFD_CLOEXEC && result < DESCRIPTORS && fstat(result, &status) == 0) {
        duplicators[result].count = backtrace(duplicators[result].addresses, CALLERS);
        duplicators[result].inode = status.st_ino;
    }
    return result;
}

/* The line ends with the callers, each as a file and an offset in it. */
int fsync(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return -1;
    struct callers callers;
    if (descriptor < DESCRIPTORS && duplicators[descriptor].inode == status.st_ino) {
        callers = duplicators[descriptor];
        duplicators[descriptor].inode = 0;
    } else {
        callers.count = backtrace(callers.addresses, CALLERS);
    }
    enter(false);
    bool fails = ++syncs == failing_sync;
    fputs(fails ? "\nfailed-fsync" : "\nfsync", trace);
    put_number(status.st_ino);
    for (int i = 1; i < callers.count; i++) {
        Dl_info module;
        if (!dladdr(callers.addresses[i], &module))
            break;
        const char *file = strstr(module.dli_fname, "/fd/") ? getenv("CRASH_PLUGIN") : NULL;
        file = file ? file : module.dli_fname;
        put_bytes(file, strlen(file));
        put_number((char *)callers.addresses[i] - 1 - (char *)module.dli_fbase);
    }
    if (fails)
        errno = EIO;
    return (int)leave(fails ? -1 : 0);
}

int fdatasync(int descriptor) __attribute__((alias("fsync")));

ssize_t pread64(int descriptor, void *bytes, size_t size, off64_t offset) {
    struct stat status;
    if (size > SLOW_BYTES && fstat(descriptor, &status) == 0 &&
        status.st_ino == (ino_t)slow_inode) {
        size = SLOW_BYTES;
        usleep(SLOW_MICROSECONDS);
    }
    return REAL(pread64)(descriptor, bytes, size, offset);
}

/* Preloaded into weir by the tests that make allocations fail. Programs that weir starts are
 * spared.
 *
 *     STARVE_AT   the allocation that fails, counting from 1
 *     STARVE_LOG  the file that gets the stack of that call, or else the count of all at the exit
 */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static long failing;
static atomic_long calls;
static int log_file = -1;

__attribute__((constructor)) static void start(void) {
    const char *at = getenv("STARVE_AT"), *path = getenv("STARVE_LOG");
    if (!at || !path)
        abort();
    backtrace(&(void *){0}, 1); /* allocates the first time */
    log_file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    failing = strtol(at, NULL, 10);
    calls = 0;
    unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void end(void) {
    if (!failing)
        dprintf(log_file, "%ld\n", (long)calls);
}

static bool is_granted(void) {
    if (++calls != failing)
        return true;
    void *callers[16];
    backtrace_symbols_fd(callers, backtrace(callers, 16), log_file);
    errno = ENOMEM;
    return false;
}

void *malloc(size_t size) {
    return is_granted() ? __libc_malloc(size) : NULL;
}

void *calloc(size_t count, size_t size) {
    return is_granted() ? __libc_calloc(count, size) : NULL;
}

void *realloc(void *memory, size_t size) {
    return !size || is_granted() ? __libc_realloc(memory, size) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size) {
    return is_granted() ? __libc_memalign(alignment, size) : NULL;
}

int posix_memalign(void **memory, size_t alignment, size_t size) {
    *memory = aligned_alloc(alignment, size);
    return *memory ? 0 : ENOMEM;
}

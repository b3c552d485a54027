/* Holds libraries to the policy of base/memory.h, by standing in front of the process's allocator.
 *
 * When an allocation fails, libconfig crashes or drops a string, iconv says that there is no such
 * encoding, and Lua sets a sound record aside. A sanitizer must be first in line itself.
 */
#include <dlfcn.h>
#include <stdbool.h>

#include "base/memory.h"

#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif

#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__ &&                               \
    !HAS_FEATURE(address_sanitizer) && !HAS_FEATURE(thread_sanitizer)

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

/* The C library's, or those of a preloaded allocator. They are set before any thread starts. */
static __typeof__(malloc) *next_malloc;
static __typeof__(calloc) *next_calloc;
static __typeof__(realloc) *next_realloc;

/* False within dlsym(), which in older C libraries asks for memory and can do without. */
static bool find_next(void) {
    static volatile bool finding;
    if (finding)
        return false;
    finding = true;
    next_malloc = NEXT(malloc);
    next_calloc = NEXT(calloc);
    next_realloc = NEXT(realloc);
    return true;
}

static void *checked(void *memory, bool may_be_null) {
    return memory || may_be_null ? memory : allocated(NULL);
}

EXPORTED void *malloc(size_t size) {
    return next_malloc || find_next() ? checked(next_malloc(size), !size) : NULL;
}

EXPORTED void *calloc(size_t count, size_t size) {
    return next_calloc || find_next() ? checked(next_calloc(count, size), !count || !size) : NULL;
}

EXPORTED void *realloc(void *memory, size_t size) {
    return next_realloc || find_next() ? checked(next_realloc(memory, size), !size) : NULL;
}

#endif

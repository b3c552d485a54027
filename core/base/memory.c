#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *allocated(void *memory) {
    if (!memory) {
        fputs("weir: out of memory\n", stderr);
        _exit(EXIT_FAILURE);
    }
    return memory;
}

char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(size < 0 ? NULL : text);
}

/* realloc() would keep a block in the heap of whichever thread first had it. A small one may be
 * another's, and the memory that it grew into would then go back and forth between two cores. */
void *memory_grow(void *memory, size_t used, size_t size) {
    enum {
        SMALL = 64 * 1024
    };
    if (used >= SMALL)
        return allocated(realloc(memory, size));
    void *grown = allocated(malloc(size));
    if (used)
        memcpy(grown, memory, used);
    free(memory);
    return grown;
}

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    size_t doubled = *capacity ? *capacity * 2 : 4, used = *capacity * item_size, size;
    *capacity = GREATER(doubled, wanted);
    if (__builtin_mul_overflow(*capacity, item_size, &size))
        return allocated(NULL);
    return memory_grow(items, used, size);
}

#include "base/memory.h"

#include <stdio.h>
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

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    size_t doubled = *capacity ? *capacity * 2 : 4;
    *capacity = GREATER(doubled, wanted);
    return allocated(reallocarray(items, *capacity, item_size));
}

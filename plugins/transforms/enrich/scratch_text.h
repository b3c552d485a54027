#ifndef SCRATCH_TEXT_H
#define SCRATCH_TEXT_H

#include <stdio.h>
#include <weir.h>

/* A formatted string in scratch memory. */
WEIR_PRINTF(2)
__attribute__((nonnull(2))) static inline const char *scratch_printf(weir_host *host,
                                                                     const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = weir_scratch(host, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

#endif

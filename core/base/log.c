#include "base/log.h"

#include <stdio.h>

#include "base/arena.h"
#include "base/buffer.h"

static enum log_level least_level;
static bool progress_shown; /* under the lock of stderr */

void log_only_from(enum log_level least) {
    least_level = least;
}

static void show(const char *text, bool is_progress) {
    flockfile(stderr);
    fprintf(stderr, "%s%s", progress_shown ? "\r\033[K" : "", text);
    progress_shown = is_progress;
    funlockfile(stderr);
}

void log_line(enum log_level level, const char *format, ...) {
    if (level < least_level)
        return;
    struct arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(&arena, format, arguments);
    va_end(arguments);

    weir_buffer line = {0};
    if (level == LOG_WARNING)
        buffer_add(&line, weir_str("warning: "));
    for (const char *at = message; *at; at++) {
        if ((unsigned char)*at >= ' ' || *at == '\t' || *at == '\n')
            buffer_add_byte(&line, *at);
        else
            buffer_printf(&line, "\\x%02X", (unsigned)*at);
    }
    buffer_add_byte(&line, '\n');
    show(buffer_string(&line), false);
    free(line.data);
    arena_free(&arena);
}

void log_progress(const char *line) {
    show(line, *line != '\0');
}

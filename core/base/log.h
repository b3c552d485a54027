/* Standard error, shared between messages and a terminal's progress line. For any thread. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <stdbool.h>

enum log_level {
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR
};

/* Leaves out what is below `least`. */
void log_only_from(enum log_level least);
/* Writes one line. Control characters, which may come from a record, are shown and not obeyed. */
__attribute__((format(printf, 2, 3))) void log_line(enum log_level level, const char *format, ...);
/* Shows a line that the next one, or "", replaces. */
void log_progress(const char *line);

#endif

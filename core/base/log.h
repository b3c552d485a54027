/* Standard error, shared between messages and a terminal's progress line. For any thread. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/buffer.h"

enum log_level {
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR,
};

#define LOG_LEVEL_NAMES "info", "warning", "error"

struct log_entry {
    enum log_level level;
    const char *pipeline, *stage; /* either may be NULL */
    const char *message;
};

/* A pipeline's share of the log. */
struct log_book {
    const char *pipeline;
    bool shares_log; /* with other pipelines, so its lines begin with its name */
    /* Is given each entry, even of a level that is not written. */
    void (*take)(struct log_book *book, const struct log_entry *entry);
};

/* Before any thread starts. Leaves out what is below `least`. `encode` replaces the plain form. */
void log_configure(enum log_level least, void (*encode)(weir_buffer *, const struct log_entry *));

/* Writes one line. Control characters, which may come from a record, are shown and not obeyed. A
 * flood of like warnings is summed up. `book` and `stage` may be NULL. */
__attribute__((format(printf, 4, 5))) void log_in(struct log_book *book, enum log_level level,
                                                  const char *stage, const char *format, ...);
#define log_line(level, ...) log_in(NULL, level, NULL, __VA_ARGS__)

/* Sums up a book's floods that have paused, or `all` of them, which must precede its end. */
void log_sum_up(struct log_book *book, bool all);

/* Adds text with its control characters shown. */
void log_escape(weir_buffer *line, const char *text);
/* Shows a line that the next one, or "", replaces. */
void log_progress(const char *line);

#endif

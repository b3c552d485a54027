/* A sink's path, in which {field} and {%Y-%m-%d} stand for a record's field and event time. */
#ifndef FILE_SINK_TEMPLATE_H
#define FILE_SINK_TEMPLATE_H

#include "../path.h"

/* Text, and then a field, a time or neither. */
struct template_piece {
    const char *text;
    weir_field *field;
    const char *time_format;
    int64_t second; /* the last that was formatted, as `formatted` */
    char formatted[NAME_MAX + 1];
};

struct template {
    const char *root; /* the folder that all its files are under: empty, or ending in a slash */
    const char *rest; /* what follows, as it was written */
    struct template_piece *pieces;
    size_t count;
    size_t extension_size; /* of the names that it gives */
};

/* In configure(). `pattern` is the option `path`. */
weir_status template_parse(struct template *template, weir_host *host, const char *pattern);

static inline bool template_varies(const struct template *template) {
    return template->count > 1;
}

/* Writes the name of the row's file below the root. False if it has rejected the row instead. */
bool template_name(struct template *template, weir_host *host, const weir_row *row,
                   char name[PATH_MAX]);

#endif

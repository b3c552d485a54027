/* Text files that are built in, as a table that scripts/embed-files writes. */
#ifndef BASE_EMBEDDED_H
#define BASE_EMBEDDED_H

struct embedded_file {
    const char *path; /* NULL ends the table */
    const char *text;
};

#endif

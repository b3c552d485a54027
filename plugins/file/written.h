/* The files that this process's sinks write, so that a source's glob does not feed them back. */
#ifndef FILE_WRITTEN_H
#define FILE_WRITTEN_H

#include <stdbool.h>

struct written {
    const char *path;
    struct written *next;
};

/* The entry and its path must last until written_remove(), which also takes one never added. */
void written_add(struct written *entry, const char *path);
void written_remove(const struct written *entry);

/* Whether `path` matches only through the pattern's wildcards, and is a sink's file. */
bool written_is_matched(const char *pattern, const char *path);

#endif

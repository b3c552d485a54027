/* Paths and patterns, and what they tell about a file. */
#ifndef FILE_PATH_H
#define FILE_PATH_H

#include <glob.h>

#include "shared/disk.h"

enum packing {
    UNPACKED,
    GZIP,
    ZSTD,
};

enum packing path_packing(const char *path);

/* Suggests a format from the extension. */
void path_suggest_format(const char *path, weir_setup *setup);

/* Whether the path is "-", a pipe or a device: something that has no positions. */
bool path_is_stream(const char *path);

/* The first `size` bytes of a pattern without their escapes, in scratch memory. */
char *pattern_unescape(weir_host *host, const char *pattern, size_t size);

/* How many bytes of the pattern come before the first of `special` that is not escaped. */
size_t pattern_span(const char *pattern, const char *special);

/* The same, but only up to and including the last slash among them. */
size_t pattern_folder_span(const char *pattern, const char *special);

#define WILDCARDS "*?["

/* The pattern's matches, sorted; there may be none. Call globfree() whatever the result. */
weir_status pattern_match(weir_host *host, const char *pattern, glob_t *matches);

#endif

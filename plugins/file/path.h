/* Paths and patterns, and what they tell about a file. */
#ifndef FILE_PATH_H
#define FILE_PATH_H

#include <glob.h>
#include <limits.h>
#include <weir.h>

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

/* What follows the last slash. */
const char *path_base(const char *path);

/* Writes the folder that holds `path`, and returns it. */
char *path_folder(char folder[PATH_MAX], const char *path);

/* Prints a path. One that is too long comes out as a name that the system refuses as such. */
WEIR_PRINTF(2) char *path_print(char path[PATH_MAX], const char *format, ...);

/* The first `size` bytes of a pattern without their escapes, in scratch memory. */
char *pattern_unescape(weir_host *host, const char *pattern, size_t size);

/* How many bytes of the pattern come before the first of `special` that is not escaped. */
size_t pattern_span(const char *pattern, const char *special);

/* The same, but only up to and including the last slash among them. */
size_t pattern_folder_span(const char *pattern, const char *special);

#define WILDCARDS "*?["

/* The pattern's matches, sorted; there may be none. Call globfree() whatever the result. */
weir_status pattern_match(weir_host *host, const char *pattern, glob_t *matches);

/* Fails the run with "cannot VERB PATH" and the cause in errno. */
weir_status fail_to(weir_host *host, const char *verb, const char *path);

/* Closes a descriptor unless it is -1, which it then becomes. Leaves errno as it is. */
void close_descriptor(int *descriptor);

#endif

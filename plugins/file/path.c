#include "path.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

enum packing path_packing(const char *path) {
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".gz") == 0)
        return GZIP;
    return extension && strcasecmp(extension, ".zst") == 0 ? ZSTD : UNPACKED;
}

/* The last extension that is known counts, so "a.csv.gz", "a.csv.1" and "a.csv*" are all CSV. */
void path_suggest_format(const char *path, weir_setup *setup) {
    static const struct {
        const char *extension, *format;
    } known[] = {{"json", "json"}, {"jsonl", "json"}, {"ndjson", "json"}, {"csv", "csv"},
                 {"tsv", "csv"},   {"txt", "lines"},  {"log", "lines"},   {"pb", "gtfs_realtime"}};
    for (const char *dot = strchr(path_base(path), '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t size = strcspn(dot + 1, ".-" WILDCARDS);
        for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
            if (strlen(known[i].extension) == size &&
                strncasecmp(dot + 1, known[i].extension, size) == 0) {
                setup->format = known[i].format;
                setup->extension = known[i].extension;
            }
        }
    }
}

bool path_is_stream(const char *path) {
    /* These name a descriptor, even if that leads to a regular file. */
    static const char *const descriptors[] = {"/dev/std", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        if (strncmp(path, descriptors[i], strlen(descriptors[i])) == 0)
            return true;
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

char *pattern_unescape(weir_host *host, const char *pattern, size_t size) {
    char *path = weir_scratch(host, size + 1), *out = path;
    for (size_t i = 0; i < size; i++) {
        i += pattern[i] == '\\' && i + 1 < size;
        *out++ = pattern[i];
    }
    *out = '\0';
    return path;
}

size_t pattern_span(const char *pattern, const char *special) {
    size_t size = 0;
    while (!strchr(special, pattern[size]))
        size += pattern[size] == '\\' && pattern[size + 1] ? 2 : 1;
    return size;
}

size_t pattern_folder_span(const char *pattern, const char *special) {
    const char *slash = memrchr(pattern, '/', pattern_span(pattern, special));
    return slash ? (size_t)(slash + 1 - pattern) : 0;
}

static int hides_matches(const char *folder, int error) {
    errno = error;
    return error != ENOENT && error != ENOTDIR;
}

weir_status pattern_match(weir_host *host, const char *pattern, glob_t *matches) {
    *matches = (glob_t){0};
    int result = glob(pattern, 0, hides_matches, matches);
    return result == 0 || result == GLOB_NOMATCH ? WEIR_OK : fail_to(host, "search for", pattern);
}

#include "io/stamps.h"

#include <sys/stat.h>

#include "base/text.h"

uint64_t stamp_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    const int64_t facts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
    return text_hash((weir_text){(const char *)facts, sizeof facts});
}

void stamps_add(struct stamps *stamps, const char *path) {
    if (!stamps)
        return;
    VECTOR_PUSH(stamps->paths) = allocated(strdup(path));
    stamps->then += stamp_of(path);
}

uint64_t stamps_now(const struct stamps *stamps) {
    uint64_t sum = 0;
    for (size_t i = 0; i < stamps->paths.count; i++)
        sum += stamp_of(stamps->paths.items[i]);
    return sum;
}

void stamps_free(struct stamps *stamps) {
    for (size_t i = 0; i < stamps->paths.count; i++)
        free(stamps->paths.items[i]);
    free(stamps->paths.items);
    *stamps = (struct stamps){0};
}

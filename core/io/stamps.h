/* Telling that files have changed. */
#ifndef IO_STAMPS_H
#define IO_STAMPS_H

#include <stdint.h>

#include "base/memory.h"

/* Changes whenever the file does, comes or goes, or a link leads elsewhere. */
uint64_t stamp_of(const char *path);

/* The files that something was made from, or that were looked for. Empty when zeroed. */
struct stamps {
    VECTOR(char *) paths;
    uint64_t then; /* what stamps_now() would have given as they were added */
};

/* Call it before the file is read. `stamps` may be NULL. */
void stamps_add(struct stamps *stamps, const char *path);
uint64_t stamps_now(const struct stamps *stamps);
void stamps_free(struct stamps *stamps);

#endif

/* A test file, read and checked as far as can be without its pipelines. */
#ifndef TRIAL_SUITE_H
#define TRIAL_SUITE_H

#include "plugin/instance.h"
#include "trial/compare.h"

enum deed {
    DEED_SEND,
    DEED_SEND_BYTES,
    DEED_WAIT,
    DEED_RESTART,
    DEED_END,
    DEED_EXPECT,
    DEED_PRINTS,
};

/* One of a case's `steps`. */
struct action {
    enum deed deed;
    const struct setting *settings;
    const char *target; /* the source or output that it names, or NULL */
    const char *path;   /* of the file that it names, or NULL */
    sample_list samples;
    weir_text bytes;
    int64_t duration;
    struct leeway leeway;
};

/* A case. */
struct trial {
    const char *path;               /* of its file */
    const struct setting *settings; /* with what the file sets for all its cases */
    const char *name;
    const char *pipeline; /* NULL if it has a `stage` */
    int64_t start, timeout;
    weir_list real, ignore;
    VECTOR(struct action) actions;
};

struct suite {
    struct scope scope;
    struct context *context; /* holds all that was read */
    VECTOR(struct trial) trials;
};

/* Adds a file's cases to a suite, which is zeroed at first. */
bool suite_read(struct suite *suite, const char *path, struct problem *problem);
void suite_free(struct suite *suite);

#endif

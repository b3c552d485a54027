/* Getting rows past a program that may die: sending them again, and finding one that kills it. */
#ifndef PROCESS_INQUEST_H
#define PROCESS_INQUEST_H

#include "child.h"

/* Options; see INQUEST_OPTIONS. */
struct inquest {
    int64_t attempts, tolerance;
};

#define INQUEST_OPTIONS(at)                                                                        \
    {.name = "attempts",                                                                           \
     .type = WEIR_OPTION_INT,                                                                      \
     .offset = (at) + offsetof(struct inquest, attempts),                                          \
     .help = "A record that kills or hangs it this often goes to errors",                          \
     .fallback = "3",                                                                              \
     .min = 1,                                                                                     \
     .max = 100},                                                                                  \
    {                                                                                              \
        .name = "tolerance", .type = WEIR_OPTION_INT,                                              \
        .offset = (at) + offsetof(struct inquest, tolerance), .min = 1,                            \
        .help = "The run fails once this many records in a row have done so (default: 100, or 10 " \
                "before any has passed)"                                                           \
    }

struct attempt {
    size_t answered; /* of the rows, from the first */
    /* If that is not all: */
    const struct child *child; /* which has been stopped, and lasts until the next attempt */
    bool untouched;            /* it failed before it could have seen any of the rows */
};

struct hearing {
    const struct inquest *inquest;
    struct program *program;
    weir_host *host;
    /* Sends so many rows, from the one at `first`, to a child that it starts if need be. */
    struct attempt (*attempt)(void *data, size_t first, size_t count);
    void (*reject)(void *data, size_t index, const char *reason);
    void *data;
};

/* Goes on until each of `count` rows has been answered or rejected, in order. False if the run has
 * failed or been abandoned instead. */
bool inquest_hold(const struct hearing *hearing, size_t count);

/* In close(): fails a run in which every record killed the program, however few there were. */
void inquest_close(const struct inquest *inquest, struct program *program, weir_host *host);

#endif

/* Reads a pipe, or a pattern's files one after another, each to its end. */
#ifndef FILE_SOURCE_FINITE_H
#define FILE_SOURCE_FINITE_H

#include "../reader.h"

struct finite_progress {
    int64_t count, index;    /* of the files, and of the one being read */
    int64_t stamp;           /* of that one */
    int64_t earlier_stamps;  /* of those before it, folded into one */
    int64_t partition;       /* of that one */
    int64_t next_partition;  /* opened early, so that the files to come hold the watermark */
    int64_t stale_partition; /* of an earlier run's pipe, still to be closed */
    struct position at;
};

struct finite {
    weir_host *host;
    const char *pattern, *encoding;
    bool stream;
    bool endless; /* the stream is followed */

    struct finite_progress progress;
    struct input *inputs;
    int64_t bytes_before, bytes_in_all;
    int descriptor;
    struct reader reader;
};

void finite_init(struct finite *finite, weir_host *host, const char *pattern, const char *encoding,
                 bool stream);
weir_value finite_save(const struct finite *finite);
weir_status finite_load(struct finite *finite, weir_value saved);
weir_status finite_open(struct finite *finite);
weir_status finite_read(struct finite *finite);
void finite_close(struct finite *finite);

#endif

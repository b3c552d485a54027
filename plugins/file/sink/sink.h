/* The `file` sink's parts. Rows go to an output, which is one file to be. Unless they are to show
 * at once they wait in a staged file, which a commit renames into place or appends.
 *
 * A staged file is durable before a checkpoint names it, and goes only once its rows are durable
 * in their place. So one that is missing at a repeated commit has been committed.
 */
#ifndef FILE_SINK_SINK_H
#define FILE_SINK_SINK_H

#include "../written.h"
#include "packer.h"
#include "template.h"

struct output_numbers {
    int64_t serial;       /* among the rolled files of its name; 0 if the sink does not roll */
    int64_t bytes, began; /* of rows, and the wall time of the first */
    int64_t closed;       /* it has rolled over */
    int64_t staged;       /* the number of its staged file, or 0 */
    int64_t size, mark;   /* of that file */
    int64_t header_size;  /* in that file */
    int64_t header_sum;   /* of the header that its first rows were written under */
    int64_t base;         /* in a token: the size of the file that they are to be appended to */
};

struct output {
    char *name; /* below the root, and without its serial */
    struct output_numbers is;
    weir_buffer waiting; /* rows that are yet to be written */
    bool unsynced;
    bool new_name; /* its file's name is not yet durable */
};

struct sink_numbers {
    int64_t replaces; /* rather than appends */
    int64_t holds;    /* its rows until the input ends */
    int64_t last_staged;
    int64_t finished;
};

struct sink {
    const char *path;
    bool exactly_once;
    int64_t roll_size, roll_time;

    weir_host *host;
    struct written written;
    struct template template;
    struct packer packer;
    struct sink_numbers is;
    bool stream; /* standard output, a pipe or a device */
    bool stages;
    const char *staging; /* how the paths of staged files begin */

    struct output **outputs;
    size_t count, capacity;
    void *by_name;         /* a search tree of those that are not closed */
    size_t waiting;        /* bytes, in all of them */
    struct output *latest; /* the one that `descriptor` is open for */
    int descriptor;

    int lock, stream_descriptor;
    bool stream_begun;
    int64_t adopted_sum; /* of the header, if it is an existing file's; or else -1 */
    bool recovering;     /* until abort() */
    bool checkpointed;   /* staged files may be named in a checkpoint */
    size_t deferred_syncs;
};

static inline bool sink_rolls(const struct sink *sink) {
    return sink->roll_size || sink->roll_time;
}

/* outputs.c: which file takes a row. */

struct output *output_add(struct sink *sink, const char *name, struct output_numbers numbers);
/* The output for this name, rolled over if that is due before `size` more bytes. */
struct output *output_for(struct sink *sink, const char *name, size_t size, int64_t now);
char *output_path(const struct sink *sink, const char *name, int64_t serial, char path[PATH_MAX]);
weir_status output_write(struct sink *sink, struct output *output, weir_text rows);
weir_status outputs_flush(struct sink *sink);
/* Opens the file that takes the output's rows, staged or not, as `sink->descriptor`. */
weir_status output_open(struct sink *sink, struct output *output, char path[PATH_MAX]);
/* Has what was written made durable by the time of the checkpoint. */
weir_status outputs_sync(struct sink *sink);
/* After their staged files have gone into a token: keeps just what rolling needs. */
void outputs_prune(struct sink *sink, int64_t now);
void outputs_close(struct sink *sink);

/* staging.c: staged files, and renaming them into place. */

weir_status staging_open(struct sink *sink);
char *staged_path(const struct sink *sink, int64_t number, char path[PATH_MAX]);
/* Gives the output a new staged file, open as `sink->descriptor`. */
weir_status staged_begin(struct sink *sink, struct output *output, char path[PATH_MAX]);
/* Rewrites the output's staged file if the header has grown since it was begun. */
weir_status staged_revise(struct sink *sink, struct output *output);
weir_status staged_rename(struct sink *sink, const char *name, struct output_numbers numbers);
/* Cuts the outputs' staged files back to the checkpoint, and removes all others. */
weir_status staging_restore(struct sink *sink);
void staging_close(struct sink *sink);

/* append.c: adding to files that may exist. */

weir_status append_open(struct sink *sink);
/* Writes what must come between the first `size` bytes of a file and new rows. */
weir_status append_lead(struct sink *sink, int descriptor, const char *path, int64_t size);
/* Writes rows to standard output, a pipe or a device. */
weir_status append_to_stream(struct sink *sink, weir_text rows);
weir_status append_staged(struct sink *sink, const char *name, struct output_numbers numbers);

#endif

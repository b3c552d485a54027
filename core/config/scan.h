/* Rewrites a pipeline file so that libconfig reads what its author meant, or says why it cannot.
 *
 * Left alone, libconfig wraps large integers, joins strings that lack a comma, swallows what
 * follows an open comment, exits on including a folder, and says only "syntax error" to a
 * byte-order mark, a trailing comma, a mixed array or a missing quote.
 */
#ifndef CONFIG_SCAN_H
#define CONFIG_SCAN_H

#include "base/buffer.h"
#include "config/setting.h"
#include "io/stamps.h"

/* Takes the place of disk_read_file(). */
struct file_reader {
    bool (*read)(void *data, const char *path, weir_buffer *contents, struct problem *problem);
    void *data;
};

/* Set `arena` and `problem`, and zero the rest. */
struct scan {
    struct arena *arena;
    struct problem *problem;
    struct stamps *stamps;      /* gets the files that it reads; may be NULL */
    struct file_reader reader;  /* zero for the disk */
    weir_buffer text;           /* for libconfig, with included files in place */
    VECTOR(struct place) lines; /* where each of its lines came from */
};

bool scan_file(struct scan *scan, const char *path);
/* Text that is no file's, all of it at one place. */
bool scan_text(struct scan *scan, const char *text, struct place place);
void scan_free(struct scan *scan);

#endif

/* rejected.jsonl: what reaches a port that nothing reads. Lines are appended at once, and a restart
 * cuts the file back to its length at the checkpoint. */
#ifndef RUN_REJECTS_H
#define RUN_REJECTS_H

#include "engine/engine.h"

#define REJECTS_FILE "rejected.jsonl"

struct rejects {
    struct collector collector;
    char *folder, *path;
    int file; /* -1 until there is something to write */
    uint64_t length, synced_length;
    bool is_new; /* its name may not be on disk yet */

    pthread_mutex_t lock; /* for the rest */
    weir_buffer lines;
    uint64_t count;
    weir_buffer first_lines; /* see rejects_keep_first() */
    uint64_t first_count;
};

void rejects_init(struct rejects *rejects, const char *folder);
void rejects_free(struct rejects *rejects);

/* Renames a file, if it is there, to NAME-TIME.jsonl in a folder. */
bool rejects_file_away(const char *path, const char *folder, const char *name,
                       struct problem *problem);
/* Goes back to where a checkpoint's notes, which may be null, say that it stood. */
bool rejects_rewind(struct rejects *rejects, weir_value notes, struct problem *problem);
/* Has a rewind to null notes keep what was added so far, since tables do not load again then. */
void rejects_keep_first(struct rejects *rejects);
/* Moves what has been added to the end of `lines`, where no batch will write it. */
void rejects_take(struct rejects *rejects, weir_buffer *lines);
/* For any thread. It is written with the next batch. */
void rejects_add(struct rejects *rejects, const weir_record *error);

#endif

/* Files and folders. A problem names the path and the system's reason. */
#ifndef IO_DISK_H
#define IO_DISK_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/problem.h"

/* `path` as seen from `folder`, which is "" for the current one. */
char *path_from(struct arena *arena, const char *folder, const char *path);
char *path_folder(struct arena *arena, const char *path);
const char *path_name(const char *path);

/* Sets the problem from errno, as in "cannot ACTION PATH: reason", and gives false. */
bool disk_failed(struct problem *problem, const char *action, const char *path);

bool disk_read_file(const char *path, weir_buffer *contents, struct problem *problem);
bool disk_write(int descriptor, weir_text bytes, const char *path, struct problem *problem);
bool disk_sync(int descriptor, const char *path, struct problem *problem);
bool disk_sync_folder(const char *folder, struct problem *problem);
/* Makes a folder and its parents, where they are missing, so that they survive a power cut. */
bool disk_make_folder(const char *folder, struct problem *problem);

typedef VECTOR(const char *) path_list;

/* Adds all that is below a folder, as seen from it: by name, with what a folder holds before that.
 * What goes meanwhile is left out, and links are not followed. */
bool disk_list_tree(const char *folder, struct arena *arena, path_list *paths,
                    struct problem *problem);
/* Deletes a folder with all that is in it, if it is there. */
bool disk_remove_tree(const char *folder, struct problem *problem);

/* The folder that holds the running program. */
char *disk_program_folder(struct arena *arena);

#endif

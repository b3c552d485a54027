/* Paths, and writing that lasts. A function that takes a host fails the run with the path's name.
 */
#ifndef SHARED_DISK_H
#define SHARED_DISK_H

#include <errno.h>
#include <limits.h>
#include <unistd.h>
#include <weir.h>

/* What follows the last slash. */
const char *path_base(const char *path);

/* Writes the folder that holds `path`, and returns it. */
char *path_folder(char folder[PATH_MAX], const char *path);

/* Prints a path. One that is too long comes out as a name that the system refuses as such. */
WEIR_PRINTF(2) char *path_print(char path[PATH_MAX], const char *format, ...);

/* Fails the run with "cannot VERB PATH" and the cause in errno. */
weir_status fail_to(weir_host *host, const char *verb, const char *path);

/* Closes a descriptor unless it is -1, which it then becomes. Leaves errno as it is. */
static inline void close_descriptor(int *descriptor) {
    int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = error;
}

/* Writes all the bytes, waiting for a pipe if need be. */
weir_status write_all(weir_host *host, int descriptor, const char *path, weir_text bytes);

weir_status sync_file(weir_host *host, int descriptor, const char *path);

/* Makes the names in the folder that holds `path` durable. */
weir_status sync_folder_of(weir_host *host, const char *path);

/* Creates the folders that lead to `path`, durably. */
weir_status make_folders_for(weir_host *host, const char *path);

/* Opens a file to read and write, creating it and its folders if need be. -1 on failure. */
int open_for_writing(weir_host *host, const char *path, int flags);

/* Has the disk begin on the whole strides between two sizes of a file, so that little is left for
 * the fsync. */
void start_write_back(int descriptor, int64_t old_size, int64_t new_size);

#endif

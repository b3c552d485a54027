/* Writing that lasts. Each function that takes a path fails the run by that name. */
#ifndef FILE_SINK_DISK_H
#define FILE_SINK_DISK_H

#include "../path.h"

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

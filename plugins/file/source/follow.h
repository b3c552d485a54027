/* Follows a pattern's files as they grow, appear, rotate and go.
 *
 * A scan brings the list of files up to date. A pass then reads each file, oldest first, as far as
 * it reached when the pass began: so none starves, and a rotated file ends before its successor.
 */
#ifndef FILE_SOURCE_FOLLOW_H
#define FILE_SOURCE_FOLLOW_H

#include "survey.h"
#include "watcher.h"

struct follower {
    weir_host *host;
    const char *pattern, *encoding;
    const char *root; /* the pattern's folder; saved paths start there, so that it may move */
    int64_t rescan;

    struct followed **files;
    size_t count, capacity;
    size_t turn; /* the file that the pass has reached */
    size_t open_count;
    int64_t surveyed;  /* when the last scan began, on the clock that stamps files */
    int64_t next_scan; /* on the wall clock; 0 for at once */
    bool resuming;
    struct watcher watcher;
};

void follower_init(struct follower *follower, weir_host *host, const char *pattern,
                   const char *encoding, int64_t rescan);
weir_value follower_save(const struct follower *follower);
weir_status follower_load(struct follower *follower, weir_value saved);
weir_status follower_open(struct follower *follower);
weir_status follower_read(struct follower *follower);
void follower_close(struct follower *follower);

#endif

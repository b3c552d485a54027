/* Learns from the system when files grow, and when names come and go. Whatever cannot be watched
 * is left to the source's `rescan`, with a warning. */
#ifndef FILE_SOURCE_WATCHER_H
#define FILE_SOURCE_WATCHER_H

#include <weir.h>

struct watcher {
    weir_host *host;
    int descriptor; /* readable when there is news; -1 if nothing can be watched */
    bool warned;
};

void watcher_open(struct watcher *watcher, weir_host *host);

/* Watches every folder in which a change could give the pattern another match. */
void watcher_add_folders(struct watcher *watcher, const char *pattern);

/* Returns the file's watch, which moves with it, or -1. */
int watcher_add_file(struct watcher *watcher, const char *path);

void watcher_remove(struct watcher *watcher, int watch);

/* Takes the news. Calls `written` for the files that were, and returns whether names have changed.
 */
bool watcher_drain(struct watcher *watcher, void (*written)(void *context, int watch),
                   void *context);

#endif

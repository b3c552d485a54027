#include "watcher.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "../path.h"

enum {
    FOLDER_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_ONLYDIR,
    FILE_EVENTS = IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF,
    MOST_READS = 256, /* in one drain, so that a busy writer cannot keep it going */
};

static void warn(struct watcher *watcher) {
    if (!watcher->warned)
        weir_log(watcher->host, WEIR_WARNING,
                 "cannot watch for changes (%s), so they are found only at each `rescan`; raise "
                 "the fs.inotify limits",
                 strerror(errno));
    watcher->warned = true;
}

void watcher_open(struct watcher *watcher, weir_host *host) {
    *watcher = (struct watcher){host, inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    if (watcher->descriptor < 0)
        warn(watcher);
}

static int add(struct watcher *watcher, const char *path, uint32_t events) {
    int watch = inotify_add_watch(watcher->descriptor, path, events);
    if (watch < 0 && (errno == ENOSPC || errno == ENOMEM))
        warn(watcher);
    return watch;
}

/* Returns whether the pattern has a match. */
static bool add_matches(struct watcher *watcher, const char *pattern) {
    glob_t matches = {0};
    bool found = glob(pattern, GLOB_ONLYDIR | GLOB_NOSORT, NULL, &matches) == 0;
    for (size_t i = 0; found && i < matches.gl_pathc; i++)
        add(watcher, matches.gl_pathv[i], FOLDER_EVENTS);
    globfree(&matches);
    return found;
}

/* Goes down from the deepest folder that exists and has no wildcard. Each level is watched before
 * the next is listed, so no new folder slips through. */
void watcher_add_folders(struct watcher *watcher, const char *pattern) {
    char folder[PATH_MAX];
    int size = (int)pattern_folder_span(pattern, WILDCARDS);
    while (!add_matches(watcher, path_print(folder, "%.*s.", size, pattern)) && size) {
        const char *slash = memrchr(pattern, '/', (size_t)size - 1);
        size = slash ? (int)(slash + 1 - pattern) : 0;
    }
    for (const char *slash = strchr(pattern + size, '/'); slash; slash = strchr(slash + 1, '/'))
        add_matches(watcher, path_print(folder, "%.*s", (int)(slash - pattern), pattern));
}

int watcher_add_file(struct watcher *watcher, const char *path) {
    return add(watcher, path, FILE_EVENTS);
}

void watcher_remove(struct watcher *watcher, int watch) {
    if (watch >= 0)
        inotify_rm_watch(watcher->descriptor, watch);
}

bool watcher_drain(struct watcher *watcher, void (*written)(void *context, int watch),
                   void *context) {
    alignas(struct inotify_event) char events[4096];
    bool renamed = false;
    ssize_t size;
    for (int i = 0; i < MOST_READS && (size = read(watcher->descriptor, events, sizeof events)) > 0;
         i++) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            if (event->mask & IN_MODIFY)
                written(context, event->wd);
            else if (!(event->mask & IN_IGNORED))
                renamed = true;
            at += sizeof *event + event->len;
        }
    }
    return renamed;
}

#include "written.h"

#include <pthread.h>
#include <sys/stat.h>

#include "path.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct written *entries;

void written_add(struct written *entry, const char *path) {
    pthread_mutex_lock(&lock);
    *entry = (struct written){path, entries};
    entries = entry;
    pthread_mutex_unlock(&lock);
}

void written_remove(const struct written *entry) {
    pthread_mutex_lock(&lock);
    struct written **link = &entries;
    while (*link && *link != entry)
        link = &(*link)->next;
    if (*link)
        *link = entry->next;
    pthread_mutex_unlock(&lock);
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return strcmp(path_base(a), path_base(b)) == 0 && stat(a, &first) == 0 &&
           stat(b, &second) == 0 && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool written_is_matched(const char *pattern, const char *path) {
    if (!pattern[pattern_span(pattern, WILDCARDS)])
        return false;
    pthread_mutex_lock(&lock);
    const struct written *entry = entries;
    while (entry && !is_same_file(entry->path, path))
        entry = entry->next;
    pthread_mutex_unlock(&lock);
    return entry;
}

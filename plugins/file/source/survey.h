/* Works out where each followed file is now, and which files are new. It changes nothing, so it
 * can be repeated if names change meanwhile. */
#ifndef FILE_SOURCE_SURVEY_H
#define FILE_SOURCE_SURVEY_H

#include "../reader.h"

struct identity {
    int64_t device, inode;
};

/* What the system says of a regular file. Times are in nanoseconds. */
struct file_facts {
    struct identity identity;
    int64_t size, modified;
    int64_t born; /* `modified`, where the file system does not know */
};

/* Of the descriptor or, if that is -1, of the path. False if there is no regular file. */
bool file_facts(int descriptor, const char *path, struct file_facts *facts);

/* Opens the path if it leads to this file. Otherwise gives -1, and ENOENT if that is the cause. */
int open_identical(const char *path, struct identity identity);

bool identical(struct identity a, struct identity b);

struct followed {
    char *path;   /* where it was last seen */
    char *origin; /* the match that it is, or was rotated from */
    struct identity identity;
    uint32_t partition;
    struct reader reader;

    int descriptor, watch; /* or -1 */
    int64_t modified;      /* when it was last known to hold what was read; 0 to check again */
    int64_t active;        /* when it last grew or moved, on the wall clock */
    bool matches;          /* the pattern */
    bool stirred;          /* it may have grown */
    bool due;              /* in this pass */
    bool ending;           /* this pass is its last */
};

/* A file that matches the pattern, or that may be a rotated one. */
struct sighting {
    char *path;
    const char *origin;
    struct file_facts facts;
    bool matches;
    bool taken;       /* it is a followed file, or must not become one */
    bool counts_down; /* the greater of its and its siblings' names is the older */
};

struct survey {
    weir_host *host;
    const char *pattern;
    struct followed *const *files;
    size_t file_count;
    int64_t since; /* when the previous survey began; 0 if there was none */

    struct sighting **found; /* out: for each of `files`, or NULL */
    struct sighting **fresh; /* out: the files to follow from now on, oldest first */
    size_t fresh_count;

    struct sighting **sightings;
    size_t count, capacity;
    void *by_identity, *by_path; /* search trees */
    char listed[PATH_MAX];       /* the folder whose entries these are */
    struct dirent **entries;
    int entry_count;
};

/* Takes a survey whose first five members are set. Call survey_free() whatever the result. */
weir_status survey_take(struct survey *survey);

/* What was sighted at a path, or NULL. */
struct sighting *survey_at(const struct survey *survey, const char *path);

void survey_free(struct survey *survey);

#endif

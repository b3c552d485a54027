#include "survey.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "../saved.h"
#include "../written.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int64_t nanoseconds(struct statx_timestamp time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

bool file_facts(int descriptor, const char *path, struct file_facts *facts) {
    struct statx status;
    unsigned wanted = STATX_BASIC_STATS | STATX_BTIME;
    int result = descriptor < 0 ? statx(AT_FDCWD, path, 0, wanted, &status)
                                : statx(descriptor, "", AT_EMPTY_PATH, wanted, &status);
    if (result != 0 || !S_ISREG(status.stx_mode))
        return false;
    bool knows_birth = status.stx_mask & STATX_BTIME && status.stx_btime.tv_sec;
    *facts = (struct file_facts){
        .identity = {(int64_t)makedev(status.stx_dev_major, status.stx_dev_minor),
                     (int64_t)status.stx_ino},
        .size = (int64_t)status.stx_size,
        .modified = nanoseconds(status.stx_mtime),
        .born = nanoseconds(knows_birth ? status.stx_btime : status.stx_mtime),
    };
    return true;
}

bool identical(struct identity a, struct identity b) {
    return a.device == b.device && a.inode == b.inode;
}

int open_identical(const char *path, struct identity identity) {
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct file_facts facts;
    if (descriptor >= 0 &&
        !(file_facts(descriptor, NULL, &facts) && identical(facts.identity, identity))) {
        close_descriptor(&descriptor);
        errno = ENOENT;
    }
    return descriptor;
}

static int compare_identities(const void *left, const void *right) {
    struct identity a = ((const struct sighting *)left)->facts.identity;
    struct identity b = ((const struct sighting *)right)->facts.identity;
    return a.inode != b.inode ? ORDER(a.inode, b.inode) : ORDER(a.device, b.device);
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const struct sighting *)left)->path, ((const struct sighting *)right)->path);
}

/* File times are coarse, so names decide among those born in one tick. */
static int compare_ages(const void *left, const void *right) {
    const struct sighting *a = *(struct sighting *const *)left;
    const struct sighting *b = *(struct sighting *const *)right;
    if (a->facts.born != b->facts.born)
        return ORDER(a->facts.born, b->facts.born);
    int order = strverscmp(a->origin, b->origin);
    if (order || a->matches != b->matches)
        return order ? order : ORDER(a->matches, b->matches);
    return a->counts_down ? strverscmp(b->path, a->path) : strverscmp(a->path, b->path);
}

static struct sighting *with_identity(const struct survey *survey, struct identity identity) {
    struct sighting key = {.facts.identity = identity};
    struct sighting **node = tfind(&key, &survey->by_identity, compare_identities);
    return node ? *node : NULL;
}

struct sighting *survey_at(const struct survey *survey, const char *path) {
    struct sighting key = {.path = (char *)path};
    struct sighting **node = tfind(&key, &survey->by_path, compare_paths);
    return node ? *node : NULL;
}

/* A file with several names is sighted once, under the first. A match has no `origin`. */
static struct sighting *sight(struct survey *survey, const char *path, const char *origin) {
    struct file_facts facts;
    if (!file_facts(-1, path, &facts))
        return NULL;
    struct sighting *sighting = with_identity(survey, facts.identity);
    if (sighting)
        return sighting;
    weir_host *host = survey->host;
    sighting = weir_allocate(host, sizeof *sighting);
    *sighting = (struct sighting){string_keep(host, path), origin, facts, .matches = !origin};
    if (!origin)
        sighting->origin = sighting->path;
    survey->sightings = array_grow(host, survey->sightings, survey->count, &survey->capacity,
                                   sizeof(struct sighting *));
    survey->sightings[survey->count++] = sighting;
    if (!tsearch(sighting, &survey->by_identity, compare_identities) ||
        !tsearch(sighting, &survey->by_path, compare_paths))
        fail_to(host, "keep track of", path);
    return sighting;
}

static void forget_folder(struct survey *survey) {
    for (int i = 0; i < survey->entry_count; i++)
        free(survey->entries[i]);
    free(survey->entries);
    survey->entries = NULL;
    survey->entry_count = 0;
}

static void list_folder_of(struct survey *survey, const char *path) {
    char folder[PATH_MAX];
    if (strcmp(path_folder(folder, path), survey->listed) == 0)
        return;
    forget_folder(survey);
    path_folder(survey->listed, path);
    survey->entry_count = scandir(folder, &survey->entries, NULL, NULL);
}

static struct sighting *sight_entry(struct survey *survey, int index, const char *origin) {
    char path[PATH_MAX];
    int folder = (int)(path_base(origin) - origin);
    path_print(path, "%.*s%s", folder, origin, survey->entries[index]->d_name);
    return sight(survey, path, origin);
}

/* Whether `name` is the first `stem` bytes of `base`, then a number or date, then the rest. */
static bool has_insertion(const char *name, const char *base, size_t stem) {
    if (strncmp(name, base, stem) != 0)
        return false;
    const char *added = name + stem, *rest = base + stem;
    if (strspn(added, ".-_") != 1 || !strspn(added + 1, "0123456789") ||
        strlen(added) < strlen(rest) + 2)
        return false;
    size_t size = strlen(added) - strlen(rest);
    return strspn(added, "0123456789.-_:TZ") >= size && strcmp(added + size, rest) == 0;
}

/* As app.log.1, app.log-20240501 and app.2024-05-01.log are of app.log. */
static bool is_rotation(const char *name, const char *base) {
    const char *extension = strrchr(base, '.');
    return has_insertion(name, base, strlen(base)) ||
           (extension && has_insertion(name, base, (size_t)(extension - base)));
}

/* Sights the next rotation of `origin` from entry `*index` on, which starts at 0. */
static struct sighting *next_rotation(struct survey *survey, const char *origin, int *index) {
    if (*index == 0)
        list_folder_of(survey, origin);
    const char *base = path_base(origin);
    struct sighting *sighting = NULL;
    for (; !sighting && *index < survey->entry_count; ++*index)
        if (is_rotation(survey->entries[*index]->d_name, base))
            sighting = sight_entry(survey, *index, origin);
    return sighting;
}

enum likeness {
    UNLIKE,
    SHORTER_COPY,
    HOLDS_ALL, /* that was read */
};

static enum likeness compare_content(const struct survey *survey, const struct followed *file,
                                     const struct sighting *sighting) {
    struct position at = file->reader.at;
    int descriptor = open_identical(sighting->path, sighting->facts.identity);
    int64_t mark = descriptor < 0 ? MARK_FAILED : mark_of(descriptor, at.offset);
    enum likeness likeness = UNLIKE;
    if (mark == MARK_FAILED && errno != ENOENT)
        fail_to(survey->host, "read", sighting->path);
    else if (mark == at.mark)
        likeness = HOLDS_ALL;
    else if (sighting->facts.size < at.offset && mark_begins_alike(descriptor, at))
        likeness = SHORTER_COPY;
    close_descriptor(&descriptor);
    return likeness;
}

/* An inode is reused and a file rewritten, so the content has the last word. */
static bool is_still(const struct survey *survey, const struct followed *file,
                     const struct sighting *sighting) {
    if (!sighting || sighting->taken)
        return false;
    bool moved = strcmp(sighting->path, file->path) != 0;
    if (!file->reader.at.offset) /* only an open descriptor keeps the inode from another file */
        return !moved || file->descriptor >= 0 ||
               is_rotation(path_base(sighting->path), path_base(file->origin));
    if (!moved && sighting->facts.modified == file->modified &&
        sighting->facts.size >= file->reader.at.offset)
        return true;
    return compare_content(survey, file, sighting) == HOLDS_ALL;
}

static struct sighting *find_original(struct survey *survey, const struct followed *file) {
    if (!with_identity(survey, file->identity) && !file->matches)
        sight(survey, file->path, file->origin);
    if (!with_identity(survey, file->identity)) {
        list_folder_of(survey, file->origin);
        for (int i = 0; i < survey->entry_count; i++)
            if ((int64_t)survey->entries[i]->d_ino == file->identity.inode)
                sight_entry(survey, i, file->origin);
        /* On an overlay file system, a folder's inode numbers may not be the files'. */
        for (int index = 0; next_rotation(survey, file->origin, &index);)
            continue;
    }
    struct sighting *sighting = with_identity(survey, file->identity);
    return is_still(survey, file, sighting) ? sighting : NULL;
}

/* logrotate's copytruncate leaves a copy beside the file, and rsync puts one in its place. */
static struct sighting *find_copy(struct survey *survey, const struct followed *file) {
    if (!file->reader.at.offset)
        return NULL;
    struct sighting *sighting;
    for (int index = 0; (sighting = next_rotation(survey, file->origin, &index));) {
        enum likeness likeness = sighting->taken ? UNLIKE : compare_content(survey, file, sighting);
        if (likeness == HOLDS_ALL)
            return sighting;
        sighting->taken |= likeness == SHORTER_COPY;
    }
    sighting = survey_at(survey, file->path);
    bool fits =
        sighting && !sighting->taken && compare_content(survey, file, sighting) == HOLDS_ALL;
    return fits ? sighting : NULL;
}

static void find_files(struct survey *survey,
                       struct sighting *(*find)(struct survey *, const struct followed *)) {
    for (size_t i = 0; i < survey->file_count; i++) {
        const struct followed *file = survey->files[i];
        if (survey->found[i] || fnmatch(survey->pattern, file->origin, 0) != 0)
            continue;
        survey->found[i] = find(survey, file);
        if (survey->found[i])
            survey->found[i]->taken = true;
    }
}

/* Files may have come to `origin` and been rotated away while nobody looked. `oldest` is where the
 * one before them has gone, if that is known, and shows which way their names count. */
static void sight_generations(struct survey *survey, const char *origin,
                              const struct sighting *oldest) {
    struct sighting *sighting;
    for (int index = 0; (sighting = next_rotation(survey, origin, &index));)
        if (oldest)
            sighting->counts_down = strverscmp(oldest->path, sighting->path) > 0;
}

static void find_fresh(struct survey *survey, size_t match_count) {
    for (size_t i = 0; survey->since && i < match_count; i++)
        if (!survey->sightings[i]->taken)
            sight_generations(survey, survey->sightings[i]->path, NULL);
    for (size_t i = 0; i < survey->file_count; i++) {
        const struct followed *file = survey->files[i];
        const struct sighting *found = survey->found[i], *heir = survey_at(survey, file->origin);
        if ((!heir || !heir->taken) && fnmatch(survey->pattern, file->origin, 0) == 0)
            sight_generations(survey, file->origin, found);
    }

    survey->fresh = weir_allocate(survey->host, (survey->count + 1) * sizeof(struct sighting *));
    for (size_t i = 0; i < survey->count; i++) {
        struct sighting *sighting = survey->sightings[i];
        bool missed = sighting->facts.born >= survey->since &&
                      is_rotation(path_base(sighting->path), path_base(sighting->origin));
        if (!sighting->taken && (sighting->matches || missed))
            survey->fresh[survey->fresh_count++] = sighting;
    }
    qsort(survey->fresh, survey->fresh_count, sizeof(struct sighting *), compare_ages);
}

weir_status survey_take(struct survey *survey) {
    survey->found =
        weir_allocate(survey->host, (survey->file_count + 1) * sizeof(struct sighting *));
    glob_t matches;
    weir_status status = pattern_match(survey->host, survey->pattern, &matches);
    for (size_t i = 0; status == WEIR_OK && i < matches.gl_pathc; i++)
        if (!written_is_matched(survey->pattern, matches.gl_pathv[i]))
            sight(survey, matches.gl_pathv[i], NULL);
    globfree(&matches);
    size_t match_count = survey->count;
    find_files(survey, find_original);
    find_files(survey, find_copy);
    find_fresh(survey, match_count);
    return status;
}

static void leave(void *sighting) {
}

void survey_free(struct survey *survey) {
    weir_host *host = survey->host;
    tdestroy(survey->by_identity, leave);
    tdestroy(survey->by_path, leave);
    forget_folder(survey);
    for (size_t i = 0; i < survey->count; i++) {
        string_free(host, survey->sightings[i]->path);
        weir_free(host, survey->sightings[i], sizeof(struct sighting));
    }
    if (survey->sightings)
        weir_free(host, survey->sightings, survey->capacity * sizeof(struct sighting *));
    weir_free(host, survey->found, (survey->file_count + 1) * sizeof(struct sighting *));
    weir_free(host, survey->fresh, (survey->count + 1) * sizeof(struct sighting *));
}

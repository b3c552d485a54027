#include "follow.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "../saved.h"

enum {
    MOST_OPEN = 32,
    MOST_SURVEYS = 8, /* in one scan, while names keep changing */
    /* Milliseconds for which a writer may still add to a file that was rotated or deleted. */
    GRACE = 5000,
};

struct saved_file {
    struct identity identity;
    struct position at;
    int64_t partition;
};

void follower_init(struct follower *follower, weir_host *host, const char *pattern,
                   const char *encoding, int64_t rescan) {
    *follower = (struct follower){
        .host = host,
        .pattern = pattern,
        .encoding = encoding,
        .root = pattern_unescape(host, pattern, pattern_folder_span(pattern, WILDCARDS)),
        .rescan = rescan,
        .watcher.descriptor = -1,
    };
}

static struct followed *add_file(struct follower *follower, const char *path, const char *origin,
                                 struct saved_file saved) {
    weir_host *host = follower->host;
    struct followed *file = weir_allocate(host, sizeof *file);
    *file = (struct followed){
        .path = string_keep(host, path),
        .origin = string_keep(host, origin),
        .identity = saved.identity,
        .partition = (uint32_t)saved.partition,
        .descriptor = -1,
        .watch = -1,
    };
    reader_open(&file->reader, host, follower->encoding, saved.at);
    file->reader.guarded = true;
    follower->files = array_grow(host, follower->files, follower->count, &follower->capacity,
                                 sizeof(struct followed *));
    follower->files[follower->count++] = file;
    return file;
}

static void shut(struct follower *follower, struct followed *file) {
    follower->open_count -= file->descriptor >= 0;
    close_descriptor(&file->descriptor);
}

static void let_go(struct follower *follower, struct followed *file) {
    shut(follower, file);
    watcher_remove(&follower->watcher, file->watch);
    file->watch = -1;
}

static void remove_file(struct follower *follower, size_t index) {
    struct followed *file = follower->files[index];
    let_go(follower, file);
    reader_close(&file->reader);
    string_free(follower->host, file->path);
    string_free(follower->host, file->origin);
    weir_free(follower->host, file, sizeof *file);
    memmove(follower->files + index, follower->files + index + 1,
            (--follower->count - index) * sizeof(struct followed *));
}

/* A file's path need not be saved: the first scan finds it again from its origin. */
weir_value follower_save(const struct follower *follower) {
    weir_host *host = follower->host;
    weir_value *entries = weir_scratch(host, (1 + follower->count) * sizeof *entries);
    entries[0] = entry_save(host, "", &follower->surveyed, sizeof follower->surveyed);
    for (size_t i = 0; i < follower->count; i++) {
        const struct followed *file = follower->files[i];
        struct saved_file saved = {file->identity, file->reader.at, file->partition};
        entries[1 + i] =
            entry_save(host, file->origin + strlen(follower->root), &saved, sizeof saved);
    }
    return weir_array(entries, 1 + follower->count);
}

weir_status follower_load(struct follower *follower, weir_value entries) {
    weir_host *host = follower->host;
    if (!entry_load(host, entries.items[0], &follower->surveyed, sizeof follower->surveyed))
        return WEIR_FATAL;
    for (size_t i = 1; i < entries.size; i++) {
        struct saved_file saved;
        const char *name = entry_load(host, entries.items[i], &saved, sizeof saved);
        if (!name)
            return WEIR_FATAL;
        char origin[PATH_MAX];
        path_print(origin, "%s%s", follower->root, name);
        add_file(follower, origin, origin, saved);
    }
    follower->resuming = true;
    return WEIR_OK;
}

/* The files that grew last stay open, so that they can be read to their end even if deleted. */
static bool ensure_open(struct follower *follower, struct followed *file) {
    if (file->descriptor >= 0)
        return true;
    struct followed *idlest = NULL;
    for (size_t i = 0; follower->open_count >= MOST_OPEN && i < follower->count; i++) {
        struct followed *other = follower->files[i];
        if (other->descriptor >= 0 && *other->path && (!idlest || other->active < idlest->active))
            idlest = other;
    }
    if (idlest)
        shut(follower, idlest);
    file->descriptor = open_identical(file->path, file->identity);
    follower->open_count += file->descriptor >= 0;
    return file->descriptor >= 0;
}

static bool set_string(weir_host *host, char **string, const char *value) {
    if (strcmp(*string, value) == 0)
        return false;
    string_free(host, *string);
    *string = string_keep(host, value);
    return true;
}

static void place(struct follower *follower, struct followed *file, const struct sighting *sighting,
                  int64_t now) {
    weir_host *host = follower->host;
    bool copied = !identical(file->identity, sighting->facts.identity);
    if (copied)
        let_go(follower, file);
    if ((sighting->matches && set_string(host, &file->origin, sighting->path)) || copied)
        weir_state(host);
    if (set_string(host, &file->path, sighting->path) || !file->active)
        file->active = now;
    file->identity = sighting->facts.identity;
    file->modified = sighting->facts.modified;
    file->matches = sighting->matches;
    file->ending = false;
    file->stirred |= sighting->facts.size != file->reader.at.offset || file->reader.at.pending;
    if (follower->open_count < MOST_OPEN)
        ensure_open(follower, file);
    if (file->watch < 0) {
        file->watch = watcher_add_file(&follower->watcher, file->path);
        file->stirred |= file->watch >= 0; /* it may have grown just before */
    }
}

/* A file that has no path any more can still be read through its descriptor. */
static void lose(struct follower *follower, struct followed *file, bool replaced, int64_t now) {
    const struct reader *reader = &file->reader;
    bool open = file->descriptor >= 0;
    file->matches = false;
    if (set_string(follower->host, &file->path, ""))
        file->active = now;
    if (open && mark_of(file->descriptor, reader->at.offset) == reader->at.mark) {
        file->ending |= now - file->active >= GRACE;
        return;
    }
    if (!file->ending && (file->stirred || file->due || (replaced && follower->resuming)))
        weir_log(follower->host, WEIR_WARNING,
                 "%s was truncated or removed; whatever it held after byte %" PRId64 " is lost",
                 file->origin, reader->at.offset);
    let_go(follower, file);
    file->ending = true;
}

static void apply(struct follower *follower, const struct survey *survey, int64_t now) {
    weir_host *host = follower->host;
    int64_t pause = follower->rescan;
    for (size_t i = 0; i < survey->file_count; i++) {
        struct followed *file = follower->files[i];
        const struct sighting *heir = survey_at(survey, file->origin);
        if (survey->found[i])
            place(follower, file, survey->found[i], now);
        else
            lose(follower, file, heir, now);
        if (file->matches)
            continue;
        /* Until its heir has been written to, the writer may not know of the rotation. */
        file->ending |= heir && heir->facts.size && now - file->active >= GRACE;
        pause = pause < GRACE ? pause : GRACE;
    }
    for (size_t i = 0; i < survey->fresh_count; i++) {
        const struct sighting *sighting = survey->fresh[i];
        struct saved_file start = {.identity = sighting->facts.identity,
                                   .partition = weir_partition_open(host, sighting->path)};
        place(follower, add_file(follower, sighting->path, sighting->origin, start), sighting, now);
        weir_state(host);
    }
    follower->next_scan = now + pause;
    follower->resuming = false;
}

static void stir(void *context, int watch) {
    const struct follower *follower = context;
    for (size_t i = 0; i < follower->count; i++)
        if (follower->files[i]->watch == watch)
            follower->files[i]->stirred = true;
}

static weir_status scan(struct follower *follower, int64_t now) {
    for (int tries = 1;; tries++) {
        struct timespec start;
        clock_gettime(CLOCK_REALTIME_COARSE, &start);
        watcher_add_folders(&follower->watcher, follower->pattern);
        struct survey survey = {follower->host, follower->pattern, follower->files, follower->count,
                                follower->surveyed};
        weir_status status = survey_take(&survey);
        bool disturbed = watcher_drain(&follower->watcher, stir, follower);
        bool done = status != WEIR_OK || !disturbed || tries == MOST_SURVEYS;
        if (done && status == WEIR_OK) {
            apply(follower, &survey, now);
            if (disturbed)
                follower->next_scan = 0;
            else
                follower->surveyed = (int64_t)start.tv_sec * 1000000000 + start.tv_nsec;
        }
        survey_free(&survey);
        if (done)
            return status;
    }
}

/* Returns whether any file is due. Sizes are taken newest first: then all that a rotated file got
 * before its heir's bytes is in the same pass as they are. */
static bool plan_pass(struct follower *follower) {
    bool any = false;
    for (size_t i = follower->count; i--;) {
        struct followed *file = follower->files[i];
        struct reader *reader = &file->reader;
        file->due |= file->stirred || file->ending || !file->matches;
        file->stirred = false;
        if (!file->due)
            continue;
        struct file_facts facts;
        bool there = file_facts(file->descriptor, file->path, &facts) &&
                     identical(facts.identity, file->identity);
        /* A file that is not there has its turn too, which finds that out. */
        reader->limit = file->ending ? NO_LIMIT : there ? facts.size : reader->at.offset;
        if (there && !file->ending && !reader->at.pending && facts.size == reader->at.offset &&
            (facts.modified == file->modified || !file->matches))
            file->due = false;
        any |= file->due;
    }
    follower->turn = 0;
    return any;
}

static weir_status abandon_pass(struct follower *follower, struct followed *file) {
    file->modified = 0;
    follower->next_scan = 0;
    follower->turn = follower->count;
    return WEIR_OK;
}

static weir_status take_turn(struct follower *follower, struct followed *file, int64_t now) {
    weir_host *host = follower->host;
    struct reader *reader = &file->reader;
    if (*file->path && !ensure_open(follower, file))
        return errno == ENOENT ? abandon_pass(follower, file) : fail_to(host, "read", file->path);

    enum reading result = reader_fill(reader, file->descriptor, file->partition);
    if (result == READ_CHANGED) {
        file->due = reader->at.offset < reader->limit && reader->limit != NO_LIMIT;
        file->ending = false;
        return abandon_pass(follower, file);
    }
    if (result == READ_FAILED && !file->ending)
        return weir_fail(host, "cannot read %s: %s", file->origin, reader_error(reader));
    if (result == READ_FAILED)
        weir_log(host, WEIR_WARNING, "cannot read the end of %s: %s", file->origin,
                 reader_error(reader));
    if (result == READ_SOME) {
        file->active = now;
        file->due = reader->at.pending || reader->at.offset < reader->limit;
    } else if (file->ending) {
        weir_state(host);
        weir_partition_close(host, file->partition);
        remove_file(follower, follower->turn);
    } else {
        file->due = false;
    }
    return WEIR_OK;
}

weir_status follower_open(struct follower *follower) {
    weir_host *host = follower->host;
    watcher_open(&follower->watcher, host);
    weir_state(host);
    if (scan(follower, weir_now(host, WEIR_WALL_CLOCK)) != WEIR_OK)
        return WEIR_FATAL;
    if (!follower->count)
        weir_log(host, WEIR_WARNING, "no file matches %s yet; waiting for one",
                 pattern_unescape(host, follower->pattern, strlen(follower->pattern)));
    follower->turn = follower->count;
    return WEIR_OK;
}

weir_status follower_read(struct follower *follower) {
    weir_host *host = follower->host;
    int64_t now = weir_now(host, WEIR_WALL_CLOCK);
    for (;;) {
        for (; follower->turn < follower->count; follower->turn++)
            if (follower->files[follower->turn]->due)
                return take_turn(follower, follower->files[follower->turn], now);

        bool renamed = watcher_drain(&follower->watcher, stir, follower);
        bool clock_went_back = follower->next_scan - now > follower->rescan;
        if ((renamed || now >= follower->next_scan || clock_went_back) &&
            scan(follower, now) != WEIR_OK)
            return WEIR_FATAL;
        if (!plan_pass(follower))
            break;
    }
    if (!follower->next_scan)
        return WEIR_OK;
    if (follower->watcher.descriptor >= 0)
        weir_wake_when_readable(host, follower->watcher.descriptor);
    weir_wake_after(host, follower->next_scan - now);
    return WEIR_WAIT;
}

void follower_close(struct follower *follower) {
    close_descriptor(&follower->watcher.descriptor);
    while (follower->count)
        remove_file(follower, follower->count - 1);
}

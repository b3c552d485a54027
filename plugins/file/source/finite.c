#include "finite.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../saved.h"
#include "../written.h"

struct input {
    const char *path;
    int64_t size, stamp;
};

void finite_init(struct finite *finite, weir_host *host, const char *pattern, const char *encoding,
                 bool stream) {
    *finite = (struct finite){
        .host = host,
        .pattern = pattern,
        .encoding = encoding,
        .stream = stream,
        .endless = weir_about(host)->endless,
        .descriptor = -1,
    };
}

weir_value finite_save(const struct finite *finite) {
    return entry_save(finite->host, "", &finite->progress, sizeof finite->progress);
}

weir_status finite_load(struct finite *finite, weir_value saved) {
    return entry_load(finite->host, saved, &finite->progress, sizeof finite->progress) ? WEIR_OK
                                                                                       : WEIR_FATAL;
}

static int64_t fold(int64_t stamps, int64_t more) {
    int64_t both[] = {stamps, more};
    return checksum((weir_text){(const char *)both, sizeof both});
}

/* Changes with the file's name, size or time. Its folder may move. */
static int64_t stamp_of(const char *path, const struct stat *status) {
    int64_t stamp = fold(checksum(weir_str(path_base(path))), status->st_size);
    return fold(fold(stamp, status->st_mtim.tv_sec), status->st_mtim.tv_nsec);
}

static weir_status add_matches(struct finite *finite, const glob_t *matches, int64_t *count) {
    weir_host *host = finite->host;
    finite->inputs = weir_scratch(host, (matches->gl_pathc + 1) * sizeof *finite->inputs);
    for (size_t i = 0; i < matches->gl_pathc; i++) {
        const char *path = matches->gl_pathv[i];
        struct stat status;
        if (stat(path, &status) != 0)
            return fail_to(host, "read", path);
        if (!S_ISREG(status.st_mode))
            continue;
        if (written_is_matched(finite->pattern, path)) {
            weir_log(host, WEIR_WARNING, "%s is not read, since a sink writes it", path);
            continue;
        }
        finite->inputs[(*count)++] =
            (struct input){string_keep(host, path), status.st_size, stamp_of(path, &status)};
        finite->bytes_in_all += status.st_size;
    }
    return WEIR_OK;
}

static weir_status list_inputs(struct finite *finite, int64_t *count) {
    weir_host *host = finite->host;
    const char *pattern = finite->pattern;
    const char *literal = pattern_unescape(host, pattern, strlen(pattern));
    if (finite->stream) {
        finite->inputs = weir_allocate(host, sizeof *finite->inputs);
        finite->inputs->path = literal;
        *count = 1;
        return WEIR_OK;
    }
    glob_t matches;
    weir_status status = pattern_match(host, pattern, &matches);
    if (status == WEIR_OK)
        status = add_matches(finite, &matches, count);
    globfree(&matches);
    if (status != WEIR_OK || *count)
        return status;
    if (pattern[pattern_span(pattern, WILDCARDS)])
        return weir_fail(host, "no file matches %s", literal);
    if (access(literal, F_OK) != 0)
        return fail_to(host, "read", literal);
    return weir_fail(host, "%s is a folder; name the files in it, as in \"%s/*.csv\"", literal,
                     literal);
}

static weir_status check_unchanged(struct finite *finite, int64_t count) {
    const struct finite_progress *progress = &finite->progress;
    int64_t stamps = 0;
    for (int64_t i = 0; i < progress->index && i < count; i++) {
        stamps = fold(stamps, finite->inputs[i].stamp);
        finite->bytes_before += finite->inputs[i].size;
    }
    const char *changed = NULL;
    if (count != progress->count || stamps != progress->earlier_stamps)
        changed = pattern_unescape(finite->host, finite->pattern, strlen(finite->pattern));
    else if (progress->at.offset && finite->inputs[progress->index].stamp != progress->stamp)
        changed = finite->inputs[progress->index].path;
    if (!changed)
        return WEIR_OK;
    return weir_fail(finite->host,
                     "%s has changed since an unfinished run read it; run with --fresh to start "
                     "over",
                     changed);
}

static const char *label_of(const struct input *input) {
    return strcmp(input->path, "-") == 0 ? "stdin" : input->path;
}

static int open_input(const struct finite *finite, const char *path) {
    if (strcmp(path, "-") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    /* A named pipe that is followed must outlast its writers, so weir counts as one. */
    struct stat status;
    bool hold = finite->endless && lstat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    return open(path, (hold ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static weir_status begin_input(struct finite *finite) {
    weir_host *host = finite->host;
    struct finite_progress *progress = &finite->progress;
    const struct input *input = &finite->inputs[progress->index];
    finite->descriptor = open_input(finite, input->path);
    if (finite->descriptor < 0)
        return fail_to(host, "read", label_of(input));
    posix_fadvise(finite->descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
    reader_open(&finite->reader, host, finite->encoding, progress->at);
    finite->reader.stream = finite->stream;

    weir_state(host);
    progress->stamp = input->stamp;
    if (!progress->partition)
        progress->partition = weir_partition_open(host, label_of(input));
    if (!progress->next_partition && progress->index + 1 < progress->count)
        progress->next_partition = weir_partition_open(host, label_of(input + 1));
    return WEIR_OK;
}

static void end_input(struct finite *finite) {
    struct finite_progress *progress = &finite->progress;
    weir_state(finite->host);
    weir_partition_close(finite->host, (uint32_t)progress->partition);
    finite->bytes_before += finite->inputs[progress->index].size;
    *progress = (struct finite_progress){
        .count = progress->count,
        .index = progress->index + 1,
        .earlier_stamps = fold(progress->earlier_stamps, progress->stamp),
        .partition = progress->next_partition,
    };
    finite_close(finite);
}

weir_status finite_open(struct finite *finite) {
    struct finite_progress *progress = &finite->progress;
    int64_t count = 0;
    if (list_inputs(finite, &count) != WEIR_OK)
        return WEIR_FATAL;
    if (finite->stream || !progress->count)
        *progress =
            (struct finite_progress){.count = count, .stale_partition = progress->partition};
    else if (check_unchanged(finite, count) != WEIR_OK)
        return WEIR_FATAL;
    return progress->index < count ? begin_input(finite) : WEIR_OK;
}

weir_status finite_read(struct finite *finite) {
    weir_host *host = finite->host;
    struct finite_progress *progress = &finite->progress;
    if (progress->stale_partition) {
        weir_state(host);
        weir_partition_close(host, (uint32_t)progress->stale_partition);
        progress->stale_partition = 0;
        return WEIR_OK;
    }
    if (progress->index == progress->count)
        return WEIR_DONE;
    if (finite->descriptor < 0 && begin_input(finite) != WEIR_OK)
        return WEIR_FATAL;

    struct reader *reader = &finite->reader;
    enum reading result = reader_fill(reader, finite->descriptor, (uint32_t)progress->partition);
    progress->at = reader->at;
    if (result == READ_FAILED)
        return weir_fail(host, "cannot read %s: %s", label_of(&finite->inputs[progress->index]),
                         reader_error(reader));
    if (result == READ_LATER) {
        weir_wake_when_readable(host, finite->descriptor);
        return WEIR_WAIT;
    }
    if (!finite->stream)
        weir_progress(host, (uint64_t)(finite->bytes_before + reader->at.offset),
                      (uint64_t)finite->bytes_in_all);
    if (result == READ_END)
        end_input(finite);
    return progress->index == progress->count ? WEIR_DONE : WEIR_OK;
}

void finite_close(struct finite *finite) {
    close_descriptor(&finite->descriptor);
    reader_close(&finite->reader);
}

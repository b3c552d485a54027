#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "keeping.h"
#include "shared/steady_time.h"

enum {
    LOG_BURST = 1000,   /* lines */
    LOG_LINE_TIME = 10, /* milliseconds that earn another */
    FIRST_BACKOFF = 100,
    LONGEST_BACKOFF = 5000,
    MOST_FIRST_FAILURES = 5,
    MOST_LATER_FAILURES = 10,
    PAUSE_STEP = 50,
};

static bool is_of_type(const char *path, mode_t type) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    errno = type == S_IFDIR ? ENOTDIR : EACCES;
    return (status.st_mode & S_IFMT) == type;
}

static bool can_run(const struct program *program, weir_text folder, const char *name) {
    bool absolute = *(folder.size ? folder.data : name) == '/';
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%.*s/%s", absolute ? "" : program->directory,
                   (int)folder.size, folder.data, name);
    return is_of_type(path, S_IFREG) && access(path, X_OK) == 0;
}

static bool is_on_path(const struct program *program, const char *name) {
    const char *folders = getenv("PATH");
    for (size_t i = 0; i < program->env.count; i++)
        if (strcmp(program->env.names[i], "PATH") == 0)
            folders = program->env.items[i].text;
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        weir_text folder = {at, strcspn(at, ":")};
        if (can_run(program, folder, name))
            return true;
        at += folder.size;
        if (!*at)
            return false;
    }
}

weir_status program_configure(const struct program *program, weir_host *host) {
    if (!program->command.count)
        return WEIR_OK;
    if (!is_of_type(program->directory, S_IFDIR))
        return weir_mistake(host, "directory", "cannot enter %s: %s", program->directory,
                            strerror(errno));
    const char *name = program->command.items->text;
    bool is_path = strchr(name, '/');
    if (is_path ? can_run(program, weir_str(""), name) : is_on_path(program, name))
        return WEIR_OK;
    /* What follows the space may be a secret. */
    if (strchr(name, ' '))
        return weir_mistake(host, "command",
                            "no shell reads the command, so give each word by itself: "
                            "[\"%.*s\", ...], or [\"sh\", \"-c\", \"...\"]",
                            (int)strcspn(name, " "), name);
    if (is_path)
        return weir_mistake(host, "command", "cannot run %s: %s", name, strerror(errno));
    return weir_mistake(
        host, "command", "there is no program \"%s\" on the PATH%s", name,
        can_run(program, weir_str(""), name) ? "; for the one in this folder, begin with ./" : "");
}

const char *program_name(const struct program *program) {
    if (program->name)
        return program->name;
    const char *path = program->command.count ? program->command.items->text : "the server";
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void program_open(struct program *program, weir_host *host) {
    program->host = host;
    pthread_mutex_init(&program->lock, NULL);
    program->log_time = steady_time();
    program->log_room = LOG_BURST * LOG_LINE_TIME;
}

static void report_dropped(const struct program *program, int64_t count) {
    if (count)
        weir_log(program->host, WEIR_INFO, "(%" PRId64 " lines left out)", count);
}

void program_close(struct program *program) {
    if (!program->host)
        return;
    report_dropped(program, program->lines_dropped);
    pthread_mutex_destroy(&program->lock);
    program->host = NULL;
}

void program_log(struct program *program, weir_text line) {
    pthread_mutex_lock(&program->lock);
    int64_t now = steady_time(), room = program->log_room + now - program->log_time;
    room = room < LOG_BURST * LOG_LINE_TIME ? room : LOG_BURST * LOG_LINE_TIME;
    /* Once lines are being dropped, a second's worth must fit, so that the notes are few. */
    int64_t dropped = program->lines_dropped;
    bool fits = room >= (dropped ? 1000 : LOG_LINE_TIME);
    program->log_time = now;
    program->log_room = fits ? room - LOG_LINE_TIME : room;
    program->lines_dropped = fits ? 0 : dropped + 1;
    pthread_mutex_unlock(&program->lock);
    if (!fits)
        return;
    report_dropped(program, dropped);
    weir_log(program->host, WEIR_INFO, "%.*s", (int)line.size, line.data);
}

void program_works(struct program *program) {
    pthread_mutex_lock(&program->lock);
    program->has_worked = true;
    program->failures = 0;
    pthread_mutex_unlock(&program->lock);
}

int64_t program_failed(struct program *program, const char *fate) {
    pthread_mutex_lock(&program->lock);
    int failures = program->failures += program->failures < INT_MAX;
    bool has_worked = program->has_worked;
    pthread_mutex_unlock(&program->lock);
    if (has_worked ? failures >= MOST_LATER_FAILURES && !weir_about(program->host)->endless
                   : failures >= MOST_FIRST_FAILURES) {
        weir_halt(program->host, "%s; giving up after %d starts", fate, failures);
        return -1;
    }
    int64_t pause = FIRST_BACKOFF;
    while (--failures && pause < LONGEST_BACKOFF)
        pause = 2 * pause < LONGEST_BACKOFF ? 2 * pause : LONGEST_BACKOFF;
    weir_log(program->host, WEIR_WARNING, "%s; restarting it in %" PRId64 "ms", fate, pause);
    return pause;
}

bool program_pause(struct program *program, int64_t milliseconds) {
    for (int64_t left = milliseconds; !weir_abandoned(program->host); left -= PAUSE_STEP) {
        if (left <= 0)
            return milliseconds >= 0;
        poll(NULL, 0, left < PAUSE_STEP ? (int)left : PAUSE_STEP);
    }
    return false;
}

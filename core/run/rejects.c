#include "run/rejects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "engine/barrier.h"
#include "engine/emit.h"
#include "io/disk.h"
#include "record/json_write.h"

void rejects_add(struct rejects *rejects, const weir_record *error) {
    pthread_mutex_lock(&rejects->lock);
    json_write(&rejects->lines, weir_nested(error));
    buffer_add_byte(&rejects->lines, '\n');
    rejects->count++;
    pthread_mutex_unlock(&rejects->lock);
}

static void take(struct collector *collector, struct context *context, const struct edge *from,
                 const weir_row *row) {
    const weir_record *error = row->record;
    if (from->port != ERRORS_PORT) {
        const char *port = from->from->ports.names.items[from->port];
        const char *reason =
            *port ? arena_printf(context->scratch, "%s: nothing reads the port \"%s.%s\"", port,
                                 from->from->name, port)
                  : "nothing reads this stage";
        error = error_record(&context->step->engine->accounts[from->from->index], context->scratch,
                             row, (weir_text){0}, reason);
    }
    /* An endless run's summary may be months away. */
    if (from->from->plan->endless) {
        weir_text reason = weir_bytes(error->values[1]);
        plan_log(from->from->plan, LOG_WARNING, from->from->name, "a record was set aside: %.*s",
                 (int)reason.size, reason.data);
    }
    rejects_add((struct rejects *)collector, error);
}

static bool write_lines(struct rejects *rejects, struct problem *problem) {
    if (rejects->file < 0) {
        rejects->file = open(rejects->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        rejects->is_new = true;
    }
    if (rejects->file < 0)
        return disk_failed(problem, "write", rejects->path);
    weir_text lines = buffer_text(&rejects->lines);
    rejects->length += lines.size;
    rejects->lines.size = 0;
    return disk_write(rejects->file, lines, rejects->path, problem);
}

static bool save(struct rejects *rejects, struct barrier *barrier, struct arena *arena,
                 struct problem *problem) {
    barrier_note(barrier, NULL, "rejected",
                 RECORD(arena, {"count", weir_int((int64_t)rejects->count)},
                        {"length", weir_int((int64_t)rejects->length)}));
    bool grown = rejects->length != rejects->synced_length, is_new = rejects->is_new;
    rejects->synced_length = rejects->length;
    rejects->is_new = false;
    return (!grown || barrier_sync(barrier, rejects->file, rejects->path, problem)) &&
           (!is_new || disk_sync_folder(rejects->folder, problem));
}

static void flush(struct collector *collector, struct context *context, struct barrier *barrier) {
    struct rejects *rejects = (struct rejects *)collector;
    pthread_mutex_lock(&rejects->lock);
    if ((rejects->lines.size && !write_lines(rejects, &context->refusal)) ||
        (barrier && !save(rejects, barrier, context->scratch, &context->refusal)))
        context_fail(context, "%s", context->refusal.text);
    pthread_mutex_unlock(&rejects->lock);
}

void rejects_take(struct rejects *rejects, weir_buffer *lines) {
    pthread_mutex_lock(&rejects->lock);
    buffer_add(lines, buffer_text(&rejects->lines));
    rejects->lines.size = 0;
    pthread_mutex_unlock(&rejects->lock);
}

void rejects_init(struct rejects *rejects, const char *folder) {
    *rejects = (struct rejects){
        {take, flush}, allocated(strdup(folder)), formatted("%s/" REJECTS_FILE, folder), -1};
    pthread_mutex_init(&rejects->lock, NULL);
}

void rejects_free(struct rejects *rejects) {
    if (rejects->file >= 0)
        close(rejects->file);
    free(rejects->lines.data);
    free(rejects->first_lines.data);
    free(rejects->folder);
    free(rejects->path);
}

bool rejects_file_away(const char *path, const char *folder, const char *name,
                       struct problem *problem) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || disk_failed(problem, "read", path);
    char time[sizeof "20240501T080000Z"];
    (void)strftime(time, sizeof time, "%Y%m%dT%H%M%SZ",
                   gmtime_r(&status.st_mtime, &(struct tm){0}));
    char *target = formatted("%s/%s-%s.jsonl", folder, name, time);
    for (unsigned copy = 2; access(target, F_OK) == 0; copy++) {
        free(target);
        target = formatted("%s/%s-%s-%u.jsonl", folder, name, time, copy);
    }
    bool renamed = rename(path, target) == 0 || disk_failed(problem, "rename", path);
    free(target);
    return renamed;
}

void rejects_keep_first(struct rejects *rejects) {
    pthread_mutex_lock(&rejects->lock);
    buffer_add(&rejects->first_lines, buffer_text(&rejects->lines));
    rejects->first_count = rejects->count;
    pthread_mutex_unlock(&rejects->lock);
}

bool rejects_rewind(struct rejects *rejects, weir_value notes, struct problem *problem) {
    notes = value_member(notes, "rejected");
    pthread_mutex_lock(&rejects->lock);
    rejects->lines.size = 0;
    rejects->count = (uint64_t)value_member(notes, "count").integer;
    if (weir_is_null(notes)) {
        buffer_add(&rejects->lines, buffer_text(&rejects->first_lines));
        rejects->count = rejects->first_count;
    }
    pthread_mutex_unlock(&rejects->lock);
    if (rejects->file >= 0)
        close(rejects->file);
    rejects->file = -1;

    /* If the file has been moved away or emptied, it goes on from there. */
    struct stat status;
    uint64_t size = stat(rejects->path, &status) == 0 ? (uint64_t)status.st_size : 0;
    uint64_t length = LESSER(size, (uint64_t)value_member(notes, "length").integer);
    rejects->length = rejects->synced_length = length;
    if (length == size)
        return true;
    return (length ? truncate(rejects->path, (off_t)length) : unlink(rejects->path)) == 0 ||
           disk_failed(problem, "cut back", rejects->path);
}

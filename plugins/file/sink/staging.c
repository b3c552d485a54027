/* Staged files. Those that will replace a file lie hidden in its folder, since a rename cannot
 * leave a file system. Those that will be appended lie in the state folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../reader.h"
#include "../saved.h"
#include "sink.h"

enum {
    LOCK = 0, /* the number of the empty file that keeps other sinks out */
    REVISION_BLOCK = 256 << 10,
};

char *staged_path(const struct sink *sink, int64_t number, char path[PATH_MAX]) {
    return path_print(path, "%s%" PRId64, sink->staging, number);
}

/* The file that a link leads to is replaced, and the link stays. */
static weir_status resolve_target(struct sink *sink) {
    char path[PATH_MAX], real[PATH_MAX];
    struct stat status;
    output_path(sink, sink->template.rest, 0, path);
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return weir_fail(sink->host, "%s is a folder; name a file in it", path);
    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode))
        return WEIR_OK;
    if (!realpath(path, real))
        return fail_to(sink->host, "follow the link", path);
    const char *base = path_base(real);
    sink->template.rest = string_keep(sink->host, base);
    sink->template.root =
        string_keep(sink->host, path_print(path, "%.*s", (int)(base - real), real));
    return WEIR_OK;
}

weir_status staging_open(struct sink *sink) {
    weir_host *host = sink->host;
    const struct template *template = &sink->template;
    char path[PATH_MAX];
    if (!sink->is.replaces) {
        sink->staging = string_keep(host, path_print(path, "%s/staged-", weir_about(host)->folder));
        return sink->stages ? make_folders_for(host, path) : WEIR_OK;
    }
    if (!template_varies(template) && !sink_rolls(sink) && resolve_target(sink) != WEIR_OK)
        return WEIR_FATAL;
    path_print(path, "%s.weir-%08" PRIx32 "-", template->root, checksum(weir_str(template->rest)));
    sink->staging = string_keep(host, path);
    if (make_folders_for(host, path) != WEIR_OK)
        return WEIR_FATAL;
    sink->lock =
        open(staged_path(sink, LOCK, path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (sink->lock < 0)
        return fail_to(host, "write", output_path(sink, template->rest, 0, path));
    if (flock(sink->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return WEIR_OK;
    close_descriptor(&sink->lock);
    return weir_fail(host, "another sink is writing %s%s", template->root, template->rest);
}

weir_status staged_begin(struct sink *sink, struct output *output, char path[PATH_MAX]) {
    weir_host *host = sink->host;
    output->is.staged = ++sink->is.last_staged;
    output->is.size = output->is.header_size = 0;
    output->new_name = true;
    sink->descriptor = open(staged_path(sink, output->is.staged, path),
                            O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (sink->descriptor < 0)
        return fail_to(host, "write", path);
    if (!sink->is.replaces)
        return WEIR_OK;

    /* A private file stays private. A file system without modes refuses, which does no harm. */
    char target[PATH_MAX];
    struct stat old;
    if (stat(output_path(sink, output->name, output->is.serial, target), &old) == 0)
        fchmod(sink->descriptor, (old.st_mode & 0777) | S_IRUSR | S_IWUSR);
    if (append_lead(sink, sink->descriptor, path, 0) != WEIR_OK)
        return WEIR_FATAL;
    output->is.size = output->is.header_size = lseek(sink->descriptor, 0, SEEK_END);
    return WEIR_OK;
}

static weir_status copy_revised(struct sink *sink, struct output *output, struct reader *reader,
                                int descriptor, const char *path) {
    weir_host *host = sink->host;
    weir_buffer rows = {0};
    weir_status status = WEIR_OK;
    for (enum reading result = READ_SOME; result == READ_SOME && status == WEIR_OK;) {
        if (rows.capacity - rows.size < REVISION_BLOCK / 2) {
            size_t capacity = 2 * rows.capacity + REVISION_BLOCK;
            rows.data = weir_resize(host, rows.data, rows.capacity, capacity);
            rows.capacity = capacity;
        }
        size_t size, taken = 0, room = rows.capacity - rows.size - WEIR_PADDING;
        result = reader_read(reader, descriptor, rows.data + rows.size, room, &size);
        if (result == READ_FAILED)
            status = weir_fail(host, "cannot read %s: %s", path, reader_error(reader));
        if (!size)
            continue;
        rows.size += size;
        weir_text revised = weir_format_revise(host, (weir_text){rows.data, rows.size}, &taken);
        if (revised.size)
            status = output_write(sink, output, revised);
        rows.size -= taken;
        memmove(rows.data, rows.data + taken, rows.size);
    }
    weir_free(host, rows.data, rows.capacity);
    return status == WEIR_OK ? outputs_flush(sink) : status;
}

/* The old file stays until the commit, as the last checkpoint may name it. */
weir_status staged_revise(struct sink *sink, struct output *output) {
    weir_host *host = sink->host;
    if (output->is.header_sum == checksum(weir_format_header(host)))
        return WEIR_OK;
    char path[PATH_MAX];
    int descriptor = open(staged_path(sink, output->is.staged, path), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_to(host, "read", path);
    struct reader reader;
    reader_open(&reader, host, NULL, (struct position){.plain = sink->packer.packing == UNPACKED});
    reader.fed = output->is.header_size;
    output->is.staged = 0;
    sink->latest = NULL;
    /* The header goes first, as making it would overwrite the revised rows. */
    char new_path[PATH_MAX];
    weir_status status = output_open(sink, output, new_path);
    if (status == WEIR_OK)
        status = copy_revised(sink, output, &reader, descriptor, path);
    reader_close(&reader);
    close_descriptor(&descriptor);
    return status;
}

weir_status staged_rename(struct sink *sink, const char *name, struct output_numbers numbers) {
    weir_host *host = sink->host;
    char staged[PATH_MAX], path[PATH_MAX];
    /* An earlier run may have rolled further. Its files go last first, so that none is orphaned. */
    int64_t serial = numbers.serial;
    while (serial && !numbers.closed &&
           access(output_path(sink, name, serial + 1, path), F_OK) == 0)
        serial++;
    for (; serial > numbers.serial; serial--)
        if (unlink(output_path(sink, name, serial, path)) != 0)
            return fail_to(host, "remove", path);

    if (make_folders_for(host, output_path(sink, name, numbers.serial, path)) != WEIR_OK)
        return WEIR_FATAL;
    if (rename(staged_path(sink, numbers.staged, staged), path) != 0 &&
        !(errno == ENOENT && sink->recovering && access(path, F_OK) == 0))
        return fail_to(host, "put the output in place as", path);
    return strchr(name, '/') ? sync_folder_of(host, path) : WEIR_OK; /* commit() syncs the root */
}

static weir_status cut_back(const struct sink *sink, const struct output *output) {
    char path[PATH_MAX];
    int descriptor = open(staged_path(sink, output->is.staged, path), O_RDWR | O_CLOEXEC);
    weir_status status = WEIR_OK;
    if (descriptor < 0 ? errno == ENOENT : mark_of(descriptor, output->is.size) != output->is.mark)
        status = weir_fail(sink->host,
                           "%s, which held an unfinished run's output, is missing or has changed; "
                           "run with --fresh to start over",
                           path);
    else if (descriptor < 0 || ftruncate(descriptor, output->is.size) != 0)
        status = fail_to(sink->host, "write", path);
    close_descriptor(&descriptor);
    return status;
}

/* Removes the staged files with numbers above `kept`. */
static weir_status sweep(const struct sink *sink, int64_t kept) {
    char path[PATH_MAX];
    DIR *folder = opendir(path_folder(path, sink->staging));
    if (!folder)
        return errno == ENOENT ? WEIR_OK : fail_to(sink->host, "list", path);
    weir_text start = weir_str(path_base(sink->staging));
    weir_status status = WEIR_OK;
    for (const struct dirent *entry; status == WEIR_OK && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, start.data, start.size) != 0)
            continue;
        int64_t number = strtoll(entry->d_name + start.size, NULL, 10);
        if (number > kept && unlink(staged_path(sink, number, path)) != 0)
            status = fail_to(sink->host, "remove", path);
    }
    closedir(folder);
    return status;
}

weir_status staging_restore(struct sink *sink) {
    for (size_t i = 0; i < sink->count; i++)
        if (sink->outputs[i]->is.staged && cut_back(sink, sink->outputs[i]) != WEIR_OK)
            return WEIR_FATAL;
    return sweep(sink, sink->is.holds && !sink->is.finished ? sink->is.last_staged : LOCK);
}

void staging_close(struct sink *sink) {
    char path[PATH_MAX];
    for (int64_t number = 1; !sink->checkpointed && number <= sink->is.last_staged; number++)
        unlink(staged_path(sink, number, path));
    if (sink->lock >= 0)
        unlink(staged_path(sink, LOCK, path));
    close_descriptor(&sink->lock);
}

/* Finds the file for a row and writes to it. Only one file is open at a time, so rows for many
 * files wait in memory until there are enough to be worth opening each. */
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <unistd.h>

#include "../reader.h"
#include "../saved.h"
#include "sink.h"

enum {
    MOST_WAITING = 4 << 20,
    LONG_RUN = 16 << 10,      /* of rows for one file, which need not wait for more */
    MOST_DEFERRED_SYNCS = 16, /* in a checkpoint, as each takes a descriptor */
    /* A partition that has not rolled for this long is forgotten, and next begins a new file. */
    LONGEST_MEMORY = 7 * 24 * 3600 * 1000,
};

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct output *)left)->name, ((const struct output *)right)->name);
}

struct output *output_add(struct sink *sink, const char *name, struct output_numbers numbers) {
    weir_host *host = sink->host;
    struct output *output = weir_allocate(host, sizeof *output);
    *output = (struct output){string_keep(host, name), numbers};
    sink->outputs =
        array_grow(host, sink->outputs, sink->count, &sink->capacity, sizeof(struct output *));
    sink->outputs[sink->count++] = output;
    if (!numbers.closed && !tsearch(output, &sink->by_name, compare_names))
        fail_to(host, "keep track of", name);
    return output;
}

char *output_path(const struct sink *sink, const char *name, int64_t serial, char path[PATH_MAX]) {
    const char *root = sink->template.root;
    size_t size = strlen(name), extension = sink->template.extension_size;
    int stem = (int)(size > extension ? size - extension : size);
    if (!serial)
        return path_print(path, "%s%s", root, name);
    return path_print(path, "%s%.*s-%06" PRId64 "%s", root, stem, name, serial, name + stem);
}

static bool is_due_to_roll(const struct sink *sink, const struct output *output, size_t size,
                           int64_t now) {
    return (sink->roll_size && output->is.bytes + (int64_t)size > sink->roll_size) ||
           (sink->roll_time && now - output->is.began >= sink->roll_time);
}

/* A sink that appends leaves the numbered files of earlier runs alone. */
static int64_t next_serial(const struct sink *sink, const char *name, int64_t serial) {
    char path[PATH_MAX];
    if (!sink_rolls(sink))
        return 0;
    do
        serial++;
    while (!sink->is.replaces && access(output_path(sink, name, serial, path), F_OK) == 0);
    return serial;
}

struct output *output_for(struct sink *sink, const char *name, size_t size, int64_t now) {
    struct output key = {(char *)name}, **node = tfind(&key, &sink->by_name, compare_names);
    struct output *output = node ? *node : NULL;
    if (output && is_due_to_roll(sink, output, size, now)) {
        tdelete(output, &sink->by_name, compare_names);
        output->is.closed = true;
    }
    if (!output || output->is.closed) {
        int64_t serial = next_serial(sink, name, output ? output->is.serial : 0);
        output = output_add(sink, name, (struct output_numbers){.serial = serial, .began = now});
        if (sink->is.holds)
            output->is.header_sum = checksum(weir_format_header(sink->host));
    }
    output->is.bytes += (int64_t)size;
    return output;
}

static weir_status open_in_place(struct sink *sink, struct output *output, const char *path) {
    sink->descriptor = open_for_writing(sink->host, path, O_APPEND);
    if (sink->descriptor < 0)
        return WEIR_FATAL;
    if (output->unsynced)
        return WEIR_OK;
    int64_t size = lseek(sink->descriptor, 0, SEEK_END);
    output->new_name = size == 0;
    return append_lead(sink, sink->descriptor, path, size);
}

static char *path_written(const struct sink *sink, const struct output *output,
                          char path[PATH_MAX]) {
    return sink->stages ? staged_path(sink, output->is.staged, path)
                        : output_path(sink, output->name, output->is.serial, path);
}

weir_status output_open(struct sink *sink, struct output *output, char path[PATH_MAX]) {
    path_written(sink, output, path);
    if (sink->latest == output)
        return WEIR_OK;
    close_descriptor(&sink->descriptor);
    sink->latest = NULL;
    weir_status status = WEIR_OK;
    if (!sink->stages)
        status = open_in_place(sink, output, path);
    else if (!output->is.staged)
        status = staged_begin(sink, output, path);
    else if ((sink->descriptor = open(path, O_RDWR | O_APPEND | O_CLOEXEC)) < 0)
        status = fail_to(sink->host, "write", path);
    if (status == WEIR_OK)
        sink->latest = output;
    output->unsynced = true;
    return status;
}

static weir_status write_now(struct sink *sink, struct output *output, weir_text rows) {
    weir_host *host = sink->host;
    if (sink->stream && !sink->stages)
        return append_to_stream(sink, rows);
    char path[PATH_MAX];
    if (output_open(sink, output, path) != WEIR_OK ||
        packer_pack(&sink->packer, host, &rows) != WEIR_OK ||
        write_all(host, sink->descriptor, path, rows) != WEIR_OK)
        return WEIR_FATAL;
    if (sink->stages) {
        start_write_back(sink->descriptor, output->is.size, output->is.size + (int64_t)rows.size);
        output->is.size += (int64_t)rows.size;
    }
    return WEIR_OK;
}

weir_status output_write(struct sink *sink, struct output *output, weir_text rows) {
    weir_buffer *waiting = &output->waiting;
    bool worth_a_write = !template_varies(&sink->template) || rows.size >= LONG_RUN;
    if (worth_a_write && !waiting->size && sink->packer.packing == UNPACKED)
        return write_now(sink, output, rows);
    if (waiting->capacity - waiting->size < rows.size) {
        size_t capacity = waiting->capacity + waiting->capacity / 2 + rows.size;
        waiting->data = weir_resize(sink->host, waiting->data, waiting->capacity, capacity);
        waiting->capacity = capacity;
    }
    memcpy(waiting->data + waiting->size, rows.data, rows.size);
    waiting->size += rows.size;
    sink->waiting += rows.size;
    return sink->waiting < MOST_WAITING ? WEIR_OK : outputs_flush(sink);
}

weir_status outputs_flush(struct sink *sink) {
    for (size_t i = 0; sink->waiting && i < sink->count; i++) {
        weir_buffer *waiting = &sink->outputs[i]->waiting;
        if (!waiting->size)
            continue;
        if (write_now(sink, sink->outputs[i], (weir_text){waiting->data, waiting->size}) != WEIR_OK)
            return WEIR_FATAL;
        sink->waiting -= waiting->size;
        weir_free(sink->host, waiting->data, waiting->capacity);
        *waiting = (weir_buffer){0};
    }
    return WEIR_OK;
}

static weir_status sync_by_checkpoint(struct sink *sink, int descriptor, const char *path) {
    return sink->deferred_syncs++ < MOST_DEFERRED_SYNCS ? weir_sync(sink->host, descriptor, path)
                                                        : sync_file(sink->host, descriptor, path);
}

/* `folder` is the last one that was synced, which need not be again. */
static weir_status sync_name(struct sink *sink, const char *path, char folder[PATH_MAX]) {
    char own[PATH_MAX];
    if (strcmp(path_folder(own, path), folder) == 0)
        return WEIR_OK;
    int descriptor = open(path_folder(folder, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    weir_status status = descriptor < 0 ? fail_to(sink->host, "sync", folder)
                                        : sync_by_checkpoint(sink, descriptor, folder);
    close_descriptor(&descriptor);
    return status;
}

weir_status outputs_sync(struct sink *sink) {
    char path[PATH_MAX], folder[PATH_MAX] = "";
    sink->deferred_syncs = 0;
    for (size_t i = 0; i < sink->count; i++) {
        struct output *output = sink->outputs[i];
        if (!output->unsynced)
            continue;
        if (output_open(sink, output, path) != WEIR_OK ||
            sync_by_checkpoint(sink, sink->descriptor, path) != WEIR_OK ||
            (output->new_name && sync_name(sink, path, folder) != WEIR_OK))
            return WEIR_FATAL;
        output->is.mark = mark_of(sink->descriptor, output->is.size);
        output->unsynced = output->new_name = false;
    }
    close_descriptor(&sink->descriptor);
    sink->latest = NULL;
    return WEIR_OK;
}

void outputs_prune(struct sink *sink, int64_t now) {
    size_t kept = 0;
    for (size_t i = 0; i < sink->count; i++) {
        struct output *output = sink->outputs[i];
        bool stale = template_varies(&sink->template) &&
                     now - output->is.began > LONGEST_MEMORY + sink->roll_time;
        if (sink_rolls(sink) && !output->is.closed && !stale) {
            output->is.staged = output->is.size = 0;
            sink->outputs[kept++] = output;
            continue;
        }
        if (!output->is.closed)
            tdelete(output, &sink->by_name, compare_names);
        string_free(sink->host, output->name);
        weir_free(sink->host, output, sizeof *output);
    }
    sink->count = kept;
}

void outputs_close(struct sink *sink) {
    close_descriptor(&sink->descriptor);
    for (size_t i = 0; i < sink->count; i++)
        if (!sink->outputs[i]->is.closed)
            tdelete(sink->outputs[i], &sink->by_name, compare_names);
}

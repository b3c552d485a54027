/* Adds rows to a stream, or to a file that may exist and is never truncated. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "../reader.h"
#include "sink.h"

enum {
    BLOCK = 64 << 10,
    LONGEST_HEADER = 1 << 20,
};

/* Reads the text that a file begins with, or as much as can be read, and returns its size. */
static size_t read_start(const struct sink *sink, int descriptor, char *out, size_t capacity,
                         bool *plain) {
    struct reader reader;
    reader_open(&reader, sink->host, NULL, (struct position){0});
    size_t done = 0, size;
    while (capacity - done > BLOCK &&
           reader_read(&reader, descriptor, out + done, BLOCK, &size) == READ_SOME)
        done += size;
    *plain = reader.at.plain;
    reader_close(&reader);
    return done;
}

static weir_status adopt(struct sink *sink, int descriptor, const char *path) {
    weir_host *host = sink->host;
    char *start = weir_resize(host, NULL, 0, LONGEST_HEADER);
    bool plain;
    size_t size = read_start(sink, descriptor, start, LONGEST_HEADER, &plain);
    weir_status status = WEIR_OK;
    if (size && plain != (sink->packer.packing == UNPACKED))
        status =
            weir_fail(host, "cannot add to %s, which is encoded or compressed differently", path);
    else if (size)
        status = weir_format_adopt(host, (weir_text){start, size});
    weir_free(host, start, LONGEST_HEADER);
    if (size && status == WEIR_OK)
        sink->adopted_sum = checksum(weir_format_header(host));
    return status;
}

weir_status append_open(struct sink *sink) {
    weir_host *host = sink->host;
    char path[PATH_MAX];
    output_path(sink, sink->template.rest, 0, path);
    sink->adopted_sum = -1;
    if (sink->stream) {
        sink->stream_descriptor = strcmp(path, "-") == 0
                                      ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
        return sink->stream_descriptor < 0 ? fail_to(host, "write", path) : WEIR_OK;
    }
    if (template_varies(&sink->template) || sink_rolls(sink))
        return make_folders_for(host, path_print(path, "%s.", sink->template.root));
    int descriptor = open_for_writing(host, path, 0);
    weir_status status = descriptor < 0 ? WEIR_FATAL : adopt(sink, descriptor, path);
    close_descriptor(&descriptor);
    return status;
}

static weir_status check_header(const struct sink *sink, int descriptor, const char *path,
                                weir_text header) {
    if (!header.size || sink->adopted_sum == checksum(header))
        return WEIR_OK;
    size_t capacity = header.size + BLOCK;
    char *start = weir_resize(sink->host, NULL, 0, capacity);
    bool plain, same = read_start(sink, descriptor, start, capacity, &plain) >= header.size &&
                       memcmp(start, header.data, header.size) == 0;
    weir_free(sink->host, start, capacity);
    if (same)
        return WEIR_OK;
    return weir_fail(sink->host, "cannot add to %s, whose header is not %.*s; move the file away",
                     path, (int)header.size - 1, header.data);
}

/* The header of an empty file, or the line end that an old one lacks. Valid until more is packed.
 */
static weir_status lead_of(struct sink *sink, int descriptor, int64_t size, weir_text *lead) {
    if (size == 0) {
        *lead = weir_format_header(sink->host);
        return packer_pack(&sink->packer, sink->host, lead);
    }
    char last = '\n';
    if (sink->packer.packing == UNPACKED && pread(descriptor, &last, 1, size - 1) < 0)
        last = '\n';
    *lead = weir_str(last == '\n' ? "" : "\n");
    return WEIR_OK;
}

weir_status append_lead(struct sink *sink, int descriptor, const char *path, int64_t size) {
    weir_text lead;
    if ((size && check_header(sink, descriptor, path, weir_format_header(sink->host)) != WEIR_OK) ||
        lead_of(sink, descriptor, size, &lead) != WEIR_OK)
        return WEIR_FATAL;
    return write_all(sink->host, descriptor, path, lead);
}

static const char *stream_label(const struct sink *sink) {
    return strcmp(sink->path, "-") == 0 ? "standard output" : sink->path;
}

weir_status append_to_stream(struct sink *sink, weir_text rows) {
    const char *label = stream_label(sink);
    if (!sink->stream_begun && append_lead(sink, sink->stream_descriptor, label, 0) != WEIR_OK)
        return WEIR_FATAL;
    sink->stream_begun = true;
    if (rows.size && packer_pack(&sink->packer, sink->host, &rows) != WEIR_OK)
        return WEIR_FATAL;
    return write_all(sink->host, sink->stream_descriptor, label, rows);
}

/* A staged file on its way into another. */
struct transfer {
    int from, to;
    char from_path[PATH_MAX], to_path[PATH_MAX];
    int64_t size;
};

static weir_status copy_rows(weir_host *host, const struct transfer *transfer) {
    char block[BLOCK];
    for (int64_t done = 0; done < transfer->size;) {
        ssize_t size = pread(transfer->from, block, sizeof block, done);
        if (size < 0)
            return fail_to(host, "read", transfer->from_path);
        if (size == 0)
            return weir_fail(host, "%s is cut short", transfer->from_path);
        if (write_all(host, transfer->to, transfer->to_path, (weir_text){block, (size_t)size}) !=
            WEIR_OK)
            return WEIR_FATAL;
        done += size;
    }
    return WEIR_OK;
}

/* Whether the file has nothing at `offset` but these bytes, or the holes of a power cut. */
static bool agrees(int descriptor, int64_t offset, weir_text bytes) {
    char block[4096];
    for (size_t done = 0; done < bytes.size; done += sizeof block) {
        size_t wanted = bytes.size - done < sizeof block ? bytes.size - done : sizeof block;
        ssize_t size = pread(descriptor, block, wanted, offset + (int64_t)done);
        for (ssize_t i = 0; i < size; i++)
            if (block[i] && block[i] != bytes.data[done + (size_t)i])
                return false;
    }
    return true;
}

/* Whether all that follows `start` may have come from an earlier try at this transfer. */
static bool was_begun_at(struct sink *sink, const struct transfer *transfer, int64_t start) {
    weir_text lead;
    if (lead_of(sink, transfer->to, start, &lead) != WEIR_OK || !agrees(transfer->to, start, lead))
        return false;
    char block[BLOCK];
    ssize_t size;
    for (int64_t done = 0; (size = pread(transfer->from, block, sizeof block, done)) > 0;
         done += size)
        if (!agrees(transfer->to, start + (int64_t)lead.size + done,
                    (weir_text){block, (size_t)size}))
            return false;
    return true;
}

/* What an earlier try wrote is written again, since after a failed fsync it may be only in memory.
 * That try began at `base`, or at 0 if the file had been moved away. */
static weir_status add_to_file(struct sink *sink, const struct transfer *transfer, int64_t base) {
    weir_host *host = sink->host;
    int64_t start = lseek(transfer->to, 0, SEEK_END);
    if (sink->recovering && start >= base && was_begun_at(sink, transfer, base))
        start = base;
    else if (sink->recovering && was_begun_at(sink, transfer, 0))
        start = 0;
    if (lseek(transfer->to, start, SEEK_SET) < 0)
        return fail_to(host, "write", transfer->to_path);
    if (append_lead(sink, transfer->to, transfer->to_path, start) != WEIR_OK ||
        copy_rows(host, transfer) != WEIR_OK ||
        sync_file(host, transfer->to, transfer->to_path) != WEIR_OK)
        return WEIR_FATAL;
    return start ? WEIR_OK : sync_folder_of(host, transfer->to_path);
}

static weir_status deliver(struct sink *sink, struct transfer *transfer, int64_t base) {
    if (sink->stream) {
        transfer->to = sink->stream_descriptor;
        path_print(transfer->to_path, "%s", stream_label(sink));
        return append_to_stream(sink, weir_str("")) == WEIR_OK ? copy_rows(sink->host, transfer)
                                                               : WEIR_FATAL;
    }
    transfer->to = open_for_writing(sink->host, transfer->to_path, sink->recovering ? 0 : O_APPEND);
    weir_status status = transfer->to < 0 ? WEIR_FATAL : add_to_file(sink, transfer, base);
    close_descriptor(&transfer->to);
    return status;
}

weir_status append_staged(struct sink *sink, const char *name, struct output_numbers numbers) {
    weir_host *host = sink->host;
    struct transfer transfer = {.size = numbers.size};
    output_path(sink, name, numbers.serial, transfer.to_path);
    const char *staged = staged_path(sink, numbers.staged, transfer.from_path);
    transfer.from = open(staged, O_RDONLY | O_CLOEXEC);
    if (transfer.from < 0)
        return errno == ENOENT && sink->recovering ? WEIR_OK : fail_to(host, "read", staged);
    weir_status status = mark_of(transfer.from, numbers.size) == numbers.mark
                             ? deliver(sink, &transfer, numbers.base)
                             : weir_fail(host, "%s, which holds output, is damaged", staged);
    close_descriptor(&transfer.from);
    if (status == WEIR_OK && unlink(staged) != 0)
        return fail_to(host, "remove", staged);
    return status;
}

/* For sources, sinks and formats: bytes on their way in and out.
 *
 * api.h has the rules on threads, ownership and errors that hold where nothing else is said.
 *
 * The functions for partitions, messages and wake-ups fail the run if the stage is not of the kind
 * that they are for, if a partition is not open, or if read() does more than they allow. A
 * partition's number or capacity is then 0. The functions that use a stage's format fail the run if
 * it has none or if the format fails. Those that write output are only for a format's encode(),
 * begin() and revise(), and do not check that.
 */
#ifndef WEIR_STREAM_H
#define WEIR_STREAM_H

#include "api.h"

/* A partition is one stream of a formatted source, such as a file, with its own header, line count
 * and watermark. From its opening to its closing it holds the source's watermark back. Its number
 * is never 0, and stays valid across a restart: keep it in the source's state. `label` is copied,
 * and names it in messages. For open() and read(). */
static inline uint32_t weir_partition_open(weir_host *host, const char *label) {
    return host->api->partition_open(host, label);
}

/* A partition that holds no watermark back, since it is one of many that come and go. */
static inline uint32_t weir_connection_open(weir_host *host, const char *label) {
    return host->api->connection_open(host, label);
}

/* In read(): copies a message, which the format reads as a whole input of its own. The fields of
 * `extra`, which is NULL or in scratch memory, are set on each of its records. `partition` may be 0
 * for none; otherwise `number`, such as an offset, follows its label in messages. One read() may
 * give many messages of one partition, and then no other bytes. */
static inline void weir_message(weir_host *host, uint32_t partition, uint64_t number,
                                weir_text body, const weir_record *extra) {
    host->api->message(host, partition, number, body, extra);
}

/* Where to put a partition's next bytes. One read() may fill one partition, once. The room is the
 * host's, and is valid until weir_partition_filled() or the end of read(). */
static inline char *weir_partition_buffer(weir_host *host, uint32_t partition, size_t *capacity) {
    return host->api->partition_buffer(host, partition, capacity);
}

/* Hands over what was put there. It may end inside a record: the host keeps the rest, in
 * checkpoints too, so the source's position is simply the bytes that it has handed over. */
static inline void weir_partition_filled(weir_host *host, uint32_t partition, size_t size) {
    host->api->partition_filled(host, partition, size);
}

/* Ends a partition, whose last bytes are then a record. It must be the only one that this read()
 * fills or closes. */
static inline void weir_partition_close(weir_host *host, uint32_t partition) {
    host->api->partition_close(host, partition);
}

/* The same for one that was cut off, whose last bytes are an error unless they end a record. */
static inline void weir_partition_break(weir_host *host, uint32_t partition) {
    host->api->partition_break(host, partition);
}

/* Before a source returns WEIR_WAIT: read() runs again when the descriptor is readable. The
 * descriptor is borrowed until then, or until close(). */
static inline void weir_wake_when_readable(weir_host *host, int descriptor) {
    host->api->wake_when_readable(host, descriptor);
}

/* The same, after so many milliseconds. With both, the earlier counts. */
static inline void weir_wake_after(weir_host *host, int64_t delay) {
    host->api->wake_after(host, delay);
}

/* Has a source's read() run again, or asks for a checkpoint and so for a sink's prepare(). Any
 * thread may call it, from open() to close(). */
static inline void weir_wake(weir_host *host) {
    host->api->wake(host);
}

/* In read(): the source's position has changed with no record to show for it, so a checkpoint is
 * due all the same. */
static inline void weir_moved(weir_host *host) {
    host->api->moved(host);
}

/* In read(): all the input is other shards', so this one holds no watermark back until it opens a
 * partition or gives a record. Say so anew in each run. It does nothing while a partition is open.
 */
static inline void weir_stand_aside(weir_host *host) {
    host->api->stand_aside(host);
}

/* In load(): the state is one machine's, and this partition of it is another shard's. The host
 * forgets it, with the bytes and records that it has kept of it. */
static inline void weir_partition_cede(weir_host *host, uint32_t partition) {
    host->api->partition_cede(host, partition);
}

/* How far a source that ends has come, in any unit. */
static inline void weir_progress(weir_host *host, uint64_t done, uint64_t total) {
    host->api->progress(host, done, total);
}

/* In a format's encode(), begin() and revise(): room for `size` more bytes of output. Follow it
 * with weir_wrote(). The room is the host's, and may move when more is asked for. */
static inline char *weir_room(weir_host *host, size_t size) {
    if (host->output->capacity - host->output->size < size || !host->output->data)
        host->api->grow(host, size);
    return host->output->data + host->output->size;
}

/* The output now ends at `end`. */
static inline void weir_wrote(weir_host *host, const char *end) {
    host->output->size = (size_t)(end - host->output->data);
}

/* Adds a copy of the bytes to the output. */
static inline void weir_write(weir_host *host, weir_text bytes) {
    char *room = weir_room(host, bytes.size);
    if (bytes.size)
        memcpy(room, bytes.data, bytes.size);
    weir_wrote(host, room + bytes.size);
}

/* Writes a value as compact JSON. */
static inline void weir_json_write(weir_host *host, weir_value value) {
    host->api->json_write(host, value);
}

/* In encode(): what was written since the last row is this row's. */
static inline void weir_end_row(weir_host *host, const weir_row *row) {
    host->api->end_row(host, row);
}

/* Formatted sink: the bytes that begin a file, for the rows so far, in scratch memory. */
static inline weir_text weir_format_header(weir_host *host) {
    return host->api->format_header(host);
}

/* Formatted sink, in open(): rows are to follow a file that begins with these bytes, and must keep
 * to its header. A header restored from a checkpoint stays as it is. Gives WEIR_OK unless the run
 * has failed. */
static inline weir_status weir_format_adopt(weir_host *host, weir_text start) {
    return host->api->format_adopt(host, start);
}

/* Formatted sink whose format has WEIR_HEADER_GROWS: rows written earlier, as the present header
 * needs them. `taken` says how many of the bytes were used; offer the rest again with more. The
 * result is valid until the next call. */
static inline weir_text weir_format_revise(weir_host *host, weir_text rows, size_t *taken) {
    return host->api->format_revise(host, rows, taken);
}

/* Rows as a whole file of a format would hold them. */
struct weir_document {
    weir_text header, body;
    const char *const *refusals; /* for each row: NULL, or why the format has left it out */
};

/* Formatted transform: writes rows in its format, to scratch memory. */
static inline const weir_document *weir_encode(weir_host *host, const weir_row *rows,
                                               size_t count) {
    return host->api->encode(host, rows, count);
}

struct weir_decoded {
    const weir_record *record; /* NULL for bytes that could not be read */
    weir_text raw;             /* those */
    const char *error;         /* and why */
};

/* Formatted transform: takes the whole records out of `bytes`, and gives them in scratch memory. A
 * header stays, as does a record's start unless this is the `last` of them; add to that and call
 * again. The host may realloc() the buffer. It stays the caller's to free(). With a `count` of 0
 * the result may be NULL. */
static inline const weir_decoded *weir_decode(weir_host *host, weir_buffer *bytes, bool last,
                                              size_t *count) {
    return host->api->decode(host, bytes, last, count);
}

/* Sink, in prepare(): has the host fsync a file or folder before it publishes the checkpoint, while
 * records flow on. The descriptor is duplicated; `path` is copied, for messages. If it cannot be
 * synced, the run fails: at once, with WEIR_FATAL, or at the checkpoint. */
static inline weir_status weir_sync(weir_host *host, int descriptor, const char *path) {
    return host->api->sync(host, descriptor, path);
}

#endif

#include "reader.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    MARK_SPAN = 512
};

uint32_t checksum(weir_text bytes) {
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.data, bytes.size);
}

/* Covers the bytes just before `end`, in 31 bits. */
static int64_t half_mark(int descriptor, int64_t end) {
    char bytes[MARK_SPAN];
    int64_t size = end < MARK_SPAN ? end : MARK_SPAN;
    ssize_t got = pread(descriptor, bytes, (size_t)size, end - size);
    if (got != size)
        return got < 0 ? MARK_FAILED : MARK_BEYOND_END;
    return checksum((weir_text){bytes, (size_t)size}) >> 1;
}

static int64_t head_mark(int descriptor, int64_t size) {
    return half_mark(descriptor, size < MARK_SPAN ? size : MARK_SPAN);
}

int64_t mark_of(int descriptor, int64_t size) {
    int64_t head = head_mark(descriptor, size), tail = half_mark(descriptor, size);
    return head < 0 ? head : tail < 0 ? tail : head << 32 | tail;
}

bool mark_begins_alike(int descriptor, struct position at) {
    return at.offset && head_mark(descriptor, at.offset) == at.mark >> 32;
}

void reader_open(struct reader *reader, weir_host *host, const char *encoding, struct position at) {
    *reader = (struct reader){
        .at = at,
        .limit = NO_LIMIT,
        .decoder = {.host = host, .encoding = encoding},
    };
    if (at.plain) {
        decoder_assume_plain(&reader->decoder);
        reader->fed = reader->made = at.given;
    }
}

/* Standard input is shared with other processes, so it is polled and not made non-blocking. */
static ssize_t read_stream(int descriptor, char *out, size_t capacity) {
    int ready = poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0);
    if (ready == 0)
        errno = EAGAIN;
    return ready > 0 ? read(descriptor, out, capacity) : -1;
}

static enum reading fetch(struct reader *reader, int descriptor, char *out, size_t capacity,
                          size_t *size) {
    if (descriptor < 0 || reader->decoder.ended)
        return READ_END;
    int64_t allowed = reader->limit > reader->fed ? reader->limit - reader->fed : 0;
    if (allowed < (int64_t)capacity)
        capacity = (size_t)allowed;
    ssize_t got = reader->stream ? read_stream(descriptor, out, capacity)
                                 : pread(descriptor, out, capacity, reader->fed);
    if (got < 0)
        return reader->stream && (errno == EAGAIN || errno == EINTR) ? READ_LATER : READ_FAILED;

    struct position *at = &reader->at;
    int64_t end = reader->fed + got;
    if (reader->guarded) {
        /* The old mark is checked last, so it vouches for the new bytes and the new mark. */
        int64_t mark = end > at->offset ? mark_of(descriptor, end) : at->mark;
        int64_t old_mark = mark < 0 ? mark : mark_of(descriptor, at->offset);
        if (old_mark != at->mark)
            return old_mark == MARK_FAILED ? READ_FAILED : READ_CHANGED;
        at->mark = mark;
    }
    if (end > at->offset)
        at->offset = end;
    reader->fed = end;
    *size = (size_t)got;
    return got ? READ_SOME : READ_END;
}

static enum reading next_text(struct reader *reader, int descriptor, char *out, size_t capacity,
                              size_t *size) {
    struct decoder *decoder = &reader->decoder;
    ssize_t pulled = decoder_pull(decoder, out, capacity);
    if (!pulled && decoder_is_plain(decoder)) {
        decoder_rest(decoder);
        return fetch(reader, descriptor, out, capacity, size);
    }
    if (!pulled) {
        size_t room_size, fetched = 0;
        char *room = decoder_room(decoder, &room_size);
        enum reading result = fetch(reader, descriptor, room, room_size, &fetched);
        if (result == READ_END && reader->limit == NO_LIMIT && !decoder->ended)
            decoder->ended = true;
        else if (result != READ_SOME)
            return result;
        decoder_feed(decoder, fetched);
        pulled = decoder_pull(decoder, out, capacity);
    }
    if (pulled < 0)
        return READ_FAILED;
    *size = (size_t)pulled;
    return READ_SOME;
}

enum reading reader_read(struct reader *reader, int descriptor, char *out, size_t capacity,
                         size_t *size) {
    struct position *at = &reader->at;
    *size = 0;
    enum reading result = next_text(reader, descriptor, out, capacity, size);
    if (result == READ_END) {
        at->pending = false;
        decoder_rest(&reader->decoder);
    }
    if (result != READ_SOME)
        return result;

    reader->made += (int64_t)*size;
    size_t fresh = reader->made > at->given ? (size_t)(reader->made - at->given) : 0;
    if (fresh < *size)
        memmove(out, out + *size - fresh, fresh);
    *size = fresh;
    at->given += (int64_t)fresh;
    at->plain = decoder_is_plain(&reader->decoder);
    at->pending = !at->plain || at->given < at->offset;
    return READ_SOME;
}

enum reading reader_fill(struct reader *reader, int descriptor, uint32_t partition) {
    weir_host *host = reader->decoder.host;
    size_t capacity, size;
    char *buffer = weir_partition_buffer(host, partition, &capacity);
    enum reading result = reader_read(reader, descriptor, buffer, capacity, &size);
    if (size)
        weir_partition_filled(host, partition, size);
    if (result == READ_SOME)
        weir_state(host);
    return result;
}

const char *reader_error(const struct reader *reader) {
    return reader->decoder.error ? reader->decoder.error : strerror(errno);
}

void reader_close(struct reader *reader) {
    decoder_close(&reader->decoder);
}

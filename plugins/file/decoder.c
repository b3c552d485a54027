#include "decoder.h"

#include <errno.h>

enum {
    QUEUE_SIZE = 128 << 10,
    GZIP_WINDOW = 16 + MAX_WBITS,
    NOT_UTF8 = 0xFF,
};

static size_t queued(const struct queue *queue) {
    return queue->end - queue->start;
}

static char *queue_room(weir_host *host, struct queue *queue, size_t *size) {
    if (!queue->data)
        queue->data = weir_resize(host, NULL, 0, QUEUE_SIZE);
    memmove(queue->data, queue->data + queue->start, queued(queue));
    queue->end -= queue->start;
    queue->start = 0;
    *size = QUEUE_SIZE - queue->end;
    return queue->data + queue->end;
}

static size_t queue_take(struct queue *queue, char *out, size_t capacity) {
    size_t size = queued(queue) < capacity ? queued(queue) : capacity;
    if (size)
        memcpy(out, queue->data + queue->start, size);
    queue->start += size;
    return size;
}

static void queue_free(weir_host *host, struct queue *queue) {
    if (queue->data)
        weir_free(host, queue->data, QUEUE_SIZE);
    *queue = (struct queue){0};
}

/* Bytes that may begin a stream. A table ends with one of size 0, which every stream has. */
struct signature {
    const char *bytes;
    size_t size;
    enum packing packing;
    const char *encoding;
};

static const struct signature packings[] = {
    {"\x1F\x8B", 2, GZIP},
    {"\x28\xB5\x2F\xFD", 4, ZSTD},
    {"\x50\x2A\x4D\x18", 4, ZSTD}, /* pzstd begins with a frame to skip */
    {"", 0, UNPACKED},
};

static const struct signature byte_order_marks[] = {
    {"\xEF\xBB\xBF", 3},
    {"\xFF\xFE\0\0", 4, .encoding = "UTF-32LE"},
    {"\0\0\xFE\xFF", 4, .encoding = "UTF-32BE"},
    {"\xFF\xFE", 2, .encoding = "UTF-16LE"},
    {"\xFE\xFF", 2, .encoding = "UTF-16BE"},
    {"", 0},
};

/* NULL if it takes more bytes to tell. */
static const struct signature *recognize(const struct signature *table, const struct queue *queue,
                                         bool ended) {
    if (!queued(queue))
        return NULL;
    for (;; table++) {
        size_t size = queued(queue) < table->size ? queued(queue) : table->size;
        if (memcmp(queue->data + queue->start, table->bytes, size) != 0)
            continue;
        if (size == table->size)
            return table;
        if (!ended)
            return NULL;
    }
}

static void end_frame(struct decoder *decoder) {
    if (decoder->gzip) {
        inflateEnd(decoder->gzip);
        weir_free(decoder->host, decoder->gzip, sizeof *decoder->gzip);
    }
    ZSTD_freeDStream(decoder->zstd);
    decoder->gzip = NULL;
    decoder->zstd = NULL;
}

static size_t gunzip(struct decoder *decoder, char *out, size_t capacity) {
    struct queue *raw = &decoder->raw;
    int result = Z_OK;
    if (!decoder->gzip) {
        while (queued(raw) && !raw->data[raw->start]) /* padding, as tape tools add it */
            raw->start++;
        if (!queued(raw))
            return 0;
        decoder->gzip = weir_allocate(decoder->host, sizeof *decoder->gzip);
        result = inflateInit2(decoder->gzip, GZIP_WINDOW);
    }
    z_stream *stream = decoder->gzip;
    stream->next_in = (Bytef *)raw->data + raw->start;
    stream->avail_in = (uInt)queued(raw);
    stream->next_out = (Bytef *)out;
    stream->avail_out = (uInt)capacity;
    if (result == Z_OK)
        result = inflate(stream, Z_NO_FLUSH);
    raw->start = raw->end - stream->avail_in;
    size_t size = capacity - stream->avail_out;
    if (result == Z_STREAM_END)
        end_frame(decoder);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        decoder->error = stream->msg ? stream->msg : zError(result);
    return size;
}

static size_t unzstd(struct decoder *decoder, char *out, size_t capacity) {
    struct queue *raw = &decoder->raw;
    if (!decoder->zstd && !(decoder->zstd = ZSTD_createDStream())) {
        decoder->error = strerror(ENOMEM);
        return 0;
    }
    ZSTD_inBuffer input = {raw->data, raw->end, raw->start};
    ZSTD_outBuffer output = {out, capacity, 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &output, &input);
    raw->start = input.pos;
    if (result == 0)
        end_frame(decoder);
    else if (ZSTD_isError(result))
        decoder->error = ZSTD_getErrorName(result);
    return output.pos;
}

static size_t unpack(struct decoder *decoder, char *out, size_t capacity) {
    if (decoder->packing == UNPACKED)
        return queue_take(&decoder->raw, out, capacity);
    if (!queued(&decoder->raw) && !decoder->gzip && !decoder->zstd)
        return 0;
    size_t size = 0, room;
    decoder_room(decoder, &room); /* a decompressor may have more to give, and wants a buffer */
    do
        size += (decoder->packing == GZIP ? gunzip : unzstd)(decoder, out + size, capacity - size);
    while (size < capacity && queued(&decoder->raw) && !decoder->error);
    return size;
}

static bool opened(iconv_t converter) {
    return (intptr_t)converter != -1;
}

/* The size of a line end in the encoding, or 0 if there is no such encoding. The first that is
 * converted may come with a byte-order mark, so the second counts. */
static size_t unit_of(const char *encoding) {
    iconv_t converter = iconv_open(encoding, "UTF-8");
    if (!opened(converter))
        return 0;
    char text[] = "\n\n", bytes[32], *in = text;
    size_t room = 0;
    for (int i = 0; i < 2; i++) {
        char *out = bytes;
        size_t left = 1;
        room = sizeof bytes;
        iconv(converter, &in, &left, &out, &room);
    }
    iconv_close(converter);
    return sizeof bytes - room;
}

bool encoding_exists(const char *encoding) {
    /* iconv takes "" for the locale's, and suffixes such as //IGNORE that drop characters. */
    return *encoding && !strchr(encoding, '/') && unit_of(encoding);
}

static void choose_encoding(struct decoder *decoder) {
    const struct signature *mark = recognize(byte_order_marks, &decoder->unpacked, decoder->ended);
    if (!mark)
        return;
    const char *encoding = mark->size ? mark->encoding : decoder->encoding;
    decoder->encoding_known = true;
    if (!encoding)
        return;
    decoder->converter = iconv_open("UTF-8", encoding);
    if (opened(decoder->converter))
        decoder->unit = unit_of(encoding);
    if (!decoder->unit)
        decoder->error = "this system cannot convert its encoding";
}

static size_t convert(struct decoder *decoder, char *out, size_t capacity) {
    struct queue *text = &decoder->unpacked;
    size_t room = capacity;
    while (queued(text) && room) {
        char *in = text->data + text->start;
        size_t left = queued(text);
        bool stopped = iconv(decoder->converter, &in, &left, &out, &room) == (size_t)-1;
        text->start = text->end - left;
        if (!stopped || errno == E2BIG || (errno == EINVAL && !decoder->ended) || !room)
            break;
        *out++ = (char)NOT_UTF8;
        room--;
        text->start += left < decoder->unit ? left : decoder->unit;
    }
    if (decoder->ended && !queued(text)) /* a letter may be waiting for an accent */
        iconv(decoder->converter, NULL, NULL, &out, &room);
    return capacity - room;
}

static size_t decode(struct decoder *decoder, char *out, size_t capacity) {
    struct queue *text = &decoder->unpacked;
    if (decoder->encoding_known && !decoder->unit && !queued(text))
        return unpack(decoder, out, capacity);
    size_t size;
    char *room = queue_room(decoder->host, text, &size);
    if (size)
        text->end += unpack(decoder, room, size);
    if (!decoder->encoding_known)
        choose_encoding(decoder);
    if (!decoder->encoding_known)
        return 0;
    return decoder->unit ? convert(decoder, out, capacity) : queue_take(text, out, capacity);
}

ssize_t decoder_pull(struct decoder *decoder, char *out, size_t capacity) {
    if (!decoder->packing_known) {
        const struct signature *signature = recognize(packings, &decoder->raw, decoder->ended);
        if (!signature)
            return 0;
        decoder->packing = signature->packing;
        decoder->packing_known = true;
    }
    size_t size;
    do
        size = decode(decoder, out, capacity);
    while (!size && queued(&decoder->raw) && !decoder->error);
    if (!size && !decoder->error && decoder->ended && (decoder->gzip || decoder->zstd))
        decoder->error = "the compressed data is cut off";
    return decoder->error ? -1 : (ssize_t)size;
}

char *decoder_room(struct decoder *decoder, size_t *size) {
    return queue_room(decoder->host, &decoder->raw, size);
}

void decoder_feed(struct decoder *decoder, size_t size) {
    decoder->raw.end += size;
}

bool decoder_is_plain(const struct decoder *decoder) {
    return decoder->encoding_known && !decoder->unit && decoder->packing == UNPACKED;
}

void decoder_assume_plain(struct decoder *decoder) {
    decoder->packing_known = decoder->encoding_known = true;
}

void decoder_rest(struct decoder *decoder) {
    if (!queued(&decoder->raw))
        queue_free(decoder->host, &decoder->raw);
    if (!queued(&decoder->unpacked))
        queue_free(decoder->host, &decoder->unpacked);
}

void decoder_close(struct decoder *decoder) {
    end_frame(decoder);
    if (decoder->unit)
        iconv_close(decoder->converter);
    queue_free(decoder->host, &decoder->raw);
    queue_free(decoder->host, &decoder->unpacked);
    *decoder = (struct decoder){0};
}

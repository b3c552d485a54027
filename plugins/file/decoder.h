/* Turns a file's bytes into UTF-8: undoes gzip or zstd, then the encoding. The first bytes tell
 * the compression, and a byte-order mark overrules the encoding. */
#ifndef FILE_DECODER_H
#define FILE_DECODER_H

#include <iconv.h>
#include <sys/types.h>
#include <zlib.h>
#include <zstd.h>

#include "path.h"

struct queue {
    char *data;
    size_t start, end;
};

/* Zero it and set `host` and `encoding`; it must then stay at its address. */
struct decoder {
    weir_host *host;
    const char *encoding; /* NULL for UTF-8 */
    const char *error;    /* why decoder_pull() failed */
    bool ended;           /* set by the caller: no more bytes will be fed */

    struct queue raw, unpacked;
    bool packing_known, encoding_known;
    enum packing packing;
    z_stream *gzip;     /* only within a member */
    ZSTD_DStream *zstd; /* only within a frame */
    iconv_t converter;
    size_t unit; /* bytes in the encoding's shortest character; 0 with no converter */
};

/* Whether iconv knows the encoding. */
bool encoding_exists(const char *encoding);

/* Where to put more bytes, once decoder_pull() has given 0. Follow it with decoder_feed(). */
char *decoder_room(struct decoder *decoder, size_t *size);
void decoder_feed(struct decoder *decoder, size_t size);

/* Writes text and returns its size: 0 if more bytes are needed, -1 if they are damaged. A
 * character that the encoding lacks comes out as invalid UTF-8, which costs only its record. */
ssize_t decoder_pull(struct decoder *decoder, char *out, size_t capacity);

/* Whether the stream has turned out to need no decoding. */
bool decoder_is_plain(const struct decoder *decoder);

/* For a stream that an earlier run found to be plain. */
void decoder_assume_plain(struct decoder *decoder);

/* Frees the buffers that are empty, as thousands of streams may lie idle. */
void decoder_rest(struct decoder *decoder);

void decoder_close(struct decoder *decoder);

#endif

/* Reads one file or pipe as UTF-8, from a position that outlasts the process. */
#ifndef FILE_READER_H
#define FILE_READER_H

#include "decoder.h"

/* Zero at the start. A file that is not plain is resumed by decoding it again up to `given`. */
struct position {
    int64_t given;   /* bytes of text handed out */
    int64_t offset;  /* bytes of the file read */
    int64_t mark;    /* of those, if the reader is guarded */
    int64_t plain;   /* the text is the file's bytes */
    int64_t pending; /* the bytes read may hold more text */
};

struct reader {
    struct position at;
    bool guarded;  /* notice if what was read is no longer in the file */
    bool stream;   /* it has no positions, and may have to be waited for */
    int64_t limit; /* the offset to stop at; NO_LIMIT reads to the end, which ends the text */

    int64_t fed, made; /* bytes into and out of the decoder */
    struct decoder decoder;
};

#define NO_LIMIT INT64_MAX

enum reading {
    READ_SOME,    /* perhaps no text yet, but there is more to do */
    READ_END,     /* of the file, or at the limit */
    READ_LATER,   /* the stream is empty for now */
    READ_CHANGED, /* the guard has noticed */
    READ_FAILED,  /* see reader_error() */
};

void reader_open(struct reader *reader, weir_host *host, const char *encoding, struct position at);

/* Never blocks. `size` is 0 unless the result is READ_SOME. A descriptor of -1 reads as a file
 * with nothing more in it. */
enum reading reader_read(struct reader *reader, int descriptor, char *out, size_t capacity,
                         size_t *size);

/* Reads into a partition; once for each read() of the source. */
enum reading reader_fill(struct reader *reader, int descriptor, uint32_t partition);

/* The cause of the READ_FAILED just returned. */
const char *reader_error(const struct reader *reader);

void reader_close(struct reader *reader);

/* A mark tells whether a file still begins with the `size` bytes that it once did. It covers the
 * first and the last few hundred of them, and is negative if there is none. */
int64_t mark_of(int descriptor, int64_t size);

enum {
    MARK_BEYOND_END = -1,
    MARK_FAILED = -2, /* with errno */
};

/* Whether a file begins as the one did that had been read to `at`, though it may be shorter. */
bool mark_begins_alike(int descriptor, struct position at);

uint32_t checksum(weir_text bytes);

#endif

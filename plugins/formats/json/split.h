/* Splits JSON input into pieces: the objects, and whatever stands in the place of one.
 *
 * frame() and decode() split alike, and a piece never depends on bytes that a chunk might lack, so
 * it does not matter where the stream is cut.
 */
#ifndef JSON_SPLIT_H
#define JSON_SPLIT_H

#include "../bytes.h"

enum json_style {
    JSON_UNSEEN,    /* the stream has not begun */
    JSON_UNDECIDED, /* no whole object has come yet */
    JSON_LINES,     /* the first one was on one line */
    JSON_PRETTY,    /* the first one was on several */
    JSON_ARRAY,     /* between the brackets of an array of objects */
};

/* How far into a piece the bytes ran out. */
struct json_place {
    uint32_t depth;
    bool in_string, escaped, multiline;
};

struct json_splitter {
    const char *begin, *at, *end;
    bool last; /* nothing follows `end` */
    enum json_style style;
    const char *horizon;     /* the pieces so far were told from the bytes up to here */
    struct json_place place; /* of the latest piece */
};

enum json_step {
    JSON_PIECE,
    JSON_BRACKET,   /* the array began or ended */
    JSON_EXHAUSTED, /* what is left, if anything, is not yet a whole piece */
};

/* Skips what may stand between pieces: white space, commas and byte-order marks. */
static inline const char *json_skip_gap(const char *at, const char *end) {
    for (;;) {
        while (at < end && (is_line_end(*at) || *at == ',' || is_blank(*at)))
            at++;
        if (at == end || *at == '{' || skip_bom(at, end) == at)
            return at;
        at += BOM_SIZE;
    }
}

enum json_step json_split(struct json_splitter *splitter, weir_text *piece);

/* Skips the rest of a piece, from `place` on. False if it runs beyond the bytes. */
bool json_skip_rest(struct json_splitter *splitter);

/* The start of the last line at which a piece begins whatever came before, or `begin`. Not for use
 * inside an array. */
const char *json_last_sure_start(const char *begin, const char *end);

#endif

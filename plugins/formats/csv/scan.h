/* The syntax of CSV: where cells and rows end.
 *
 * A quote opens a cell only at its start, so the one in `5" disk` is text. A row whose quote is not
 * closed properly ends with the line on which that quote stands.
 */
#ifndef CSV_SCAN_H
#define CSV_SCAN_H

#include "../bytes.h"

/* The separators that a header is searched for, the most telling first. */
#define CSV_USUAL_SEPARATORS "\t;,|"

/* Whether the byte can separate cells: it is in no number, word or quotation. */
static inline bool csv_may_separate(char byte) {
    return byte && !(byte & 0x80) && !is_digit(byte) && !is_letter(byte) &&
           !strchr("\"'+-.\r\n", byte);
}

struct csv_text {
    const char *end;
    bool last;      /* nothing follows `end` */
    bool padded;    /* blanks may come before an opening quote, as in a header */
    char separator; /* 0 for any of the usual ones */
    /* A quote counts as unclosed if it is still open `reach` bytes into its row and the lines up to
     * there look like rows of `columns` cells. With no columns, only the end of the input tells. */
    size_t columns, reach;
};

enum csv_ending {
    CSV_SEPARATOR,
    CSV_ROW_END,
    CSV_BAD_QUOTE, /* ends the row too */
    CSV_PARTIAL,   /* the bytes ran out */
};

struct csv_cell {
    weir_text text;   /* if quoted, what is between the quotes, with inner ones still doubled */
    const char *stop; /* the separator or line end after it */
    enum csv_ending ending;
    bool quoted;
};

/* The cell at `at`, in the row that starts at `row`. */
struct csv_cell csv_scan_cell(const struct csv_text *text, const char *row, const char *at);

/* A cell's text with its quotes undoubled, in scratch memory if need be. */
weir_text csv_unquote(weir_host *host, struct csv_cell cell);

/* The line end that ends the row at `row`, or NULL if the bytes run out first. */
const char *csv_row_end(const struct csv_text *text, const char *row);

/* The end of the last whole row, given that one starts at `begin`. Reads little but the tail. */
const char *csv_whole_rows_end(const struct csv_text *text, const char *begin);

/* The next CR or LF, or `end`. */
const char *csv_line_end(const char *at, const char *end);

/* How far into a row some bytes lead. */
enum csv_place {
    CSV_AT_CELL,
    CSV_IN_CELL,
    CSV_IN_QUOTES,
    CSV_AFTER_QUOTE,
};

/* Follows a row that is too long to hold, and returns its line end or the end of the text. */
const char *csv_pass_row(const struct csv_text *text, const char *at, enum csv_place *place);

static inline const char *csv_after_line_end(const char *at, const char *end) {
    if (end - at >= 2 && at[0] == '\r' && at[1] == '\n')
        return at + 2;
    return at + (at < end);
}

#endif

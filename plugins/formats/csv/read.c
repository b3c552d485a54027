/* Frames the rows below the header, and decodes them. */
#include "csv.h"

/* How long an endless run waits for a closing quote while rows seem to go by. */
enum {
    LIVE_REACH = 16 << 10
};

struct reader {
    struct csv *csv;
    weir_host *host;
    const weir_chunk *chunk;
    struct csv_text text;
    /* A line end follows every byte before this, so scanning from one needs no other bound. */
    const char *fenced_end;
    bool decimal_commas;
    const weir_shape *named_shape, *full_shape;
    weir_record *record; /* the one being filled */
    uint64_t origin;
};

/* What reading a row has shown. */
struct row {
    const char *stop;
    size_t cells, newlines;
    bool bad_quote, not_utf8;
};

static struct csv_text text_of(const struct csv *csv, const weir_layout *layout, weir_text bytes,
                               size_t max_record) {
    size_t columns = layout->header->shape->count;
    bool hurried = csv->endless && columns > 1 && max_record > LIVE_REACH;
    return (struct csv_text){
        .end = text_end(bytes),
        .separator = csv_mode_of(layout).separator,
        .columns = columns,
        .reach = hurried ? LIVE_REACH : max_record,
    };
}

weir_status csv_frame(void *self, weir_host *host, weir_cut *cut) {
    if (!cut->bytes.size)
        return WEIR_OK;
    if (!cut->layout.header) {
        weir_status status = csv_read_header(self, host, cut);
        if (status != WEIR_OK || !cut->layout.header)
            return status;
    }
    struct csv_text text = text_of(self, &cut->layout, cut->bytes, cut->max_record);
    struct csv_mode mode = csv_mode_of(&cut->layout);
    enum csv_place place = cut->lost ? mode.lost_place : CSV_AT_CELL;
    const char *start = cut->bytes.data + cut->skip;
    if (cut->lost) {
        start = csv_pass_row(&text, start, &place);
        cut->lost = start == text.end;
    }
    const char *end = cut->last ? text.end : csv_whole_rows_end(&text, start);
    if ((size_t)(text.end - end) > cut->max_record) {
        place = CSV_AT_CELL;
        csv_pass_row(&text, end, &place);
    }
    mode.lost_place = (uint8_t)place;
    csv_set_mode(&cut->layout, mode);
    cut->skip = (size_t)(start - cut->bytes.data);
    cut->length = (size_t)(end - start);
    return WEIR_OK;
}

static weir_value digits(weir_text text) {
    return (weir_value){.text = text.data, .size = (uint32_t)text.size, .type = WEIR_DIGITS};
}

/* A JSON number, but not a code such as 12E3. */
static bool is_number(weir_host *host, weir_text text) {
    if (weir_number_length(host, text) != text.size)
        return false;
    for (const char *at = text.data; at < text_end(text) && *at != '.'; at++)
        if (*at == 'e' || *at == 'E')
            return !is_digit(at[1]);
    return true;
}

/* Whether points split the whole part of a number into thousands, as in 1.234.567. */
static bool is_grouped(weir_text whole) {
    size_t sign = whole.size && whole.data[0] == '-', size = whole.size - sign;
    if (size < 5 || size % 4 == 0 || whole.data[sign] == '0')
        return false;
    for (size_t i = 1; i <= size; i++) {
        char byte = whole.data[whole.size - i];
        if (i % 4 == 0 ? byte != '.' : !is_digit(byte))
            return false;
    }
    return true;
}

/* 1.234,5 as 1234.5, or WEIR_ABSENT. With no comma, 1.234 is 1234 only if `decimal` says so. */
static weir_value comma_number(struct reader *reader, weir_text text) {
    struct csv *csv = reader->csv;
    weir_text whole = text_between(text.data, find_byte(text.data, text_end(text), ','));
    bool grouped = is_grouped(whole), has_comma = whole.size < text.size;
    if (!has_comma && grouped && csv->seen_decimal_comma && !csv->given_decimal &&
        !csv->warned_of_points) {
        csv->warned_of_points = true;
        weir_log(reader->host, WEIR_WARNING,
                 "%.*s stands among decimal commas; if its point marks thousands, set decimal = "
                 "\",\"",
                 (int)text.size, text.data);
    }
    if (!has_comma && !(grouped && csv->given_decimal))
        return weir_absent();

    char *number = weir_scratch(reader->host, text.size), *out = number;
    for (size_t i = 0; i < text.size; i++) {
        if (i == whole.size)
            *out++ = '.';
        else if (!grouped || i > whole.size || text.data[i] != '.')
            *out++ = text.data[i];
    }
    if (!is_number(reader->host, text_between(number, out)))
        return weir_absent();
    csv->seen_decimal_comma = true;
    return digits(text_between(number, out));
}

/* What a cell holds, by the full rules. */
static weir_value value_of(struct reader *reader, weir_text text) {
    if (!text.size)
        return weir_null();
    if (!is_digit(text.data[0]) && text.data[0] != '-')
        return weir_string(text);
    weir_value number = reader->decimal_commas ? comma_number(reader, text) : weir_absent();
    if (number.type != WEIR_ABSENT)
        return number;
    return is_number(reader->host, text) ? digits(text) : weir_string(text);
}

/* Reads any cell, and returns where it stops. */
__attribute__((noinline)) static const char *read_any_cell(struct reader *reader, const char *start,
                                                           const char *at, struct row *row,
                                                           weir_value *value) {
    struct csv_cell cell = csv_scan_cell(&reader->text, start, at);
    row->bad_quote |= cell.ending == CSV_BAD_QUOTE;
    row->not_utf8 |= !weir_is_utf8(reader->host, cell.text);
    if (cell.quoted)
        row->newlines += count_byte(cell.text.data, text_end(cell.text), '\n');
    *value = value_of(reader, csv_unquote(reader->host, cell));
    return cell.stop;
}

/* The tests below may flag wrong bytes, but only after the first right one. */

static inline uint64_t bytes_below(uint64_t word, char limit) {
    return (word - EVERY_BYTE(limit)) & ~word & TOP_BITS;
}

static inline const char *digits_end(const char *at) {
    for (;; at += 8) {
        uint64_t word = load_word(at) ^ EVERY_BYTE('0');
        uint64_t others = ((word + EVERY_BYTE(0x80 - 10)) | word) & TOP_BITS;
        if (others)
            return at + first_match(others);
    }
}

/* The end of the integer or decimal fraction at `at`; `at` if there is none. */
static inline const char *simple_number_end(const char *at, bool fractions) {
    const char *first = at + (*at == '-');
    if (!is_digit(*first))
        return at;
    const char *end = *first == '0' ? first + 1 : digits_end(first + 1);
    return *end == '.' && fractions && is_digit(end[1]) ? digits_end(end + 2) : end;
}

/* The first `closer`, quote, backslash or control character. */
static inline const char *plain_end(const char *at, char closer, bool *ascii) {
    for (uint64_t seen = 0;; at += 8) {
        uint64_t word = load_word(at);
        uint64_t stops = bytes_below(word ^ EVERY_BYTE('"' ^ ' '), ' ' + 1) |
                         bytes_below(word ^ EVERY_BYTE('\\'), 1) |
                         bytes_below(word ^ EVERY_BYTE(closer), 1);
        if (stops) {
            *ascii = !((seen | (word & (stops ^ (stops - 1)))) & TOP_BITS);
            return at + first_match(stops);
        }
        seen |= word;
    }
}

/* Reads a simple number or plain text up to `closer` or a line end, and returns where it stopped.
 * NULL if the cell needs the full rules. */
__attribute__((always_inline)) static inline const char *
read_common_cell(const struct reader *reader, const char *at, char closer, weir_value *value) {
    const char *end = simple_number_end(at, !reader->decimal_commas);
    if (*end == closer || is_line_end(*end)) {
        *value = end > at ? digits(text_between(at, end)) : weir_null();
        return end;
    }
    if (end > at && (*end == '.' || *end == ',' || (*end | 0x20) == 'e'))
        return NULL;
    bool ascii;
    end = plain_end(end, closer, &ascii);
    if ((*end != closer && !is_line_end(*end)) ||
        (!ascii && !weir_is_utf8(reader->host, text_between(at, end))))
        return NULL;
    *value = (weir_value){
        .text = at, .size = (uint32_t)(end - at), .type = WEIR_TEXT, .hints = WEIR_PLAIN};
    return end;
}

static inline const char *read_common_quoted_cell(const struct reader *reader, const char *at,
                                                  char separator, weir_value *value) {
    const char *close = read_common_cell(reader, at + 1, '"', value);
    if (!close || *close != '"' || (close[1] != separator && !is_line_end(close[1])))
        return NULL;
    return close + 1;
}

static inline void read_cells(struct reader *reader, const char *start, struct row *row) {
    const char *end = reader->text.end, *fenced_end = reader->fenced_end;
    char separator = reader->text.separator;
    size_t columns = reader->text.columns, cells = 0;
    weir_value *values = reader->record->values;
    for (const char *at = start;;) {
        weir_value *value = &values[cells < columns ? cells : columns - 1];
        const char *stop = NULL;
        if (at < fenced_end)
            stop = *at == '"' ? read_common_quoted_cell(reader, at, separator, value)
                              : read_common_cell(reader, at, separator, value);
        if (!stop)
            stop = read_any_cell(reader, start, at, row, value);
        cells++;
        if (stop == end || *stop != separator) {
            row->stop = stop;
            row->cells = cells;
            return;
        }
        at = stop + 1;
    }
}

/* In a file of one column, "" is the only way to write a null. */
static bool is_blank_row(const struct reader *reader, weir_text raw) {
    for (const char *at = raw.data;;) {
        struct csv_cell cell = csv_scan_cell(&reader->text, raw.data, at);
        if (trim_blanks(cell.text).size || (cell.quoted && reader->text.columns == 1))
            return false;
        if (cell.ending != CSV_SEPARATOR)
            return true;
        at = cell.stop + 1;
    }
}

static void reject_row(const struct reader *reader, weir_text raw, const struct row *row) {
    weir_host *host = reader->host;
    if (reject_unreadable(host, reader->chunk, reader->origin, raw))
        return;
    if (row->bad_quote)
        weir_reject_raw(host, reader->origin, raw,
                        "cell %zu opens a quote that does not close at the cell's end; write a "
                        "quote inside quotes as \"\"",
                        row->cells);
    else
        weir_reject_raw(host, reader->origin, raw, "the row has %zu cell%s but the header has %u%s",
                        row->cells, row->cells == 1 ? "" : "s", reader->named_shape->count,
                        row->cells > reader->text.columns
                            ? "; put a cell that holds the separator in quotes"
                            : "");
}

/* Unnamed columns at the end, as trailing separators make them, show only if they hold data. */
static void emit_row(struct reader *reader, size_t cells) {
    weir_record *record = reader->record;
    record->shape = reader->named_shape;
    for (size_t i = reader->named_shape->count; i < reader->text.columns; i++) {
        if (i >= cells)
            record->values[i] = weir_null();
        else if (record->values[i].type != WEIR_NULL)
            record->shape = reader->full_shape;
    }
    weir_emit(reader->host, &(weir_row){.origin = reader->origin}, record);
    reader->record = weir_record_new(reader->host, reader->full_shape);
}

static const char *read_row(struct reader *reader, const char *start) {
    struct row row = {0};
    read_cells(reader, start, &row);
    weir_text raw = text_between(start, row.stop);
    bool sound = !row.bad_quote && !row.not_utf8 && raw.size <= reader->chunk->max_record &&
                 row.cells >= reader->named_shape->count && row.cells <= reader->text.columns;
    weir_value first = reader->record->values[0];
    bool filled = sound && first.type != WEIR_NULL && !is_blank(first.text[0]);
    if (filled || !is_blank_row(reader, raw)) {
        if (sound)
            emit_row(reader, row.cells);
        else
            reject_row(reader, raw, &row);
    }
    reader->origin += row.newlines;
    return row.stop;
}

weir_status csv_decode(void *self, weir_host *host, const weir_chunk *chunk) {
    struct csv *csv = self;
    struct csv_mode mode = csv_mode_of(&chunk->layout);
    const weir_shape *header = chunk->layout.header->shape;
    struct reader reader = {
        .csv = csv,
        .host = host,
        .chunk = chunk,
        .text = text_of(csv, &chunk->layout, chunk->bytes, chunk->max_record),
        .fenced_end = csv_line_start(chunk->bytes.data, text_end(chunk->bytes)),
        .decimal_commas = csv->given_decimal ? csv->given_decimal == ',' : mode.separator == ';',
        .named_shape = weir_shape_of(host, header->names, mode.named),
        .full_shape = weir_shape_of(host, header->names, header->count),
        .record = weir_record_new(host, header),
        .origin = chunk->origin,
    };
    reader.text.last = true;
    for (const char *at = chunk->bytes.data; at < reader.text.end;) {
        if (is_line_end(*at))
            reader.origin += *at++ == '\n';
        else
            at = read_row(&reader, at);
    }
    return WEIR_OK;
}

/* Frames the rows below the header, and decodes them. */
#include "csv.h"
#include "view.h"

/* How long an endless run waits for a closing quote while rows seem to go by. */
enum {
    LIVE_REACH = 16 << 10
};

struct reader {
    struct csv *csv;
    weir_host *host;
    const weir_chunk *chunk;
    struct csv_text text;
    struct view view;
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
        .padded = csv_mode_of(layout).padded,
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

static inline bool may_be_number(weir_text text) {
    return text.size && (is_digit(text.data[0]) || text.data[0] == '-');
}

/* What a cell holds, by the full rules. */
static weir_value value_of(struct reader *reader, weir_text text) {
    if (!text.size)
        return weir_null();
    if (!may_be_number(text))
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
    else if (reader->text.padded)
        cell.text = trim_blanks(cell.text);
    *value = value_of(reader, csv_unquote(reader->host, cell));
    return cell.stop;
}

static inline weir_text without_quotes(const char *at, const char *stop) {
    bool quoted = *at == '"';
    return text_between(at + quoted, stop - quoted);
}

/* What a cell holds that is neither odd nor one of the view's numbers. */
static inline weir_value plain_value_of(struct reader *reader, weir_text text) {
    weir_value value = may_be_number(text) ? value_of(reader, text) : weir_string(text);
    if (value.type == WEIR_TEXT)
        value.hints = WEIR_PLAIN;
    return text.size ? value : weir_null();
}

/* Returns where the cell at `at` stops. */
static inline const char *read_cell(struct reader *reader, struct view *view, const char *start,
                                    const char *at, struct row *row, weir_value *value) {
    if (!view->cells) {
        if (at < reader->text.end && !reader->text.padded)
            *view =
                view_from(at, reader->text.end, reader->text.separator, !reader->decimal_commas);
        if (!view->cells)
            return read_any_cell(reader, start, at, row, value);
    }
    const char *stop = view->start + __builtin_ctzll(view->cells);
    uint64_t cell = view->cells & -view->cells;
    view->cells &= view->cells - 1;
    if (view->numbers & cell) {
        *value = digits(without_quotes(at, stop));
    } else if (view->odd & cell) {
        const char *real_stop = read_any_cell(reader, start, at, row, value);
        if (real_stop != stop)
            view->cells = 0;
        return real_stop;
    } else {
        weir_text text = without_quotes(at, stop);
        if (view->non_ascii & cell)
            row->not_utf8 |= !weir_is_utf8(reader->host, text);
        *value = plain_value_of(reader, text);
    }
    return stop;
}

/* Cells beyond the header's are only counted. */
static inline void read_cells(struct reader *reader, const char *start, struct row *row) {
    const char *end = reader->text.end, *stop;
    char separator = reader->text.separator;
    weir_value *value = reader->record->values, *last = value + reader->text.columns - 1;
    struct view view = reader->view;
    view_skip_to(&view, start);
    for (const char *at = start;; at = stop + 1) {
        stop = read_cell(reader, &view, start, at, row, value);
        if (stop == end || *stop != separator)
            break;
        if (value < last)
            value++;
        else
            row->cells++;
    }
    row->cells += (size_t)(value - reader->record->values) + 1;
    row->stop = stop;
    reader->view = view;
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
        weir_reject_raw(
            host, reader->origin, raw, "the row has %zu cell%s but %s has %u%s", row->cells,
            row->cells == 1 ? "" : "s", reader->csv->header ? "the header" : "`columns`",
            reader->named_shape->count,
            row->cells > reader->text.columns ? "; put a cell that holds the separator in quotes"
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
        .view = {chunk->bytes.data},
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

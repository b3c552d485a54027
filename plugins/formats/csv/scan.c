#include "scan.h"

static bool is_separator(const struct csv_text *text, char byte) {
    if (text->separator)
        return byte == text->separator;
    return byte && strchr(CSV_USUAL_SEPARATORS, byte);
}

static bool ends_cell(const struct csv_text *text, char byte) {
    return is_line_end(byte) || is_separator(text, byte);
}

static uint64_t line_ends(uint64_t word) {
    return bytes_equal(word, '\n') | bytes_equal(word, '\r');
}

const char *csv_line_end(const char *at, const char *end) {
    while (end - at >= 8 && !line_ends(load_word(at)))
        at += 8;
    while (at < end && !is_line_end(*at))
        at++;
    return at;
}

/* The place after the last CR or LF before `at`, or `begin`. */
static const char *line_start(const char *begin, const char *at) {
    while (at - begin >= 8 && !line_ends(load_word(at - 8)))
        at -= 8;
    while (at > begin && !is_line_end(at[-1]))
        at--;
    return at;
}

static const char *skip_padding(const struct csv_text *text, const char *at) {
    while (at < text->end && is_blank(*at) && !is_separator(text, *at))
        at++;
    return at;
}

static const char *bare_cell_end(const struct csv_text *text, const char *at) {
    for (; text->separator && text->end - at >= 8; at += 8) {
        uint64_t word = load_word(at);
        if (line_ends(word) | bytes_equal(word, text->separator))
            break;
    }
    while (at < text->end && !ends_cell(text, *at))
        at++;
    return at;
}

/* The next quote that is not doubled, or `end`. */
static const char *closing_quote(const char *at, const char *end) {
    while (end - (at = find_byte(at, end, '"')) >= 2 && at[1] == '"')
        at += 2;
    return at;
}

/* Whether nine in ten of the lines after the first have a row's separators. */
static bool rows_follow(const struct csv_text *text, const char *at, const char *limit) {
    size_t lines = 0, rows = 0;
    for (at = csv_line_end(at, limit); at < limit;) {
        const char *line = at + 1;
        at = csv_line_end(line, limit);
        if (at > line && at < limit) {
            lines++;
            rows += count_byte(line, at, text->separator) + 1 == text->columns;
        }
    }
    return lines && rows * 10 >= lines * 9;
}

static struct csv_cell cell_until(const struct csv_text *text, weir_text content,
                                  const char *stop) {
    struct csv_cell cell = {content, stop, CSV_ROW_END, false};
    if (stop == text->end && !text->last)
        cell.ending = CSV_PARTIAL;
    else if (stop < text->end && !is_line_end(*stop))
        cell.ending = CSV_SEPARATOR;
    return cell;
}

static struct csv_cell badly_quoted(const struct csv_text *text, const char *quote) {
    const char *stop = csv_line_end(quote, text->end);
    struct csv_cell cell = cell_until(text, text_between(quote, stop), stop);
    if (cell.ending != CSV_PARTIAL)
        cell.ending = CSV_BAD_QUOTE;
    return cell;
}

struct csv_cell csv_scan_cell(const struct csv_text *text, const char *row, const char *at) {
    const char *end = text->end, *quote = text->padded ? skip_padding(text, at) : at;
    if (quote == end || *quote != '"') {
        const char *stop = bare_cell_end(text, at);
        return cell_until(text, text_between(at, stop), stop);
    }
    const char *close = closing_quote(quote + 1, end);
    if (text->columns && (size_t)(close - row) >= text->reach &&
        rows_follow(text, quote, row + text->reach))
        return badly_quoted(text, quote);
    if (close == end)
        return text->last ? badly_quoted(text, quote) : cell_until(text, (weir_text){at, 0}, end);
    const char *stop = skip_padding(text, close + 1);
    if (stop < end && !ends_cell(text, *stop))
        return badly_quoted(text, quote);
    struct csv_cell cell = cell_until(text, text_between(quote + 1, close), stop);
    cell.quoted = true;
    return cell;
}

weir_text csv_unquote(weir_host *host, struct csv_cell cell) {
    if (!cell.quoted || !memchr(cell.text.data, '"', cell.text.size))
        return cell.text;
    char *copy = weir_scratch(host, cell.text.size), *out = copy;
    for (const char *at = cell.text.data, *end = text_end(cell.text); at < end;) {
        const char *quote = find_byte(at, end - 1, '"');
        out = mempcpy(out, at, (size_t)(quote + 1 - at));
        at = quote + 1 + (*quote == '"');
    }
    return text_between(copy, out);
}

const char *csv_row_end(const struct csv_text *text, const char *row) {
    struct csv_cell cell = csv_scan_cell(text, row, row);
    while (cell.ending == CSV_SEPARATOR)
        cell = csv_scan_cell(text, row, cell.stop + 1);
    return cell.ending == CSV_PARTIAL ? NULL : cell.stop;
}

/* A line can be inside a quoted cell only if its first undoubled quote could close that cell. So
 * the last line where it could not is sure to start a row. */
static const char *last_sure_row(const struct csv_text *text, const char *begin) {
    const char *line = text->end, *quote;
    while ((quote = memrchr(begin, '"', (size_t)(line - begin)))) {
        line = line_start(begin, quote);
        const char *close = closing_quote(line, quote + 1);
        const char *after = close <= quote ? skip_padding(text, close + 1) : text->end;
        if (after < text->end && !ends_cell(text, *after))
            return line;
    }
    return line_start(begin, line);
}

const char *csv_whole_rows_end(const struct csv_text *text, const char *begin) {
    for (const char *at = last_sure_row(text, begin);;) {
        const char *quote = find_byte(at, text->end, '"'), *row = line_start(at, quote);
        const char *stop = quote < text->end ? csv_row_end(text, row) : NULL;
        if (!stop)
            return row;
        at = stop + (stop < text->end);
    }
}

const char *csv_pass_row(const struct csv_text *text, const char *at, enum csv_place *place) {
    for (; at < text->end; at++) {
        if (*place == CSV_IN_QUOTES)
            *place = *at == '"' ? CSV_AFTER_QUOTE : CSV_IN_QUOTES;
        else if (is_line_end(*at))
            break;
        else if (*at == '"' && *place != CSV_IN_CELL)
            *place = CSV_IN_QUOTES;
        else if (*at == text->separator)
            *place = CSV_AT_CELL;
        else if (!text->padded || !is_blank(*at) || *place != CSV_AT_CELL)
            *place = CSV_IN_CELL;
    }
    return at;
}

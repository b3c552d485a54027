/* Turns a stream's header row into the names of its fields. */
#include <stdio.h>

#include "csv.h"

enum {
    SHOWN_BYTES = 60
};

/* A sink reads the header that it once wrote, so it only takes the guard off a name. */
static weir_text name_in(const struct csv *csv, weir_host *host, struct csv_cell cell) {
    weir_text name = csv_unquote(host, cell);
    if (!csv->writing)
        return trim_blanks(name);
    if (csv->guard_formulas && name.size && name.data[0] == '\'') {
        weir_text unguarded = {name.data + 1, name.size - 1};
        return csv_is_formula(unguarded) ? unguarded : name;
    }
    return name;
}

/* Returns how many there are, or 0 if a quote is out of place. */
static size_t split_names(const struct csv *csv, weir_host *host, struct csv_header_row row,
                          weir_text *names) {
    struct csv_text text = {text_end(row.text), true, .padded = true, .separator = row.separator};
    size_t count = 0;
    for (const char *at = row.text.data;;) {
        struct csv_cell cell = csv_scan_cell(&text, row.text.data, at);
        names[count++] = name_in(csv, host, cell);
        if (cell.ending != CSV_SEPARATOR)
            return cell.ending == CSV_ROW_END ? count : 0;
        at = cell.stop + 1;
    }
}

static weir_text numbered(weir_host *host, weir_text name, size_t number) {
    enum {
        SUFFIX = sizeof "_18446744073709551615"
    };
    char *text = weir_scratch(host, name.size + SUFFIX);
    memcpy(text, name.data, name.size);
    int added = snprintf(text + name.size, SUFFIX, "_%zu", number);
    return (weir_text){text, name.size + (size_t)added};
}

/* An unnamed third column becomes "column_3", and a second "id" becomes "id_2". */
static const weir_shape *distinct_names(const struct csv *csv, weir_host *host, weir_text *names,
                                        size_t count) {
    for (size_t i = 0; i < count && !csv->writing; i++)
        if (!names[i].size)
            names[i] = numbered(host, weir_str("column"), i + 1);
    const weir_shape *given = weir_shape_of(host, names, count);
    size_t *uses = memset(weir_scratch(host, count * sizeof *uses), 0, count * sizeof *uses);
    for (size_t i = 0; i < count; i++) {
        size_t *used = &uses[weir_shape_find(host, given, names[i])];
        if (++*used == 1)
            continue;
        while (weir_shape_find(host, given, names[i] = numbered(host, given->names[i], *used)) >= 0)
            ++*used;
    }
    return weir_shape_of(host, names, count);
}

static bool same_names(const weir_shape *a, const weir_shape *b) {
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!weir_text_equal(a->names[i], b->names[i]))
            return false;
    return a->count == b->count;
}

/* Whether it is typed as in `stop, line, n`, which its rows then are too. */
static bool is_spaced(struct csv_header_row row) {
    struct csv_text text = {text_end(row.text), true, .padded = true, .separator = row.separator};
    struct csv_cell cell = csv_scan_cell(&text, row.text.data, row.text.data);
    bool spaced = false;
    while (cell.ending == CSV_SEPARATOR && cell.stop + 1 < text.end) {
        spaced = cell.stop[1] == ' ';
        if (!spaced)
            break;
        cell = csv_scan_cell(&text, row.text.data, cell.stop + 1);
    }
    return spaced;
}

/* For "%.*s": the start of UTF-8 text, in whole characters. */
static int shown(weir_text text) {
    size_t size = text.size < SHOWN_BYTES ? text.size : SHOWN_BYTES;
    while (size < text.size && (text.data[size] & 0xC0) == 0x80)
        size++;
    return (int)size;
}

static weir_status take_header(const struct csv *csv, weir_host *host, struct csv_header_row row,
                               weir_layout *layout) {
    if (!csv->writing && memchr(row.text.data, '\0', row.text.size))
        return weir_fail(host, "the CSV header holds NUL bytes; if it is UTF-16, set the source's "
                               "`encoding`, such as \"UTF-16LE\"");
    if (!weir_is_utf8(host, row.text))
        return weir_fail(host, "the CSV header is " NOT_UTF8);
    size_t room = count_byte(row.text.data, text_end(row.text), row.separator) + 1;
    if (room > CSV_MAX_COLUMNS)
        return weir_fail(host, "the CSV header has over %d columns", CSV_MAX_COLUMNS);
    weir_text *names = weir_scratch(host, room * sizeof *names);
    size_t count = split_names(csv, host, row, names), named = count;
    if (!count)
        return weir_fail(host, "the CSV header has a quote that is not closed: %.*s",
                         shown(row.text), row.text.data);
    while (named > 1 && !names[named - 1].size)
        named--;

    const weir_shape *shape = distinct_names(csv, host, names, count);
    if (csv->column_names && !same_names(shape, csv->column_names))
        return weir_fail(host,
                         "the existing file's header (%.*s) is not the one in `columns`; move the "
                         "file away or change `columns`",
                         shown(row.text), row.text.data);
    if (row.titles)
        weir_log(host, WEIR_INFO,
                 "skipped %zu title row%s above the header %.*s (if not, set `header_line`)",
                 row.titles, row.titles == 1 ? "" : "s", shown(row.text), row.text.data);
    csv_set_header(host, layout, shape);
    bool padded = csv->trim_given ? csv->trim_cells : !csv->writing && is_spaced(row);
    csv_set_mode(layout,
                 (struct csv_mode){row.separator, .padded = padded, .named = (uint32_t)named});
    return WEIR_OK;
}

static bool spells_columns(const struct csv *csv, weir_host *host, struct csv_header_row row) {
    size_t room = count_byte(row.text.data, text_end(row.text), row.separator) + 1;
    if (room > CSV_MAX_COLUMNS)
        return false;
    weir_text *names = weir_scratch(host, room * sizeof *names);
    weir_shape found = {names, (uint32_t)split_names(csv, host, row, names)};
    return same_names(&found, csv->column_names);
}

/* `columns` stands for the header. A sender that has one all the same does not make it a record. */
static void assume_header(const struct csv *csv, weir_host *host, weir_cut *cut) {
    struct csv_header_row row = csv_locate_first_row(csv, cut);
    if (!row.text.data) {
        cut->skip = cut->last ? cut->bytes.size : 0;
        return;
    }
    const char *start = spells_columns(csv, host, row) ? text_end(row.text) : row.text.data;
    cut->skip = (size_t)(start - cut->bytes.data);
    csv_set_header(host, &cut->layout, csv->column_names);
    csv_set_mode(&cut->layout, (struct csv_mode){row.separator, .padded = csv->trim_cells,
                                                 .named = csv->column_names->count});
}

weir_status csv_read_header(const struct csv *csv, weir_host *host, weir_cut *cut) {
    if (may_become_bom(cut) || (!csv->reading && !csv->header))
        return WEIR_OK;
    if (refuse_foreign_input(host, cut->bytes) != WEIR_OK)
        return WEIR_FATAL;
    if (!csv->header) {
        assume_header(csv, host, cut);
        return WEIR_OK;
    }
    struct csv_header_row row = csv_locate_header(csv, cut);
    if (row.text.data) {
        const char *rows = csv_after_line_end(text_end(row.text), text_end(cut->bytes));
        cut->skip = (size_t)(rows - cut->bytes.data);
        return take_header(csv, host, row, &cut->layout);
    }
    if (!csv->writing && cut->bytes.size > cut->max_record)
        return weir_fail(host,
                         "no CSV header ends within the first %zu bytes; close its quotes, or "
                         "raise the source's `max_record`",
                         cut->max_record);
    if (cut->last && csv->header_line > 1)
        return weir_fail(host, "the input ends before `header_line`");
    cut->skip = cut->last ? cut->bytes.size : 0;
    return WEIR_OK;
}

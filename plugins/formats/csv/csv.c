/* CSV as RFC 4180 has it, and as spreadsheets and people save it. */
#include "csv.h"

static const weir_option options[] = {
    WEIR_OPTION(struct csv, separator, TEXT,
                .help = "One character, or \"tab\" (default: the header's when reading; a comma, "
                        "or a tab for .tsv, when writing)"),
    WEIR_OPTION(struct csv, decimal, TEXT,
                .help = "The decimal mark, \".\" or \",\" (default: a point; when reading a \";\" "
                        "file, either)"),
    WEIR_OPTION(struct csv, header_line, INT, .min = 1,
                .help = "Reading: the line that holds the header (default: the first below any "
                        "titles)"),
    WEIR_OPTION(struct csv, columns, TEXT, .flags = WEIR_LIST | WEIR_DEFINES_STATE,
                .help = "Reading: the names for input that has no header. Writing: the fields to "
                        "write, in order (default: every field seen)"),
    WEIR_OPTION(struct csv, header, BOOL,
                .help = "Whether there is a header (default: true, unless a source has `columns`)"),
    WEIR_OPTION(struct csv, trim_cells, BOOL,
                .help = "Reading: drop blanks around cells (default: if the header has a space "
                        "after each separator)"),
    WEIR_OPTION(struct csv, excel, BOOL, .fallback = "false",
                .help = "Writing: add a byte-order mark, and write times as Excel reads them"),
    WEIR_OPTION(struct csv, guard_formulas, BOOL, .fallback = "true",
                .help = "Writing: put ' before text that a spreadsheet would run"),
    {0},
};

static weir_status check_marks(struct csv *csv, weir_host *host) {
    if (csv->separator) {
        bool tab = strcmp(csv->separator, "tab") == 0 || strcmp(csv->separator, "\\t") == 0;
        if (!tab && (strlen(csv->separator) != 1 || !csv_may_separate(csv->separator[0])))
            return weir_mistake(host, "separator",
                                "the separator must be one character that is no quote and no part "
                                "of a number or word, such as \";\", or else \"tab\"");
        csv->given_separator = *(tab ? "\t" : csv->separator);
        csv->default_separator = csv->given_separator;
    }
    if (csv->decimal) {
        if (strcmp(csv->decimal, ".") != 0 && strcmp(csv->decimal, ",") != 0)
            return weir_mistake(host, "decimal", "the decimal mark must be \".\" or \",\"");
        csv->given_decimal = csv->decimal[0];
    }
    return WEIR_OK;
}

static weir_status check_direction(const struct csv *csv, weir_host *host) {
    static const char *const for_sinks[] = {"excel", "guard_formulas"};
    if (csv->writing && weir_given(host, "header_line"))
        return weir_mistake(host, "header_line", "\"header_line\" is for reading CSV; remove it");
    if (!csv->reading && csv->trim_given)
        return weir_mistake(host, "trim_cells", "\"trim_cells\" is for reading CSV; remove it");
    for (size_t i = 0; !csv->writing && i < sizeof for_sinks / sizeof *for_sinks; i++)
        if (weir_given(host, for_sinks[i]))
            return weir_mistake(host, for_sinks[i], "\"%s\" is for writing CSV; set it on a sink",
                                for_sinks[i]);
    return WEIR_OK;
}

static weir_status choose_header(struct csv *csv, weir_host *host) {
    bool named = weir_given(host, "columns");
    if (!weir_given(host, "header"))
        csv->header = csv->writing || !named;
    if (csv->reading && !named && !csv->header)
        return weir_mistake(host, "header", "input with no header needs `columns`");
    if (!csv->writing && named && (csv->header || csv->header_line))
        return weir_mistake(host, "columns", "`columns` on a source is for input with no header");
    csv->grows = csv->writing && csv->header && !named && !csv->endless;
    return WEIR_OK;
}

static weir_status declare_columns(struct csv *csv, weir_host *host) {
    size_t count = csv->columns.count;
    if (!count)
        return weir_mistake(host, "columns", "name at least one column, or leave \"columns\" out");
    weir_text *names = weir_scratch(host, count * sizeof *names);
    csv->column_fields = weir_scratch(host, count * sizeof(weir_field *));
    for (size_t i = 0; i < count; i++) {
        names[i] = weir_str(csv->columns.items[i].text);
        if (csv->writing)
            csv->column_fields[i] = weir_field_named(host, names[i].data, WEIR_EXPECTED);
    }
    csv->column_names = weir_shape_of(host, names, count);
    for (size_t i = 0; i < count; i++)
        if (weir_shape_find(host, csv->column_names, names[i]) != (int32_t)i)
            return weir_mistake(host, "columns", "the column \"%s\" is named twice", names[i].data);
    return WEIR_OK;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct csv *csv = self;
    csv->reading = weir_about(host)->kind != WEIR_SINK;
    csv->writing = weir_about(host)->kind != WEIR_SOURCE;
    /* What a transform writes comes back, and no spreadsheet sees it. */
    csv->guard_formulas &= !csv->reading || weir_given(host, "guard_formulas");
    csv->trim_given = weir_given(host, "trim_cells");
    csv->endless = weir_about(host)->endless;
    csv->default_separator = setup->extension && strcmp(setup->extension, "tsv") == 0 ? '\t' : ',';
    if (check_marks(csv, host) != WEIR_OK || check_direction(csv, host) != WEIR_OK ||
        choose_header(csv, host) != WEIR_OK)
        return WEIR_FATAL;
    if (csv->grows)
        setup->traits |= WEIR_HEADER_GROWS;
    return weir_given(host, "columns") ? declare_columns(csv, host) : WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_FORMAT,
    .traits = WEIR_ENDS_LINES,
    .name = "csv",
    .summary = "Reads and writes comma-separated values",
    .options = options,
    .self_size = sizeof(struct csv),
    .configure = configure,
    /* reading */
    .frame = csv_frame,
    .decode = csv_decode,
    /* writing */
    .survey = csv_survey,
    .encode = csv_encode,
    .begin = csv_begin,
    .revise = csv_revise,
};

WEIR_EXPORT(&plugin)

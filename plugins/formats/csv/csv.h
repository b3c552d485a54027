/* The csv format's instance, and the parts that it is made of. */
#ifndef CSV_H
#define CSV_H

#include "scan.h"

enum {
    CSV_MAX_COLUMNS = 100000
};

struct csv {
    /* The options. */
    const char *separator, *decimal;
    int64_t header_line;
    weir_list columns;
    bool header, trim_cells, excel, guard_formulas;

    char given_separator, given_decimal; /* 0 where the option is not set */
    char default_separator;
    bool reading, writing; /* both, in a transform */
    bool endless, trim_given;
    bool grows;                     /* writing: a later record may add a column */
    const weir_shape *column_names; /* of `columns`, or NULL */
    weir_field **column_fields;
    bool seen_decimal_comma, warned_of_points;
};

/* A stream's layout.mode. Its layout.header has the columns' names, and nulls. */
struct csv_mode {
    char separator;
    uint8_t lost_place; /* enum csv_place, within a row that is too long */
    bool padded;        /* reading: blanks around a cell are no part of it */
    uint8_t spare;
    uint32_t named; /* reading: the columns up to the last that has a name */
};

_Static_assert(sizeof(struct csv_mode) == sizeof(int64_t), "the mode must fit the layout");

static inline struct csv_mode csv_mode_of(const weir_layout *layout) {
    struct csv_mode mode;
    memcpy(&mode, &layout->mode, sizeof mode);
    return mode;
}

static inline void csv_set_mode(weir_layout *layout, struct csv_mode mode) {
    memcpy(&layout->mode, &mode, sizeof mode);
}

static inline void csv_set_header(weir_host *host, weir_layout *layout, const weir_shape *names) {
    weir_record *header = weir_record_new(host, names);
    for (size_t i = 0; i < names->count; i++)
        header->values[i] = weir_null();
    layout->header = header;
}

/* locate.c: the header among the first rows of a stream. */
struct csv_header_row {
    weir_text text; /* data is NULL if it has not come yet */
    char separator;
    size_t titles; /* how many rows above it are not blank */
};

struct csv_header_row csv_locate_header(const struct csv *csv, const weir_cut *cut);
/* The same for the first row of a stream that has no header. */
struct csv_header_row csv_locate_first_row(const struct csv *csv, const weir_cut *cut);

/* header.c: fills the layout and sets `skip`, once the header can be told. */
weir_status csv_read_header(const struct csv *csv, weir_host *host, weir_cut *cut);

/* read.c */
weir_status csv_frame(void *self, weir_host *host, weir_cut *cut);
weir_status csv_decode(void *self, weir_host *host, const weir_chunk *chunk);

/* columns.c */
weir_status csv_survey(void *self, weir_host *host, weir_layout *layout, const weir_row *rows,
                       size_t count);
weir_status csv_encode(void *self, weir_host *host, const weir_layout *layout, const weir_row *rows,
                       size_t count);
void csv_begin(void *self, weir_host *host, const weir_layout *layout);
size_t csv_revise(void *self, weir_host *host, const weir_layout *layout, weir_text bytes);

/* write.c */
void csv_write_row(const struct csv *csv, weir_host *host, char separator, const weir_value *cells,
                   size_t count);
void csv_write_header(const struct csv *csv, weir_host *host, char separator,
                      const weir_shape *names);
/* Whether a spreadsheet would run this text. */
bool csv_is_formula(weir_text text);

#endif

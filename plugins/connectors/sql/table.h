/* A table's columns, and which of them a record's fields go to. */
#ifndef SQL_TABLE_H
#define SQL_TABLE_H

#include "cell.h"

#define NO_COLUMN SIZE_MAX

struct column {
    weir_buffer name, quoted;
    weir_buffer type; /* the dialect's own */
    enum kind kind;
    bool has_default; /* leaving it out differs from giving it null */
    bool is_key;

    /* While the table is fitted to a delivery. */
    bool is_new, is_modelled, is_narrow;
    enum kind seen;

    bool is_named; /* by the form */
};

/* The fields of one kind of record. */
struct form {
    weir_text names;    /* borrowed; NULL if there is no form */
    weir_buffer fields; /* of struct field */
    size_t count, unmatched;
};

struct field {
    weir_text name;
    size_t column; /* or NO_COLUMN */
};

/* Zero is a table that does not exist. */
struct table {
    bool exists;
    bool grows;      /* weir made it, and may add columns and widen them */
    bool folds_case; /* it cannot have two columns that differ only in case */
    struct column *columns;
    size_t count;
    struct form form; /* the last one that was matched */
};

void table_clear(struct table *table);

/* The result lasts until the next one is added. */
struct column *table_add(struct table *table, weir_text name, enum kind kind);
/* Takes back the columns that were added since it had `count`, before any form is matched. */
void table_truncate(struct table *table, size_t count);

/* The column of this name, or else of this name in another case, or NULL. */
struct column *table_find(const struct table *table, weir_text name);

static inline struct field *form_fields(const struct form *form) {
    return (struct field *)form->fields.data;
}

/* Makes the table's form that of these names, with no two fields in one column. False if it was
 * that already. */
bool table_match(struct table *table, weir_text names);

static inline void table_forget_form(struct table *table) {
    table->form.names = (weir_text){0};
}

/* Puts a row's cells at their columns' places in `cells`, and null at the others. Each of its
 * fields must have a column. Since the form was last forgotten, only this function has set it, and
 * with the same `cells`. */
void table_spread(struct table *table, const struct message *row, struct cell *cells);

#endif

#include "table.h"

#include <stdlib.h>
#include <strings.h>

#include "statement.h"

void table_truncate(struct table *table, size_t count) {
    for (; table->count > count; table->count--) {
        struct column *column = &table->columns[table->count - 1];
        bytes_free(&column->name);
        bytes_free(&column->quoted);
        bytes_free(&column->type);
    }
}

void table_clear(struct table *table) {
    table_truncate(table, 0);
    free(table->columns);
    bytes_free(&table->form.fields);
    *table = (struct table){0};
}

struct column *table_add(struct table *table, weir_text name, enum kind kind) {
    table->columns = reallocate(table->columns, (table->count + 1) * sizeof *table->columns);
    struct column *column = &table->columns[table->count++];
    *column = (struct column){.kind = kind};
    bytes_string(&column->name, name);
    sql_name(&column->quoted, name);
    table_forget_form(table);
    return column;
}

static bool is_called(const struct column *column, weir_text name, bool any_case) {
    return column->name.size == name.size &&
           (any_case ? strncasecmp(column->name.data, name.data, name.size)
                     : memcmp(column->name.data, name.data, name.size)) == 0;
}

struct column *table_find(const struct table *table, weir_text name) {
    for (int any_case = 0; any_case <= 1; any_case++)
        for (size_t i = 0; i < table->count; i++)
            if (is_called(&table->columns[i], name, any_case))
                return &table->columns[i];
    return NULL;
}

/* Fields are mostly in the columns' order, so each search goes on from where the last one ended. */
static void match_fields(struct table *table, bool any_case) {
    struct form *form = &table->form;
    size_t at = 0;
    for (size_t i = 0; i < form->count && form->unmatched; i++) {
        struct field *field = &form_fields(form)[i];
        for (size_t tried = 0; tried < table->count && field->column == NO_COLUMN; tried++) {
            struct column *column = &table->columns[at];
            if (!column->is_named && is_called(column, field->name, any_case)) {
                column->is_named = true;
                field->column = at;
                form->unmatched--;
            }
            at = at + 1 < table->count ? at + 1 : 0;
        }
    }
}

bool table_match(struct table *table, weir_text names) {
    struct form *form = &table->form;
    if (form->names.data && (form->names.data == names.data || weir_text_equal(form->names, names)))
        return false;
    form->names = names;
    form->fields.size = 0;
    while (names.size) {
        struct field field = {bytes_take_sized(&names), NO_COLUMN};
        bytes_add(&form->fields, (weir_text){(const char *)&field, sizeof field});
    }
    form->unmatched = form->count = form->fields.size / sizeof(struct field);
    for (size_t i = 0; i < table->count; i++)
        table->columns[i].is_named = false;
    match_fields(table, false);
    match_fields(table, true);
    return true;
}

void table_spread(struct table *table, const struct message *row, struct cell *cells) {
    if (table_match(table, row_names(row)))
        memset(cells, 0, table->count * sizeof *cells);
    const struct field *fields = form_fields(&table->form);
    weir_text body = row->body;
    for (size_t i = 0; i < table->form.count; i++)
        cells[fields[i].column] = cell_take(&body);
}

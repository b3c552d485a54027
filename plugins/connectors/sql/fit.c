#include "fit.h"

enum {
    SHOWN_OF_NAME = 100
};

#define SHOWN(text) (int)((text).size < SHOWN_OF_NAME ? (text).size : SHOWN_OF_NAME), (text).data

static bool mark_key(struct sql_sink *sink) {
    for (size_t i = 0; sink->table.exists && i < sink->key.count; i++) {
        const char *name = sink->key.items[i].field->name;
        struct column *column = table_find(&sink->table, weir_str(name));
        if (!column)
            return link_fail(&sink->outbox.link, "table \"%s\" has no column for the key \"%s\"",
                             sink->name, name);
        column->is_key = true;
    }
    return true;
}

static bool describe(struct sql_sink *sink) {
    table_clear(&sink->table);
    return sink->dialect->describe(sink) && mark_key(sink);
}

/* Why the table cannot be given `count` more columns, one of them with this name; or NULL. */
static const char *objection_to(const struct sql_sink *sink, weir_text name, size_t count) {
    const struct table *table = &sink->table;
    if (table->folds_case && table_find(table, name))
        return "another field's name differs from it only in case";
    if (table->exists && !table->grows)
        return "weir adds columns only to a table that it created and owns";
    if (table->count + count > sink->dialect->most_columns)
        return "it would have too many columns";
    if (name.size && memchr(name.data, '\0', name.size))
        return "a name cannot hold a NUL";
    return sink->dialect->faults_name ? sink->dialect->faults_name(name) : NULL;
}

static bool plan_model(struct sql_sink *sink) {
    static const enum kind kinds[] = {
        [WEIR_AS_STRING] = KIND_TEXT, [WEIR_AS_INT] = KIND_LONG,  [WEIR_AS_FLOAT] = KIND_FLOAT,
        [WEIR_AS_BOOL] = KIND_BOOL,   [WEIR_AS_TIME] = KIND_TIME, [WEIR_AS_ANY] = KIND_NULL};
    struct table *table = &sink->table;
    const weir_shape *shape = sink->model->shape;
    for (size_t i = 0; i < shape->count; i++) {
        enum kind kind = kinds[sink->model->types[i]];
        struct column *column = table_find(table, shape->names[i]);
        if (!column) {
            const char *objection = objection_to(sink, shape->names[i], 1);
            if (objection)
                return link_fail(&sink->outbox.link,
                                 "table \"%s\" has no column for \"%.*s\" of model %s: %s",
                                 sink->name, SHOWN(shape->names[i]), sink->model->name, objection);
            column = table_add(table, shape->names[i], kind);
            column->is_new = true;
        }
        column->is_modelled = kind != KIND_NULL && column->kind == kind;
    }
    return true;
}

/* Plans a column for each field of the form that has none, or else refuses the parcel. */
static bool plan_columns(struct sql_sink *sink, struct parcel *parcel) {
    struct table *table = &sink->table;
    const struct form *form = &table->form;
    size_t before = table->count, wanted = form->unmatched;
    for (size_t i = 0; i < form->count; i++) {
        struct field field = form_fields(form)[i];
        if (field.column != NO_COLUMN)
            continue;
        const char *objection = objection_to(sink, field.name, wanted--);
        if (objection) {
            outbox_refuse(&sink->outbox, parcel, "table \"%s\" has no column for \"%.*s\": %s",
                          sink->name, SHOWN(field.name), objection);
            table_truncate(table, before);
            return false;
        }
        table_add(table, field.name, KIND_NULL)->is_new = true;
    }
    table_match(table, row_names(&parcel->message));
    return true;
}

static void survey_cells(struct sql_sink *sink, weir_text body) {
    const struct table *table = &sink->table;
    for (size_t i = 0; i < table->form.count; i++) {
        struct cell cell = cell_take(&body);
        struct column *column = &table->columns[form_fields(&table->form)[i].column];
        if (cell.kind == KIND_NULL || column->is_modelled)
            continue;
        if (cell.kind != column->seen)
            column->seen = kind_join(column->seen, cell.kind);
        if (cell.kind != column->kind && !column->is_new && !column->is_narrow)
            column->is_narrow = !sink->dialect->keeps(column, cell);
    }
}

static void survey(struct sql_sink *sink, struct delivery *delivery) {
    struct table *table = &sink->table;
    for (size_t i = 0; i < delivery->count; i++) {
        struct parcel *parcel = &delivery->parcels[i];
        if (parcel->refused)
            continue;
        table_match(table, row_names(&parcel->message));
        if ((!table->form.unmatched || plan_columns(sink, parcel)) &&
            (table->grows || !table->exists))
            survey_cells(sink, parcel->message.body);
    }
}

static const char *add_definition(struct sql_sink *sink, struct column *column) {
    column->kind = kind_join(column->kind, column->seen);
    return sql_add(&sink->sql, "%s %s", column->quoted.data, sink->dialect->types[column->kind]);
}

static bool create(struct sql_sink *sink) {
    SQL_BEGIN(&sink->sql, "CREATE TABLE %s (%s", sink->target.data, sink->dialect->table_comment);
    for (size_t i = 0; i < sink->table.count; i++) {
        sql_add(&sink->sql, "%s\n    ", i ? "," : "");
        add_definition(sink, &sink->table.columns[i]);
    }
    if (sink->key.count) {
        sql_add(&sink->sql, ",\n    %s (", sink->dialect->key_constraint);
        sql_add_key(sink);
        sql_add(&sink->sql, ")");
    }
    return sink->dialect->execute(sink, sql_add(&sink->sql, "\n)"));
}

static bool add_column(struct sql_sink *sink, struct column *column) {
    SQL_BEGIN(&sink->sql, "ALTER TABLE %s ADD COLUMN ", sink->target.data);
    return sink->dialect->execute(sink, add_definition(sink, column));
}

/* Refuses the rows whose values the column would change. */
static void refuse_misfits(struct sql_sink *sink, struct delivery *delivery, size_t place,
                           const char *objection) {
    struct table *table = &sink->table;
    const struct column *column = &table->columns[place];
    for (struct parcel *parcel = delivery->parcels; parcel < delivery->parcels + delivery->count;
         parcel++) {
        table_match(table, row_names(&parcel->message));
        weir_text body = parcel->message.body;
        for (size_t i = 0; i < table->form.count && !parcel->refused; i++) {
            struct cell cell = cell_take(&body);
            if (form_fields(&table->form)[i].column == place && cell.kind != KIND_NULL &&
                !sink->dialect->keeps(column, cell))
                outbox_refuse(&sink->outbox, parcel,
                              "column %s cannot hold %.*s, and cannot be widened: %s",
                              column->quoted.data, SHOWN(cell.text), objection);
        }
    }
}

static bool widen(struct sql_sink *sink, struct delivery *delivery, size_t place) {
    weir_buffer objection = {0};
    bool sound = sink->dialect->widen(sink, &sink->table.columns[place], &objection);
    if (sound && objection.size)
        refuse_misfits(sink, delivery, place, objection.data);
    bytes_free(&objection);
    return sound;
}

static bool carry_out(struct sql_sink *sink, struct delivery *delivery) {
    struct table *table = &sink->table;
    if (!table->exists && !create(sink))
        return false;
    for (size_t i = 0; table->exists && i < table->count; i++) {
        struct column *column = &table->columns[i];
        if ((column->is_narrow && !widen(sink, delivery, i)) ||
            (column->is_new && !add_column(sink, column)))
            return false;
    }
    return !sink->dialect->annotate || sink->dialect->annotate(sink);
}

static bool needs_change(const struct table *table) {
    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].is_new || table->columns[i].is_narrow)
            return true;
    return false;
}

static bool plan(struct sql_sink *sink, struct delivery *delivery) {
    if (!describe(sink) || (sink->model && !plan_model(sink)))
        return false;
    survey(sink, delivery);
    return true;
}

bool fit_table(struct sql_sink *sink, struct delivery *delivery) {
    const struct table *table = &sink->table;
    if (!plan(sink, delivery))
        return false;
    /* Another sink may have changed the table meanwhile. */
    if (needs_change(table) && table->exists && sink->dialect->lock &&
        !(sink->dialect->lock(sink) && plan(sink, delivery)))
        return false;
    return !needs_change(table) || (carry_out(sink, delivery) && describe(sink));
}

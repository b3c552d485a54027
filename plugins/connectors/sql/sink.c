#include "sink.h"

#include <inttypes.h>
#include <stdlib.h>

#include "fit.h"

enum {
    MOST_ROWS = 100 * 1000, /* in a transaction */
    MOST_BYTES = 16 << 20,
};

const char *sql_add_counting(struct sql_sink *sink, const char *counts, uint64_t first,
                             uint64_t end) {
    return sql_add(&sink->sql,
                   "UPDATE %s SET delivered = %" PRIu64
                   " WHERE outbox = '%s' AND delivered <= %" PRIu64,
                   counts, end, sink->outbox.id, first);
}

bool sql_count_has_moved(struct sql_sink *sink) {
    return link_lost(&sink->outbox.link, "something else has changed this sink's row in " COUNTS);
}

void sql_add_key(struct sql_sink *sink) {
    for (size_t i = 0; i < sink->key.count; i++) {
        weir_text name = weir_str(sink->key.items[i].field->name);
        sql_add(&sink->sql, "%s%s", sql_comma(i), table_find(&sink->table, name)->quoted.data);
    }
}

void sql_add_columns(struct sql_sink *sink, const struct run *run) {
    for (size_t i = 0; i < run->width; i++)
        sql_add(&sink->sql, "%s%s", sql_comma(i), sink->table.columns[run->columns[i]].quoted.data);
}

void sql_add_upsert(struct sql_sink *sink, const struct run *run) {
    sql_add(&sink->sql, " ON CONFLICT (");
    sql_add_key(sink);
    sql_add(&sink->sql, ") DO ");
    size_t updated = 0;
    for (size_t i = 0; i < run->width; i++) {
        const struct column *column = &sink->table.columns[run->columns[i]];
        if (!column->is_key)
            sql_add(&sink->sql, "%s%s = excluded.%s", updated++ ? ", " : "UPDATE SET ",
                    column->quoted.data, column->quoted.data);
    }
    if (!updated)
        sql_add(&sink->sql, "NOTHING");
}

bool sql_lacks_index(struct sql_sink *sink) {
    sink->sql.size = 0;
    sql_add_key(sink);
    return link_fail(&sink->outbox.link,
                     "`key` needs a primary key or unique index on just its columns, and table "
                     "\"%s\" has none; add one: CREATE UNIQUE INDEX some_name ON %s (%s)",
                     sink->name, sink->target.data, sink->sql.data);
}

/* The places of the columns that a row of the table's form writes. Where null does as well as
 * nothing, the column counts, so that records of many forms can share a statement. */
static size_t choose_columns(const struct sql_sink *sink, size_t *places) {
    size_t width = 0;
    for (size_t i = 0; i < sink->table.count; i++) {
        const struct column *column = &sink->table.columns[i];
        if (column->is_named || (!sink->key.count && !column->has_default))
            places[width++] = i;
    }
    return width;
}

/* Extends an empty run over as many of the parcels before `end` as write the same columns. */
static void gather(struct sql_sink *sink, struct run *run, const struct parcel *end,
                   size_t *places) {
    struct table *table = &sink->table;
    size_t *next = places + table->count;
    table_match(table, row_names(&run->parcels->message));
    run->columns = places;
    run->width = choose_columns(sink, places);
    for (const struct parcel *parcel = run->parcels; parcel < end; parcel++, run->count++)
        if (!parcel->refused && table_match(table, row_names(&parcel->message)) &&
            (choose_columns(sink, next) != run->width ||
             memcmp(next, places, run->width * sizeof *next) != 0))
            break;
    table_forget_form(table);
}

static bool write_runs(struct sql_sink *sink, struct delivery *delivery) {
    size_t count = sink->table.count + 1;
    size_t *places = reallocate(NULL, 2 * count * sizeof *places);
    struct cell *cells = reallocate(NULL, count * sizeof *cells);
    bool sound = true;
    for (size_t done = 0; sound && done < delivery->count;) {
        struct run run = {&delivery->parcels[done], .cells = cells};
        if (run.parcels->refused) {
            done++;
            continue;
        }
        gather(sink, &run, delivery->parcels + delivery->count, places);
        sound = sink->dialect->write(sink, &run);
        done += run.count;
    }
    free(places);
    free(cells);
    return sound;
}

static bool send_rows(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct sql_sink *sink = self;
    do {
        sink->is_undone = false;
        if (sink->dialect->begin(sink, delivery->first, delivery->end) &&
            fit_table(sink, delivery) && write_runs(sink, delivery))
            return true;
    } while (sink->is_undone && !sink->outbox.link.closing);
    return false;
}

static bool confirm(void *self, const struct delivery *delivery) {
    struct sql_sink *sink = self;
    return sink->dialect->execute(sink, "COMMIT");
}

/* An empty delivery makes a model's table, and shows a mistake before any record does. */
static bool connect_database(void *self, struct receipt *receipt) {
    struct sql_sink *sink = self;
    if (!sink->dialect->connect(sink, &receipt->delivered))
        return false;
    struct delivery none = {.first = receipt->delivered, .end = receipt->delivered};
    return send_rows(sink, &none, receipt) && confirm(sink, &none);
}

static void disconnect(void *self) {
    struct sql_sink *sink = self;
    sink->dialect->disconnect(sink);
}

static const struct courier courier = {.connect = connect_database,
                                       .send = send_rows,
                                       .confirm = confirm,
                                       .disconnect = disconnect,
                                       .recall = cells_recall};

static weir_status check_key(const struct sql_sink *sink, weir_host *host) {
    for (size_t i = 0; i < sink->key.count; i++) {
        const char *name = sink->key.items[i].field->name;
        if (sink->model && weir_shape_find(host, sink->model->shape, weir_str(name)) < 0)
            return weir_mistake(host, "key", "model %s has no field \"%s\"", sink->model->name,
                                name);
        for (size_t j = 0; j < i; j++)
            if (strcmp(sink->key.items[j].field->name, name) == 0)
                return weir_mistake(host, "key", "key names \"%s\" twice", name);
    }
    return WEIR_OK;
}

weir_status sql_sink_configure(struct sql_sink *sink, weir_host *host, weir_setup *setup,
                               const struct dialect *dialect) {
    sink->dialect = dialect;
    if (!*sink->name)
        return weir_mistake(host, "table", "table needs a name");
    if (check_key(sink, host) != WEIR_OK)
        return WEIR_FATAL;
    weir_mapping_rules rules = {sizeof rules, .into = sink->model};
    if (sink->model)
        sink->mapping = weir_mapping_new(host, &rules);
    sink->outbox.most_messages = MOST_ROWS;
    sink->outbox.most_bytes = MOST_BYTES;
    return outbox_configure(&sink->outbox, host, setup, &courier);
}

static bool has_key(const struct sql_sink *sink, weir_host *host, const weir_row *row,
                    const weir_record *record) {
    for (size_t i = 0; i < sink->key.count; i++) {
        weir_field *field = sink->key.items[i].field;
        if (weir_is_null(weir_get(host, field, record))) {
            weir_reject(host, row, "the key \"%s\" is missing", field->name);
            return false;
        }
        if (record->shape != sink->shape &&
            weir_shape_find(host, record->shape, weir_str(field->name)) < 0) {
            weir_reject(host, row, "the key \"%s\" is inside another field, so it has no column",
                        field->name);
            return false;
        }
    }
    return true;
}

/* The record to write for a row. NULL if it has rejected the row. */
static const weir_record *admit(const struct sql_sink *sink, weir_host *host, const weir_row *row) {
    const weir_record *record =
        sink->mapping ? weir_map(host, sink->mapping, NULL, row->record) : row->record;
    size_t most = sink->dialect->most_columns;
    if (!record)
        weir_reject(host, row, "%s", weir_error(host));
    else if (!record->shape->count || record->shape->count > most)
        weir_reject(host, row, "a row has from 1 to %zu columns, and this record has %u fields",
                    most, record->shape->count);
    else if (has_key(sink, host, row, record))
        return record;
    return NULL;
}

static void take_names(struct sql_sink *sink, const weir_shape *shape) {
    sink->shape = shape->lasting ? shape : NULL;
    sink->names.size = 0;
    for (size_t i = 0; i < shape->count; i++)
        bytes_add_sized(&sink->names, shape->names[i]);
}

weir_status sql_sink_process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct sql_sink *sink = self;
    for (const weir_row *row = rows; row < rows + count; row++) {
        const weir_record *record = admit(sink, host, row);
        if (!record)
            continue;
        if (record->shape != sink->shape)
            take_names(sink, record->shape);
        sink->body.size = 0;
        cells_add(&sink->body, host, record);
        struct message message = {bytes_text(&sink->body), .topic = bytes_text(&sink->names),
                                  .origin = row->origin};
        if (!outbox_add(&sink->outbox, host, &message))
            return WEIR_FATAL;
    }
    return WEIR_OK;
}

void sql_sink_close(void *self, weir_host *host) {
    struct sql_sink *sink = self;
    outbox_close(&sink->outbox);
    table_clear(&sink->table);
    bytes_free(&sink->names);
    bytes_free(&sink->body);
    bytes_free(&sink->target);
    bytes_free(&sink->sql);
}

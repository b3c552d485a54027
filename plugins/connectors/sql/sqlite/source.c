/* The source `sqlite`. */
#include <math.h>
#include <stdlib.h>

#include "database.h"
#include "sql/readers.h"
#include "sql/source.h"

struct sqlite_source {
    struct sql_source source;
    const char *path;
};

static const weir_option options[] = {
    WEIR_OPTION(struct sqlite_source, path, PATH, .flags = WEIR_REQUIRED,
                .help = "The database file"),
    SQL_SOURCE_OPTIONS,
    {0},
};

/* What a column's declared type says of its values. */
enum declared {
    DECLARED_PLAIN,
    DECLARED_BOOL,
    DECLARED_JSON
};

static enum declared declared_as(const char *type) {
    if (type && (sqlite3_stricmp(type, BOOL_TYPE) == 0 || sqlite3_stricmp(type, "BOOL") == 0))
        return DECLARED_BOOL;
    return type && sqlite3_stricmp(type, JSON_TYPE) == 0 ? DECLARED_JSON : DECLARED_PLAIN;
}

/* As PostgreSQL spells bytes. */
static weir_value in_hex(weir_buffer *hex, const uint8_t *bytes, size_t size) {
    bytes_string(hex, weir_str("\\x"));
    char *at = bytes_room(hex, 2 * size);
    for (size_t i = 0; i < size; i++) {
        *at++ = "0123456789abcdef"[bytes[i] >> 4];
        *at++ = "0123456789abcdef"[bytes[i] & 0xF];
    }
    hex->size += 2 * size;
    return weir_string(bytes_text(hex));
}

static weir_value convert(sqlite3_value *value, enum declared declared, weir_buffer *spare) {
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER: {
        int64_t integer = sqlite3_value_int64(value);
        return declared == DECLARED_BOOL && (integer == 0 || integer == 1) ? weir_bool(integer)
                                                                           : weir_int(integer);
    }
    case SQLITE_FLOAT: {
        double real = sqlite3_value_double(value);
        return isfinite(real) ? weir_float(real) : weir_null();
    }
    case SQLITE_TEXT: {
        const char *bytes = (const char *)sqlite3_value_text(value);
        weir_value text = weir_string((weir_text){bytes, (size_t)sqlite3_value_bytes(value)});
        text.type = declared == DECLARED_JSON ? WEIR_RECORD : WEIR_TEXT;
        return text;
    }
    case SQLITE_BLOB: {
        const uint8_t *bytes = sqlite3_value_blob(value);
        return in_hex(spare, bytes, (size_t)sqlite3_value_bytes(value));
    }
    default:
        return weir_null();
    }
}

static void read_rows(struct sql_source *source, const struct database *database,
                      sqlite3_stmt *statement) {
    /* The first step takes the lock, and settles the columns if the table has just changed. */
    int status = sqlite3_step(statement), count = sqlite3_column_count(statement);
    enum declared *declared = reallocate(NULL, ((size_t)count + 1) * sizeof *declared);
    weir_buffer spare = {0};
    for (int i = 0; i < count; i++) {
        bytes_add_sized(&spare, weir_str(sqlite3_column_name(statement, i)));
        declared[i] = declared_as(sqlite3_column_decltype(statement, i));
    }
    bool goes_on =
        (status != SQLITE_ROW && status != SQLITE_DONE) || source_begin(source, bytes_text(&spare));
    while (goes_on && status == SQLITE_ROW) {
        for (int i = 0; i < count; i++)
            source_value(source, convert(sqlite3_column_value(statement, i), declared[i], &spare));
        goes_on = source_end_row(source);
        status = sqlite3_step(statement);
    }
    if (goes_on && status == SQLITE_DONE)
        source_end(source);
    else if (goes_on)
        database_trouble(database);
    bytes_free(&spare);
    free(declared);
}

static bool holds_statement(sqlite3 *handle, const char *sql) {
    sqlite3_stmt *statement;
    bool holds = sqlite3_prepare_v2(handle, sql, -1, &statement, NULL) != SQLITE_OK || statement;
    sqlite3_finalize(statement);
    return holds;
}

static void run_query(struct sql_source *source, const struct database *database) {
    const char *sql = source->query, *rest;
    if (!sql) {
        SQL_BEGIN(&source->sql, "SELECT * FROM ");
        sql = sql_name(&source->sql, weir_str(source->table));
    }
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(database->handle, sql, -1, &statement, &rest) != SQLITE_OK)
        database_trouble(database);
    else if (!sqlite3_column_count(statement) || !sqlite3_stmt_readonly(statement) ||
             holds_statement(database->handle, rest))
        link_fail(&source->link, "the query must be one statement that only reads");
    else
        read_rows(source, database, statement);
    sqlite3_finalize(statement);
}

/* Only a connection that may write can roll back what a killed writer left behind. */
static void session(void *self) {
    struct sqlite_source *sqlite = self;
    struct database database;
    if (database_open(&database, &sqlite->source.link, sqlite->path, SQLITE_OPEN_READWRITE) &&
        database_execute(&database, "PRAGMA query_only = on")) {
        struct reader reader;
        reader_enter(&reader, sqlite3_db_filename(database.handle, "main"));
        run_query(&sqlite->source, &database);
        reader_leave(&reader);
    }
    database_close(&database);
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    setup->log_suffix = "-wal";
    return sql_source_configure(self, host);
}

static weir_status open_source(void *self, weir_host *host) {
    return sql_source_open(self, host, ((const struct sqlite_source *)self)->path, session);
}

const weir_plugin sqlite_source = {
    WEIR_DESCRIPTOR,           SQL_SOURCE,
    .name = "sqlite",          .summary = "Reads a table or query of a SQLite file",
    .options = options,        .self_size = sizeof(struct sqlite_source),
    .configure = configure,    .open = open_source,
    .close = sql_source_close,
};

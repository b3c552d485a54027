/* The sink `sqlite`. */
#include <ctype.h>
#include <inttypes.h>

#include "database.h"
#include "shared/disk.h"
#include "sql/readers.h"
#include "sql/sink.h"

struct sqlite_sink {
    struct sql_sink sink;
    const char *path;

    struct database database;
    bool overrides_conflicts; /* since the table's own way with them is to roll back */
};

static const weir_option options[] = {
    WEIR_OPTION(struct sqlite_sink, path, PATH, .flags = WEIR_REQUIRED,
                .help = "The database file, which is created if it is missing"),
    SQL_SINK_OPTIONS("The table, which is created if it is missing"),
    {0},
};

static bool execute(void *self, const char *sql) {
    return database_execute(&((const struct sqlite_sink *)self)->database, sql);
}

/* Runs a statement, and leaves `number` as it is unless that gives a row. */
static bool ask(struct sqlite_sink *sqlite, const char *sql, const char *text, uint64_t *number) {
    sqlite3_stmt *statement = database_prepare(&sqlite->database, sql, text);
    if (!statement)
        return false;
    int status = sqlite3_step(statement);
    if (status == SQLITE_ROW) {
        *number = (uint64_t)sqlite3_column_int64(statement, 0);
        status = sqlite3_step(statement);
    }
    return database_finish(&sqlite->database, statement, status);
}

/* Others will want to read while an endless run writes, which WAL mode lets them do. */
static bool set_up(struct sqlite_sink *sqlite, bool endless) {
    uint64_t pages = 0;
    return ask(sqlite, "PRAGMA page_count", NULL, &pages) &&
           (pages || !endless || execute(sqlite, "PRAGMA journal_mode = WAL")) &&
           execute(sqlite, "PRAGMA synchronous = EXTRA; PRAGMA cache_size = -16000;"
                           "CREATE TABLE IF NOT EXISTS " COUNTS " " COUNTS_COLUMNS);
}

static bool connect_file(void *self, uint64_t *delivered) {
    struct sqlite_sink *sqlite = self;
    struct sql_sink *sink = self;
    const weir_facts *facts = weir_about(sink->outbox.link.host);
    sink->target.size = 0;
    sql_name(&sink->target, weir_str(sink->name));
    SQL_BEGIN(&sink->sql,
              "INSERT INTO " COUNTS " VALUES ('%s', ?, %" PRIu64 ") "
              "ON CONFLICT DO UPDATE SET sink = excluded.sink RETURNING delivered",
              sink->outbox.id, *delivered);
    return database_open(&sqlite->database, &sink->outbox.link, sqlite->path,
                         SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE) &&
           set_up(sqlite, facts->endless) && ask(sqlite, sink->sql.data, facts->stage, delivered);
}

/* Except in WAL mode, a source locks the whole file. */
static void disconnect(void *self) {
    struct sqlite_sink *sqlite = self;
    sqlite3 *handle = sqlite->database.handle;
    if (sqlite3_errcode(handle) == SQLITE_BUSY && has_reader(sqlite3_db_filename(handle, "main")))
        outbox_lift_limit(&sqlite->sink.outbox);
    database_close(&sqlite->database);
}

static bool begin(void *self, uint64_t first, uint64_t end) {
    struct sql_sink *sink = self;
    sqlite3 *handle = ((const struct sqlite_sink *)self)->database.handle;
    int has_moved = 0;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved)
        return link_lost(&sink->outbox.link, "the file has been moved or deleted");
    SQL_BEGIN(&sink->sql, "BEGIN IMMEDIATE;");
    return execute(self, sql_add_counting(sink, COUNTS, first, end)) &&
           (sqlite3_changes(handle) == 1 || sql_count_has_moved(sink));
}

/* SQLite's rules for a column's affinity, in their order. */
static enum kind kind_of_type(const char *type) {
    static const struct {
        const char *pattern;
        enum kind kind;
    } rules[] = {{"%INT%", KIND_LONG},   {"%CHAR%", KIND_TEXT},  {"%CLOB%", KIND_TEXT},
                 {"%TEXT%", KIND_TEXT},  {"%REAL%", KIND_FLOAT}, {"%FLOA%", KIND_FLOAT},
                 {"%DOUB%", KIND_FLOAT}, {BOOL_TYPE, KIND_BOOL}, {JSON_TYPE, KIND_JSON}};
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (sqlite3_strlike(rules[i].pattern, type, 0) == 0)
            return rules[i].kind;
    return KIND_OTHER;
}

static bool describe(void *self) {
    struct sqlite_sink *sqlite = self;
    struct table *table = &sqlite->sink.table;
    uint64_t grows = 0;
    if (!ask(sqlite,
             "SELECT instr(sql, '/* " GROWS_MARK " */') FROM sqlite_schema "
             "WHERE type = 'table' AND name = ? COLLATE NOCASE",
             sqlite->sink.name, &grows))
        return false;
    sqlite3_stmt *statement = database_prepare(
        &sqlite->database, "SELECT name, type, dflt_value NOTNULL FROM pragma_table_info(?)",
        sqlite->sink.name);
    if (!statement)
        return false;
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        const char *name = (const char *)sqlite3_column_text(statement, 0);
        const char *type = (const char *)sqlite3_column_text(statement, 1);
        table_add(table, weir_str(name), kind_of_type(type))->has_default =
            sqlite3_column_int(statement, 2);
    }
    table->exists = table->count;
    table->grows = grows;
    table->folds_case = true;
    return database_finish(&sqlite->database, statement, status);
}

/* Whether a column of numbers might turn this text into one. */
static bool is_like_number(weir_text text) {
    bool has_digit = false, may_be_sign = true;
    for (size_t i = 0; i < text.size; i++) {
        int byte = (uint8_t)text.data[i];
        bool is_exponent = has_digit && tolower(byte) == 'e';
        if (!isdigit(byte) && !isspace(byte) && byte != '.' && !is_exponent &&
            !(may_be_sign && (byte == '+' || byte == '-')))
            return false;
        has_digit |= isdigit(byte) != 0;
        may_be_sign = is_exponent || isspace(byte);
    }
    return has_digit;
}

/* Whether text is just how an integer is spelt, so that as a key it is that integer. */
static bool spells_integer(weir_text text) {
    size_t digits = 0;
    while (digits < text.size && isdigit((uint8_t)text.data[digits]))
        digits++;
    return digits == text.size && digits < sizeof "999999999999999999" &&
           (digits == 1 || *text.data != '0');
}

static bool keeps(const struct column *column, struct cell cell) {
    if (column->kind == KIND_TEXT || column->kind == KIND_OTHER || column->kind == cell.kind)
        return true;
    if (!kind_is_number(column->kind))
        return false;
    if (cell.kind == KIND_TEXT)
        return !is_like_number(cell.text) ||
               (column->is_key && column->kind == KIND_LONG && spells_integer(cell.text));
    return cell.kind != KIND_EXACT && cell.kind != KIND_LONG;
}

/* SQLite cannot change a type, so the values move to a column with none, which keeps anything. */
static bool widen(void *self, const struct column *column, weir_buffer *objection) {
    struct sql_sink *sink = self;
    const struct database *database = &((const struct sqlite_sink *)self)->database;
    const char *table = sink->target.data, *name = column->quoted.data, *spare = sink->outbox.id;
    if (column->is_key) {
        sql_add(objection, "it is a key; give it a type with `model`, in a new table");
        return true;
    }
    SQL_BEGIN(&sink->sql,
              "SAVEPOINT widen; ALTER TABLE %s ADD COLUMN \"%s\"; UPDATE %s SET \"%s\" = %s;"
              "ALTER TABLE %s DROP COLUMN %s; ALTER TABLE %s RENAME COLUMN \"%s\" TO %s;"
              "RELEASE widen",
              table, spare, table, spare, name, table, name, table, spare, name);
    int status = sqlite3_exec(database->handle, sink->sql.data, NULL, NULL, NULL);
    if (status != SQLITE_ERROR)
        return status == SQLITE_OK || database_trouble(database);
    sql_add(objection, "%s", sqlite3_errmsg(database->handle));
    return execute(self, "ROLLBACK TO widen; RELEASE widen");
}

static int bind_cell(weir_host *host, sqlite3_stmt *statement, int place, struct cell cell,
                     bool as_text) {
    if (cell.kind == KIND_NULL)
        return sqlite3_bind_null(statement, place);
    if (as_text || cell.kind >= KIND_EXACT)
        return sqlite3_bind_text64(statement, place, cell.text.data, cell.text.size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    if (cell.kind == KIND_BOOL)
        return sqlite3_bind_int(statement, place, *cell.text.data == 't');
    weir_value number = weir_number(host, digits_value(cell.text));
    return cell.kind != KIND_FLOAT && number.type == WEIR_INT
               ? sqlite3_bind_int64(statement, place, number.integer)
               : sqlite3_bind_double(statement, place, weir_real(number));
}

static int insert(struct sql_sink *sink, sqlite3_stmt *statement, const struct run *run) {
    for (size_t i = 0; i < run->width; i++) {
        size_t place = run->columns[i];
        int status = bind_cell(sink->outbox.link.host, statement, (int)i + 1, run->cells[place],
                               sink->table.columns[place].kind == KIND_TEXT);
        if (status != SQLITE_OK)
            return status;
    }
    return sqlite3_step(statement);
}

static bool refuse(struct sqlite_sink *sqlite, struct parcel *parcel, int status) {
    struct outbox *outbox = &sqlite->sink.outbox;
    sqlite3 *handle = sqlite->database.handle;
    /* A statement that was prepared meets SQLITE_ERROR only in a function, as in a CHECK. */
    if (status != SQLITE_CONSTRAINT && status != SQLITE_MISMATCH && status != SQLITE_TOOBIG &&
        status != SQLITE_ERROR)
        return database_trouble(&sqlite->database);
    outbox_refuse(outbox, parcel, "%s", sqlite3_errmsg(handle));
    if (!sqlite3_get_autocommit(handle))
        return true;
    sqlite->overrides_conflicts |= sqlite3_extended_errcode(handle) != SQLITE_CONSTRAINT_TRIGGER;
    sqlite->sink.is_undone = true;
    return false;
}

static sqlite3_stmt *prepare_insert(struct sqlite_sink *sqlite, const struct run *run) {
    struct sql_sink *sink = &sqlite->sink;
    SQL_BEGIN(&sink->sql, "INSERT %sINTO %s AS target (",
              sqlite->overrides_conflicts ? "OR ABORT " : "", sink->target.data);
    sql_add_columns(sink, run);
    for (size_t i = 0; i < run->width; i++)
        sql_add(&sink->sql, i ? ", ?" : ") VALUES (?");
    sql_add(&sink->sql, ")");
    if (sink->key.count)
        sql_add_upsert(sink, run);
    sqlite3 *handle = sqlite->database.handle;
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(handle, sink->sql.data, -1, &statement, NULL) == SQLITE_OK)
        return statement;
    if (strstr(sqlite3_errmsg(handle), "ON CONFLICT clause does not match"))
        sql_lacks_index(sink);
    else
        database_trouble(&sqlite->database);
    return NULL;
}

static bool write_rows(void *self, const struct run *run) {
    struct sql_sink *sink = self;
    sqlite3_stmt *statement = prepare_insert(self, run);
    bool sound = statement;
    for (struct parcel *parcel = run->parcels; sound && parcel < run->parcels + run->count;
         parcel++) {
        if (parcel->refused)
            continue;
        table_spread(&sink->table, &parcel->message, run->cells);
        int status = insert(sink, statement, run);
        sound = status == SQLITE_DONE || refuse(self, parcel, status);
        sqlite3_reset(statement);
    }
    sqlite3_finalize(statement);
    return sound;
}

static const struct dialect dialect = {
    .types = {[KIND_NULL] = "",
              [KIND_BOOL] = BOOL_TYPE,
              [KIND_INT] = "INTEGER",
              [KIND_LONG] = "INTEGER",
              [KIND_FLOAT] = "REAL",
              [KIND_EXACT] = "",
              [KIND_TEXT] = "TEXT",
              [KIND_JSON] = JSON_TYPE,
              [KIND_TIME] = "TEXT"},
    /* An INTEGER PRIMARY KEY would take nothing but integers. */
    .key_constraint = "UNIQUE",
    .table_comment = " /* " GROWS_MARK " */",
    .most_columns = 2000,
    .connect = connect_file,
    .disconnect = disconnect,
    .begin = begin,
    .execute = execute,
    .describe = describe,
    .keeps = keeps,
    .widen = widen,
    .write = write_rows,
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    if (strcmp(((const struct sqlite_sink *)self)->path, "-") == 0)
        return weir_mistake(host, "path", "a database must be a file");
    return sql_sink_configure(self, host, setup, &dialect);
}

static weir_status open_sink(void *self, weir_host *host) {
    struct sqlite_sink *sqlite = self;
    if (make_folders_for(host, sqlite->path) != WEIR_OK)
        return WEIR_FATAL;
    return outbox_open(&sqlite->sink.outbox, host, sqlite->path);
}

const weir_plugin sqlite_sink = {
    WEIR_DESCRIPTOR,         SQL_SINK,
    .name = "sqlite",        .summary = "Inserts or updates rows in a SQLite file, exactly once",
    .options = options,      .self_size = sizeof(struct sqlite_sink),
    .configure = configure,  .open = open_sink,
    .close = sql_sink_close,
};

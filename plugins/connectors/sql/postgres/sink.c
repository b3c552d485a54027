/* The sink `postgres`. */
#include <inttypes.h>
#include <stdlib.h>

#include "load.h"
#include "sql/readers.h"

/* The comment on a column that is text only until a value shows what it should be. */
#define UNTYPED_MARK "weir has seen only nulls here"

enum {
    LONGEST_NAME = 63
};

static const weir_option options[] = {
    SERVER_OPTIONS(offsetof(struct postgres_sink, server)),
    SQL_SINK_OPTIONS("The table, as NAME or SCHEMA.NAME, which is created if it is missing"),
    {0},
};

static const struct dialect dialect;

static struct server *server_of(void *self) {
    return &((struct postgres_sink *)self)->server;
}

static bool execute(void *self, const char *sql) {
    return server_execute(server_of(self), sql);
}

/* Even CREATE TABLE IF NOT EXISTS needs the right to create. */
static bool make_counts(struct postgres_sink *postgres) {
    struct server *server = &postgres->server;
    weir_buffer *sql = &postgres->sink.sql;
    if (!server_ask(server, "SELECT to_regclass($1)", postgres->counts.data))
        return false;
    if (!PQgetisnull(server->result, 0, 0))
        return true;
    SQL_BEGIN(sql, "CREATE TABLE %s " COUNTS_COLUMNS, postgres->counts.data);
    enum answer answer = server_await(server, PQsendQuery(server->connection, sql->data));
    if (answer == ANSWER_NO && strcmp(server_state(server), "42501") == 0)
        return link_fail(server->link, "%s; delivering exactly once needs: %s",
                         server_cause(server), sql->data);
    return server_insist(server, answer);
}

/* Updating the row waits for the transaction of a killed run, which may yet commit. */
static bool connect_server(void *self, uint64_t *delivered) {
    struct postgres_sink *postgres = self;
    struct sql_sink *sink = self;
    struct server *server = &postgres->server;
    if (!server_connect(server, &sink->outbox.link) ||
        !server_locate(server, sink->name, &sink->target, &postgres->counts))
        return false;
    sql_add(&postgres->counts, COUNTS);
    if (!make_counts(postgres))
        return false;
    SQL_BEGIN(&sink->sql,
              "INSERT INTO %s VALUES ('%s', $1, %" PRIu64 ") "
              "ON CONFLICT (outbox) DO UPDATE SET sink = excluded.sink RETURNING delivered",
              postgres->counts.data, sink->outbox.id, *delivered);
    if (!server_ask(server, sink->sql.data, weir_about(sink->outbox.link.host)->stage))
        return false;
    *delivered = strtoull(PQgetvalue(server->result, 0, 0), NULL, 10);
    return true;
}

static void disconnect(void *self) {
    server_disconnect(server_of(self));
}

/* A constraint must speak up with its row, and a commit must last. A machine that vanishes in the
 * middle must not keep the count locked. */
static bool begin(void *self, uint64_t first, uint64_t end) {
    struct postgres_sink *postgres = self;
    struct sql_sink *sink = self;
    postgres->has_savepoint = false;
    SQL_BEGIN(&sink->sql, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE;" SPELLING
                          "SET LOCAL idle_in_transaction_session_timeout = '5min';"
                          "SELECT set_config('synchronous_commit', 'on', true) "
                          "WHERE current_setting('synchronous_commit') = 'off';");
    return execute(self, sql_add_counting(sink, postgres->counts.data, first, end)) &&
           (strcmp(PQcmdTuples(postgres->server.result), "1") == 0 || sql_count_has_moved(sink));
}

static enum kind kind_of_type(const char *type) {
    for (enum kind kind = KIND_BOOL; kind < KIND_OTHER; kind++)
        if (kind != KIND_INT && strcmp(type, dialect.types[kind]) == 0)
            return kind;
    return KIND_OTHER;
}

enum description {
    GROWS,
    CAN_COPY,
    NAME,
    TYPE,
    BASE_TYPE, /* with no domain or length, since a cast to those would cut text short */
    HAS_DEFAULT,
    IS_UNTYPED
};

static const char description[] =
    "SELECT obj_description(c.oid, 'pg_class') = '" GROWS_MARK "'"
    "    AND pg_has_role(c.relowner, 'USAGE'),"
    "  c.relkind <> 'v' AND NOT c.relhasrules AND NOT row_security_active(c.oid),"
    "  attname, format_type(atttypid, atttypmod),"
    "  (WITH RECURSIVE chain (type, depth) AS (SELECT atttypid, 0 UNION ALL"
    "     SELECT typbasetype, depth + 1 FROM chain JOIN pg_type ON oid = type WHERE typtype = 'd')"
    "   SELECT format_type(type, -1) FROM chain ORDER BY depth DESC LIMIT 1),"
    "  atthasdef OR attidentity <> '' OR t.typtype = 'd' OR c.relkind NOT IN ('r', 'p'),"
    "  col_description(c.oid, attnum) = '" UNTYPED_MARK "' "
    "FROM pg_class c"
    "  LEFT JOIN pg_attribute"
    "    ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"
    "  LEFT JOIN pg_type t ON t.oid = atttypid "
    "WHERE c.oid = to_regclass($1) ORDER BY attnum";

static bool is_true(const PGresult *result, int row, enum description what) {
    return *PQgetvalue(result, row, (int)what) == 't';
}

static bool describe(void *self) {
    struct postgres_sink *postgres = self;
    struct table *table = &postgres->sink.table;
    if (!server_ask(&postgres->server, description, postgres->sink.target.data))
        return false;
    const PGresult *result = postgres->server.result;
    table->exists = PQntuples(result);
    table->grows = table->exists && is_true(result, 0, GROWS);
    postgres->can_copy = table->exists && is_true(result, 0, CAN_COPY);
    for (int row = 0; row < PQntuples(result) && !PQgetisnull(result, row, NAME); row++) {
        enum kind kind = kind_of_type(PQgetvalue(result, row, TYPE));
        if (kind == KIND_TEXT && is_true(result, row, IS_UNTYPED))
            kind = KIND_NULL;
        struct column *column = table_add(table, weir_str(PQgetvalue(result, row, NAME)), kind);
        bytes_string(&column->type, weir_str(PQgetvalue(result, row, BASE_TYPE)));
        column->has_default = is_true(result, row, HAS_DEFAULT);
    }
    return true;
}

/* While this waits, so does every later reader of the table. Autovacuum gives way after 1 s. */
static bool lock(void *self) {
    struct sql_sink *sink = self;
    struct server *server = server_of(self);
    SQL_BEGIN(&sink->sql, "SET LOCAL lock_timeout = 1500; LOCK TABLE %s", sink->target.data);
    if (execute(self, sink->sql.data))
        return true;
    if (strcmp(server_state(server), LOCK_NOT_AVAILABLE) == 0 && has_reader(server->name.data))
        outbox_lift_limit(&sink->outbox);
    return false;
}

static const char *faults_name(weir_text name) {
    static const char *const reserved[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (weir_text_equal(name, weir_str(reserved[i])))
            return "PostgreSQL keeps that name for itself";
    return name.size && name.size <= LONGEST_NAME ? NULL : "a name has from 1 to 63 bytes";
}

static bool annotate(void *self) {
    struct sql_sink *sink = self;
    const char *target = sink->target.data;
    SQL_BEGIN(&sink->sql, "COMMENT ON TABLE %s IS '" GROWS_MARK "';", target);
    for (size_t i = 0; i < sink->table.count; i++) {
        const struct column *column = &sink->table.columns[i];
        if (column->is_new && column->kind == KIND_NULL)
            sql_add(&sink->sql, "COMMENT ON COLUMN %s.%s IS '" UNTYPED_MARK "';", target,
                    column->quoted.data);
    }
    return execute(self, sink->sql.data);
}

static bool keeps(const struct column *column, struct cell cell) {
    return kind_join(column->kind, cell.kind) == column->kind;
}

static enum answer retype(void *self, const struct column *column, enum kind kind) {
    struct sql_sink *sink = self;
    const char *target = sink->target.data, *name = column->quoted.data;
    SQL_BEGIN(&sink->sql, "SAVEPOINT widen;");
    if (kind != KIND_TEXT || column->kind != KIND_NULL)
        sql_add(&sink->sql, "ALTER TABLE %s ALTER %s TYPE %s USING %s::text::%s;", target, name,
                dialect.types[kind], name, dialect.types[kind]);
    if (column->kind == KIND_NULL)
        sql_add(&sink->sql, "COMMENT ON COLUMN %s.%s IS NULL;", target, name);
    sql_add(&sink->sql, "RELEASE widen");
    return server_await(server_of(self), PQsendQuery(server_of(self)->connection, sink->sql.data));
}

/* A column with no type yet may stay text, as it must if a view has come to depend on it. */
static bool widen(void *self, const struct column *column, weir_buffer *objection) {
    enum answer answer = retype(self, column, kind_join(column->kind, column->seen));
    if (answer != ANSWER_NO)
        return answer == ANSWER_YES;
    if (column->kind != KIND_NULL)
        sql_add(objection, "%s", server_cause(server_of(self)));
    return execute(self, "ROLLBACK TO widen; RELEASE widen") &&
           (objection->size || server_insist(server_of(self), retype(self, column, KIND_TEXT)));
}

static const struct dialect dialect = {
    .types = {[KIND_NULL] = "text",
              [KIND_BOOL] = "boolean",
              [KIND_INT] = "bigint",
              [KIND_LONG] = "bigint",
              [KIND_FLOAT] = "double precision",
              [KIND_EXACT] = "numeric",
              [KIND_TEXT] = "text",
              [KIND_JSON] = "jsonb",
              [KIND_TIME] = "timestamp with time zone"},
    .key_constraint = "PRIMARY KEY",
    .table_comment = "",
    .most_columns = 1600,
    .connect = connect_server,
    .disconnect = disconnect,
    .begin = begin,
    .execute = execute,
    .describe = describe,
    .lock = lock,
    .faults_name = faults_name,
    .annotate = annotate,
    .keeps = keeps,
    .widen = widen,
    .write = load_rows,
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct sql_sink *sink = self;
    if (server_configure(server_of(self), host, sink->name) != WEIR_OK)
        return WEIR_FATAL;
    return sql_sink_configure(sink, host, setup, &dialect);
}

static weir_status open_sink(void *self, weir_host *host) {
    return outbox_open(self, host, server_of(self)->name.data);
}

static void close_sink(void *self, weir_host *host) {
    struct postgres_sink *postgres = self;
    sql_sink_close(self, host);
    server_free(&postgres->server);
    bytes_free(&postgres->counts);
}

const weir_plugin postgres_sink = {
    WEIR_DESCRIPTOR,        SQL_SINK,
    .name = "postgres",     .summary = "Inserts or updates rows in PostgreSQL, exactly once",
    .options = options,     .self_size = sizeof(struct postgres_sink),
    .configure = configure, .open = open_sink,
    .close = close_sink,
};

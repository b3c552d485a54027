/* The source `postgres`, which reads by COPY. */
#include <stdlib.h>

#include "server.h"
#include "sql/cell.h"
#include "sql/readers.h"
#include "sql/source.h"

struct postgres_source {
    struct sql_source source;
    struct server server;
};

static const weir_option options[] = {
    SERVER_OPTIONS(offsetof(struct postgres_source, server)),
    SQL_SOURCE_OPTIONS,
    {0},
};

static enum kind kind_of_type(Oid type) {
    /* These numbers are the same in every version. */
    enum {
        BOOL = 16,
        INT8 = 20,
        INT2 = 21,
        INT4 = 23,
        OID = 26,
        JSON = 114,
        FLOAT4 = 700,
        FLOAT8 = 701,
        TIMESTAMPTZ = 1184,
        NUMERIC = 1700,
        JSONB = 3802,
    };
    if (type == INT2 || type == INT4 || type == INT8 || type == OID || type == FLOAT4 ||
        type == FLOAT8 || type == NUMERIC)
        return KIND_EXACT;
    if (type == JSON || type == JSONB)
        return KIND_JSON;
    return type == BOOL ? KIND_BOOL : type == TIMESTAMPTZ ? KIND_TIME : KIND_TEXT;
}

/* Takes a value in COPY's text format off the front of a line, undoing its escapes in place. */
static weir_text take_text(char **line) {
    static const char unescaped[256] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'};
    char *start = *line, *from = start, *to = start;
    bool is_null = start[0] == '\\' && start[1] == 'N';
    for (; *from && *from != '\t' && *from != '\n'; from++, to++) {
        *to = *from;
        if (*from == '\\' && from[1]) {
            from++;
            *to = (char)(unescaped[(uint8_t)*from] ? unescaped[(uint8_t)*from] : *from);
        }
    }
    *line = *from ? from + 1 : from;
    return is_null ? (weir_text){0} : (weir_text){start, (size_t)(to - start)};
}

/* "2024-05-01 08:00:00.5+00" as weir writes times, though with any microseconds. Others, such as
 * "infinity", stay as they are. */
static weir_text respell_time(weir_text text, weir_buffer *spare) {
    const size_t date = strlen("2024-05-01"), seconds = strlen("2024-05-01 08:00:00");
    const size_t zone = strlen("+00");
    if (text.size < seconds + zone || text.data[date] != ' ' ||
        memcmp(text.data + text.size - zone, "+00", zone) != 0)
        return text;
    size_t fraction = text.size - zone - seconds;
    bytes_string(spare, (weir_text){text.data, seconds + fraction});
    spare->data[date] = 'T';
    bytes_add(spare, weir_str(&".000Z"[fraction < strlen(".000") ? fraction : strlen(".000")]));
    return bytes_text(spare);
}

static weir_value convert(weir_text text, enum kind kind, weir_buffer *spare) {
    if (!text.data)
        return weir_null();
    if (kind == KIND_BOOL)
        return weir_bool(*text.data == 't');
    if (kind == KIND_EXACT) /* NaN and Infinity end in a letter */
        return text.size && text.data[text.size - 1] <= '9' ? digits_value(text) : weir_null();
    weir_value value = weir_string(kind == KIND_TIME ? respell_time(text, spare) : text);
    value.type = kind == KIND_JSON ? WEIR_RECORD : WEIR_TEXT;
    return value;
}

/* False once there are no more. */
static bool read_line(struct postgres_source *postgres, const enum kind *kinds, int count) {
    struct sql_source *source = &postgres->source;
    struct server *server = &postgres->server;
    char *line;
    int size;
    while ((size = PQgetCopyData(server->connection, &line, true)) == 0)
        if (!server_receive(server))
            return false;
    if (size < 0) {
        if (server_insist(server, server_await(server, size == -1)))
            source_end(source);
        return false;
    }
    char *rest = line;
    for (int i = 0; i < count; i++)
        source_value(source, convert(take_text(&rest), kinds[i], &source->sql));
    PQfreemem(line);
    return source_end_row(source);
}

/* COPY tells no types, so the query is prepared first. That also shows it to be one statement. */
static void run_query(struct postgres_source *postgres, const char *query) {
    struct sql_source *source = &postgres->source;
    struct server *server = &postgres->server;
    PGconn *connection = server->connection;
    if (!server_insist(server, server_await(server, PQsendPrepare(connection, "", query, 0, 0))) ||
        !server_insist(server, server_await(server, PQsendDescribePrepared(connection, ""))))
        return;
    int count = PQnfields(server->result);
    enum kind *kinds = reallocate(NULL, ((size_t)count + 1) * sizeof *kinds);
    weir_buffer names = {0};
    for (int i = 0; i < count; i++) {
        bytes_add_sized(&names, weir_str(PQfname(server->result, i)));
        kinds[i] = kind_of_type(PQftype(server->result, i));
    }
    size_t size = strlen(query);
    while (size && strchr("; \t\r\n", query[size - 1]))
        size--;
    if (source_begin(source, bytes_text(&names)) &&
        server_execute(server,
                       SQL_BEGIN(&source->sql, "COPY (%.*s\n) TO STDOUT", (int)size, query)))
        while (read_line(postgres, kinds, count))
            continue;
    bytes_free(&names);
    free(kinds);
}

static void read_table(struct postgres_source *postgres) {
    weir_buffer target = {0}, sql = {0};
    if (server_locate(&postgres->server, postgres->source.table, &target, &sql))
        run_query(postgres, SQL_BEGIN(&sql, "SELECT * FROM %s", target.data));
    bytes_free(&target);
    bytes_free(&sql);
}

/* Rows must come in the same order again, which shared and parallel scans would upset. */
static void session(void *self) {
    struct postgres_source *postgres = self;
    struct server *server = &postgres->server;
    struct reader reader;
    reader_enter(&reader, server->name.data);
    if (server_connect(server, &postgres->source.link) &&
        server_execute(server, "BEGIN READ ONLY;" SPELLING "SET LOCAL synchronize_seqscans = off;"
                               "SET LOCAL max_parallel_workers_per_gather = 0")) {
        if (postgres->source.query)
            run_query(postgres, postgres->source.query);
        else
            read_table(postgres);
    }
    server_disconnect(server);
    reader_leave(&reader);
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct postgres_source *postgres = self;
    postgres->server.only_reads = true;
    if (server_configure(&postgres->server, host, postgres->source.table) != WEIR_OK)
        return WEIR_FATAL;
    return sql_source_configure(self, host);
}

static weir_status open_source(void *self, weir_host *host) {
    const struct postgres_source *postgres = self;
    return sql_source_open(self, host, postgres->server.name.data, session);
}

static void close_source(void *self, weir_host *host) {
    sql_source_close(self, host);
    server_free(&((struct postgres_source *)self)->server);
}

const weir_plugin postgres_source = {
    WEIR_DESCRIPTOR,        SQL_SOURCE,
    .name = "postgres",     .summary = "Reads a table or query of PostgreSQL",
    .options = options,     .self_size = sizeof(struct postgres_source),
    .configure = configure, .open = open_source,
    .close = close_source,
};

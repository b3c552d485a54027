#include "server.h"

#include <poll.h>

#define READ_ONLY "25006"

enum {
    CONNECT_TIMEOUT = 15 * 1000,
    STATE_SIZE = 5, /* of an SQLSTATE */
};

static const char *setting_of(const PQconninfoOption *settings, const char *keyword) {
    for (; settings->keyword; settings++)
        if (strcmp(settings->keyword, keyword) == 0 && settings->val)
            return settings->val;
    return "";
}

/* A password with an @ or / that is not escaped spills into the parts that messages show. */
static weir_status read_url(struct server *server, weir_host *host) {
    PQconninfoOption *settings = PQconninfoParse(server->url, NULL);
    const char *machine = settings ? setting_of(settings, "host") : "",
               *port = settings ? setting_of(settings, "port") : "",
               *database = settings ? setting_of(settings, "dbname") : "";
    bool sound =
        settings && !(*machine && strchr(machine + 1, '@')) && !port[strspn(port, "0123456789,")] &&
        !(strchr(database, '@') && strstr(server->url, "://") && strstr(server->url, database));
    if (sound)
        sql_add(&server->name, "PostgreSQL at %s%s%s%s%s", *machine ? machine : "the default host",
                *port ? ":" : "", port, *database ? "/" : "", database);
    PQconninfoFree(settings);
    if (sound)
        return WEIR_OK;
    return weir_mistake(host, "url",
                        "url is neither postgresql://USER@HOST:PORT/DATABASE nor \"host=... "
                        "dbname=...\"; a password with @, / or %% in it is best given as "
                        "`password`");
}

weir_status server_configure(struct server *server, weir_host *host, const char *table) {
    const char *dot = table ? strchr(table, '.') : NULL;
    if (dot && (dot == table || !dot[1] || strchr(dot + 1, '.')))
        return weir_mistake(host, "table", "table is NAME or SCHEMA.NAME");
    return read_url(server, host);
}

void server_free(struct server *server) {
    bytes_free(&server->name);
}

/* Whether an error with this SQLSTATE may not come again: a lost connection, a read-only server, a
 * deadlock, a lack of resources, a timeout or a shutdown. */
static bool may_pass(const char *state) {
    static const char *const starts[] = {"08", READ_ONLY, "25P03", "40", "53", "55P03", "57", "58"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(state, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static int first_line(const char *text) {
    return (int)strcspn(text, "\n");
}

static bool lost(struct server *server) {
    const char *cause = PQerrorMessage(server->connection);
    return link_lost(server->link, "%.*s", first_line(cause), cause);
}

/* The last SQLSTATE in verbose messages such as "FATAL:  28P01: password ...", or NULL. */
static const char *find_state(const char *messages) {
    const char *found = NULL;
    for (const char *at = messages; (at = strstr(at, ":  "));) {
        at += strlen(":  ");
        if (strspn(at, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == STATE_SIZE &&
            strncmp(at + STATE_SIZE, ": ", 2) == 0)
            found = at;
    }
    return found;
}

/* libpq has no code for a failure to connect, so its words must do. */
static bool connection_failed(struct server *server) {
    static const char *const lasting[] = {"certificate",     "private key",     "SSL was required",
                                          "channel binding", "invalid ",        "authentication",
                                          "could not match", "alert unknown ca"};
    const char *cause = PQerrorMessage(server->connection), *state = find_state(cause);
    bool hopeless = state ? !may_pass(state) : PQconnectionNeedsPassword(server->connection);
    for (size_t i = 0; !state && i < sizeof lasting / sizeof *lasting; i++)
        hopeless |= strstr(cause, lasting[i]) != NULL;
    if (state)
        cause = state + STATE_SIZE + strlen(": ");
    return (hopeless ? link_fail : link_lost)(server->link, "%.*s", first_line(cause), cause);
}

static void ignore_notice(void *data, const char *notice) {
}

/* What comes before "dbname" is a default that the URL may override; NULL is no setting. */
static PGconn *start_connection(const struct server *server) {
    const struct credentials *given = &server->credentials;
    const char *const settings[][2] = {
        {"fallback_application_name", "weir"},
        {"keepalives_idle", "30"},
        {"sslmode", given->ca_file ? "verify-full" : NULL},
        {"dbname", server->url},
        {"user", given->user},
        {"password", given->password},
        {"sslrootcert", given->ca_file},
        {"sslcert", given->cert_file},
        {"sslkey", given->key_file},
        {"client_encoding", "UTF8"},
    };
    enum {
        COUNT = sizeof settings / sizeof *settings
    };
    const char *keywords[COUNT + 1] = {0}, *values[COUNT + 1] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        keywords[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    return PQconnectStartParams(keywords, values, true);
}

bool server_connect(struct server *server, struct link *link) {
    server->link = link;
    PGconn *connection = server->connection = start_connection(server);
    if (PQstatus(connection) == CONNECTION_BAD)
        return connection_failed(server);
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    for (PostgresPollingStatusType status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;
         status = PQconnectPoll(connection)) {
        if (status == PGRES_POLLING_FAILED)
            return connection_failed(server);
        int came = link_wait(link, PQsocket(connection),
                             status == PGRES_POLLING_READING ? POLLIN : POLLOUT, CONNECT_TIMEOUT);
        if (came <= 0)
            return came == 0 && link_lost(link, "it does not answer");
    }
    PQsetErrorVerbosity(connection, PQERRORS_TERSE);
    return PQsetnonblocking(connection, true) == 0 || lost(server);
}

void server_disconnect(struct server *server) {
    PQclear(server->result);
    PQfinish(server->connection);
    server->result = NULL;
    server->connection = NULL;
}

static bool wait_for(struct server *server, short events) {
    return link_wait(server->link, PQsocket(server->connection), events, -1) >= 0 &&
           (PQconsumeInput(server->connection) || lost(server));
}

bool server_receive(struct server *server) {
    return wait_for(server, POLLIN);
}

bool server_flush(struct server *server, int queued) {
    int left = queued == 1 ? PQflush(server->connection) : -1;
    for (; left == 1; left = PQflush(server->connection))
        if (!wait_for(server, POLLIN | POLLOUT))
            return false;
    return left == 0 || lost(server);
}

const char *server_state(const struct server *server) {
    const char *state = PQresultErrorField(server->result, PG_DIAG_SQLSTATE);
    return state ? state : "08006"; /* libpq's own errors are those of the connection */
}

const char *server_cause(const struct server *server) {
    const char *cause = PQresultErrorField(server->result, PG_DIAG_MESSAGE_PRIMARY);
    return cause ? cause : PQresultErrorMessage(server->result);
}

static bool has_failed(const PGresult *result) {
    return result && PQresultStatus(result) == PGRES_FATAL_ERROR;
}

static bool collect_results(struct server *server) {
    PQclear(server->result);
    server->result = NULL;
    for (;;) {
        while (PQisBusy(server->connection))
            if (!server_receive(server))
                return false;
        PGresult *result = PQgetResult(server->connection);
        if (!result)
            return true;
        ExecStatusType status = PQresultStatus(result);
        if (has_failed(server->result)) {
            PQclear(result);
        } else {
            PQclear(server->result);
            server->result = result;
        }
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
            return true;
    }
}

enum answer server_await(struct server *server, int sent) {
    if (!server_flush(server, sent) || !collect_results(server))
        return ANSWER_NONE;
    if (!has_failed(server->result))
        return ANSWER_YES;
    const char *state = server_state(server);
    if (!may_pass(state) || (server->only_reads && strcmp(state, READ_ONLY) == 0))
        return ANSWER_NO;
    const char *cause = strcmp(state, LOCK_NOT_AVAILABLE) == 0
                            ? "another transaction has a lock on the table"
                            : server_cause(server);
    link_lost(server->link, "%.*s", first_line(cause), cause);
    return ANSWER_NONE;
}

/* Whether another client has just made the same table or column, as a second sink may. */
static bool lost_race(const char *state) {
    return strstr("23505 42701 42710 42P07", state);
}

bool server_insist(struct server *server, enum answer answer) {
    if (answer != ANSWER_NO)
        return answer == ANSWER_YES;
    return (lost_race(server_state(server)) ? link_lost : link_fail)(server->link, "%s",
                                                                     server_cause(server));
}

bool server_execute(struct server *server, const char *sql) {
    return server_insist(server, server_await(server, PQsendQuery(server->connection, sql)));
}

bool server_ask(struct server *server, const char *sql, const char *text) {
    int sent = PQsendQueryParams(server->connection, sql, 1, NULL, &text, NULL, NULL, 0);
    return server_insist(server, server_await(server, sent));
}

bool server_locate(struct server *server, const char *table, weir_buffer *target,
                   weir_buffer *schema) {
    const char *dot = strchr(table, '.');
    bytes_string(schema, weir_str(""));
    if (dot) {
        sql_name(schema, (weir_text){table, (size_t)(dot - table)});
        sql_add(schema, ".");
    }
    bytes_string(target, bytes_text(schema));
    sql_name(target, weir_str(dot ? dot + 1 : table));
    /* A table that was made as Rides, without quotes, is called rides. */
    if (!server_ask(server,
                    "SELECT relnamespace::regnamespace, quote_ident(relname) FROM pg_class "
                    "WHERE oid = coalesce(to_regclass($1), to_regclass(lower($1)))",
                    target->data))
        return false;
    if (PQntuples(server->result)) {
        SQL_BEGIN(schema, "%s.", PQgetvalue(server->result, 0, 0));
        SQL_BEGIN(target, "%s%s", schema->data, PQgetvalue(server->result, 0, 1));
    }
    return true;
}

WEIR_EXPORT(&postgres_source, &postgres_sink)

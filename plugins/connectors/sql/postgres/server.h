/* A connection to PostgreSQL, used on a link's thread. No call blocks once the link is closing. */
#ifndef POSTGRES_SERVER_H
#define POSTGRES_SERVER_H

#include <libpq-fe.h>

#include "shared/credentials.h"
#include "shared/link.h"
#include "sql/statement.h"

struct server {
    const char *url; /* options */
    struct credentials credentials;

    weir_buffer name; /* for messages: it has no password */
    bool only_reads;  /* so a read-only transaction is no passing state */
    struct link *link;
    PGconn *connection;
    PGresult *result; /* the last, or the first that was an error */
};

#define SERVER_OPTIONS(at)                                                                         \
    {.name = "url",                                                                                \
     .type = WEIR_OPTION_TEXT,                                                                     \
     .offset = (at) + offsetof(struct server, url),                                                \
     .flags = WEIR_REQUIRED | WEIR_SECRET,                                                         \
     .help = "postgresql://USER@HOST:PORT/DATABASE, or libpq's \"host=... dbname=...\""},          \
        LOGIN_OPTIONS((at) + offsetof(struct server, credentials)),                                \
        TLS_OPTIONS((at) + offsetof(struct server, credentials))

/* Settings under which values are spelt as weir expects, for the rest of a transaction. */
#define SPELLING                                                                                   \
    "SET LOCAL timezone = 'UTC'; SET LOCAL datestyle = 'ISO'; SET LOCAL extra_float_digits = 1;"

#define LOCK_NOT_AVAILABLE "55P03" /* an SQLSTATE */

enum answer {
    ANSWER_YES,
    ANSWER_NO,   /* the statement has failed, and `result` says why */
    ANSWER_NONE, /* the link has been told why, or is closing */
};

/* `table` is that option, or NULL. */
weir_status server_configure(struct server *server, weir_host *host, const char *table);
void server_free(struct server *server);

/* Each that gives false has told the link why, unless that is closing. */

/* Disconnect even if this fails. */
bool server_connect(struct server *server, struct link *link);
void server_disconnect(struct server *server);

/* Waits for the results of what libpq was asked to send, which `sent` says it took, or for the
 * start of a COPY. An error that may pass is no answer. */
enum answer server_await(struct server *server, int sent);
/* Makes a failed statement the run's failure. */
bool server_insist(struct server *server, enum answer answer);
/* Statements that must succeed. */
bool server_execute(struct server *server, const char *sql);
/* One such statement, with `text` as $1. */
bool server_ask(struct server *server, const char *sql, const char *text);

/* Sends what libpq holds; `queued` is what it said when it was given more. */
bool server_flush(struct server *server, int queued);
/* Waits for more from the server. */
bool server_receive(struct server *server);

/* Of the error in `result`. */
const char *server_state(const struct server *server);
const char *server_cause(const struct server *server);

/* Puts the SQL for the option `table` in `target`, and that for its schema, with a dot, in
 * `schema`. That is empty if the table is missing and the option names none. */
bool server_locate(struct server *server, const char *table, weir_buffer *target,
                   weir_buffer *schema);

extern const weir_plugin postgres_sink, postgres_source;

#endif

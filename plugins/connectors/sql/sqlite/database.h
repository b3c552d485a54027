/* A SQLite file, used on a link's thread. */
#ifndef SQLITE_DATABASE_H
#define SQLITE_DATABASE_H

#include <sqlite3.h>

#include "shared/link.h"

struct database {
    sqlite3 *handle;
    struct link *link;
};

/* Each that gives false or NULL has told the link why, unless that is closing. */

/* Close it even if this fails. */
bool database_open(struct database *database, struct link *link, const char *path, int flags);
/* Rolls back what is not committed. */
void database_close(struct database *database);

/* Tells the link of the last error, as one that may pass or not. Gives false. */
bool database_trouble(const struct database *database);

bool database_execute(const struct database *database, const char *sql);
/* A statement, with `text` as its first parameter unless that is NULL. */
sqlite3_stmt *database_prepare(const struct database *database, const char *sql, const char *text);
/* Ends a statement whose last step gave `status`. */
bool database_finish(const struct database *database, sqlite3_stmt *statement, int status);

/* The declared types by which SQLite's integers and text are known for what they were. */
#define BOOL_TYPE "BOOLEAN"
#define JSON_TYPE "JSON"

extern const weir_plugin sqlite_sink, sqlite_source;

#endif

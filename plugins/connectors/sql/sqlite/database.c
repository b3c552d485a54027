#include "database.h"

#include "sql/statement.h"

enum {
    LOCK_PAUSE = 5,   /* milliseconds between tries for a lock */
    LOCK_TRIES = 200, /* before the link hears of it */
    STEPS_BETWEEN_LOOKS = 100 * 1000,
};

static int wait_for_lock(void *link, int tries) {
    return tries < LOCK_TRIES && link_wait(link, -1, 0, LOCK_PAUSE) == 0;
}

static int is_closing(void *link) {
    return ((const struct link *)link)->closing;
}

bool database_open(struct database *database, struct link *link, const char *path, int flags) {
    database->link = link;
    /* Otherwise ":memory:" and "file:..." would be no files. */
    weir_buffer plain = {0};
    sql_add(&plain, "%s%s", *path == '/' ? "" : "./", path);
    int status = sqlite3_open_v2(plain.data, &database->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
    bytes_free(&plain);
    if (status != SQLITE_OK) {
        int error = sqlite3_system_errno(database->handle);
        return link_fail(link, "%s", error ? strerror(error) : sqlite3_errstr(status));
    }
    sqlite3_busy_handler(database->handle, wait_for_lock, link);
    sqlite3_progress_handler(database->handle, STEPS_BETWEEN_LOOKS, is_closing, link);
    return true;
}

void database_close(struct database *database) {
    sqlite3_close(database->handle);
    database->handle = NULL;
}

bool database_trouble(const struct database *database) {
    if (database->link->closing)
        return false;
    const char *cause = sqlite3_errmsg(database->handle);
    switch (sqlite3_errcode(database->handle) & 0xFF) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
    case SQLITE_FULL:
        return link_lost(database->link, "%s", cause);
    default:
        return link_fail(database->link, "%s", cause);
    }
}

bool database_execute(const struct database *database, const char *sql) {
    return sqlite3_exec(database->handle, sql, NULL, NULL, NULL) == SQLITE_OK ||
           database_trouble(database);
}

sqlite3_stmt *database_prepare(const struct database *database, const char *sql, const char *text) {
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL) != SQLITE_OK)
        database_trouble(database);
    else if (text)
        sqlite3_bind_text(statement, 1, text, -1, SQLITE_STATIC);
    return statement;
}

bool database_finish(const struct database *database, sqlite3_stmt *statement, int status) {
    bool sound = status == SQLITE_DONE || status == SQLITE_ROW || database_trouble(database);
    sqlite3_finalize(statement);
    return sound;
}

WEIR_EXPORT(&sqlite_source, &sqlite_sink)

/* Writing rows to PostgreSQL. */
#ifndef POSTGRES_LOAD_H
#define POSTGRES_LOAD_H

#include "server.h"
#include "sql/sink.h"

struct postgres_sink {
    struct sql_sink sink;
    struct server server;

    weir_buffer counts; /* the SQL for the table COUNTS */
    bool can_copy;      /* it is no view, and has neither rules nor row security */
    bool has_savepoint; /* in this transaction */
};

/* The dialect's write(). */
bool load_rows(void *self, const struct run *run);

#endif

/* What the database sinks share: staging records, fitting the table to them, and the order of a
 * transaction. A dialect supplies the rest. A sink's instance begins with a struct sql_sink. */
#ifndef SQL_SINK_H
#define SQL_SINK_H

#include "shared/outbox.h"
#include "statement.h"
#include "table.h"

/* The table in which each outbox's count is kept. */
#define COUNTS "weir_deliveries"
#define COUNTS_COLUMNS "(outbox text PRIMARY KEY, sink text NOT NULL, delivered bigint NOT NULL)"

/* The comment by which weir knows a table of its own. */
#define GROWS_MARK "weir adds and widens columns as its records need"

/* Rows that one statement can write. Each field has a column; some parcels may be refused. */
struct run {
    struct parcel *parcels;
    size_t count;
    const size_t *columns; /* the places in the table of those to write */
    size_t width;
    struct cell *cells; /* for table_spread() */
};

/* As in a courier, a function that gives false has told the link why. */
struct dialect {
    const char *types[KIND_OTHER]; /* of new columns */
    const char *key_constraint;
    const char *table_comment; /* follows the bracket that opens a new table's columns */
    size_t most_columns;

    /* Connects, sets the sink's `target`, and corrects `delivered` if the database has a count. */
    bool (*connect)(void *self, uint64_t *delivered);
    void (*disconnect)(void *self);
    /* Begins a transaction in which the count goes from `first` to `end`. */
    bool (*begin)(void *self, uint64_t first, uint64_t end);
    bool (*execute)(void *self, const char *sql);
    /* Fills in the sink's table, which is clear. */
    bool (*describe)(void *self);
    /* Keeps others from the table until the commit. Optional, if begin() does that. */
    bool (*lock)(void *self);
    /* Why no column can have this name, or NULL. Optional. */
    const char *(*faults_name)(weir_text name);
    /* Follows the making of a table or of columns, which have `is_new`. Optional. */
    bool (*annotate)(void *self);
    /* Whether a value that is not null would come out of the column as it went in. */
    bool (*keeps)(const struct column *column, struct cell cell);
    /* Makes a column hold what is `seen` too. If the database objects, `objection` says why. */
    bool (*widen)(void *self, const struct column *column, weir_buffer *objection);
    /* Writes the rows in order, and refuses those that the database does. */
    bool (*write)(void *self, const struct run *run);
};

struct sql_sink {
    struct outbox outbox;
    const char *name; /* the option `table` */
    weir_list key;
    const weir_model *model;
    const struct dialect *dialect;

    /* For process(). */
    weir_mapping *mapping;
    const weir_shape *shape; /* whose names are in `names`, if it is lasting */
    weir_buffer names, body;

    /* For the link's thread. */
    weir_buffer target; /* the table's name in SQL */
    struct table table;
    weir_buffer sql;
    bool
        is_undone; /* write() gave false since a refusal rolled all back, and it is to start over */
};

#define SQL_SINK_OPTIONS(table_help)                                                               \
    {.name = "table",                                                                              \
     .type = WEIR_OPTION_TEXT,                                                                     \
     .offset = offsetof(struct sql_sink, name),                                                    \
     .flags = WEIR_REQUIRED,                                                                       \
     .help = (table_help)},                                                                        \
        WEIR_OPTION(struct sql_sink, key, FIELD, .flags = WEIR_LIST,                               \
                    .help = "A record updates the row that has the same values in these fields"),  \
        WEIR_OPTION(struct sql_sink, model, MODEL,                                                 \
                    .help = "Convert each record to this model, which gives a new table's types"), \
        OUTBOX_OPTIONS

#define SQL_SINK OUTBOX_SINK, .traits = WEIR_TRANSACTIONAL, .process = sql_sink_process

weir_status sql_sink_configure(struct sql_sink *sink, weir_host *host, weir_setup *setup,
                               const struct dialect *dialect);
weir_status sql_sink_process(void *self, weir_host *host, const weir_row *rows, size_t count);
void sql_sink_close(void *self, weir_host *host);

/* Appends the statement that moves the count in the table `counts`, and gives all the text. */
const char *sql_add_counting(struct sql_sink *sink, const char *counts, uint64_t first,
                             uint64_t end);
/* That statement found no row, so the link is to connect again and read the count. Gives false. */
bool sql_count_has_moved(struct sql_sink *sink);

/* Appends the quoted names of the key's columns, which the table has, as a list. */
void sql_add_key(struct sql_sink *sink);
/* Appends those of a run's columns. */
void sql_add_columns(struct sql_sink *sink, const struct run *run);
/* Appends what makes an INSERT of a run an upsert. */
void sql_add_upsert(struct sql_sink *sink, const struct run *run);
/* Fails the run, since the database finds no unique index for that. Gives false. */
bool sql_lacks_index(struct sql_sink *sink);

#endif

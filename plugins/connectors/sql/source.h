/* What the database sources share. A dialect runs the query on the link's thread and hands over its
 * rows, a block at a time. A source's instance begins with a struct sql_source.
 *
 * A query has no position to go back to. So after a restart or a lost connection it runs again, and
 * the rows that were given already are passed over, if their hash shows that they are the same.
 */
#ifndef SQL_SOURCE_H
#define SQL_SOURCE_H

#include "shared/link.h"
#include "statement.h"

/* Checkpointed. */
struct progress {
    uint64_t rows, hash;
    bool ended;
};

struct sql_source {
    const char *table, *query; /* options */
    struct link link;

    /* For the link's thread. */
    weir_buffer sql;
    weir_buffer filling;
    size_t row_start;
    struct progress reached, given;

    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t room_came;
    weir_buffer names, block;
    struct progress after_block;

    const weir_shape *shape; /* for read(), if it is lasting */
};

#define SQL_SOURCE_OPTIONS                                                                         \
    WEIR_OPTION(struct sql_source, table, TEXT, .flags = WEIR_DEFINES_STATE,                       \
                .help = "The table or view to read"),                                              \
        WEIR_OPTION(struct sql_source, query, TEXT, .flags = WEIR_DEFINES_STATE,                   \
                    .help = "A SELECT statement to read instead")

#define SQL_SOURCE                                                                                 \
    .kind = WEIR_SOURCE, .traits = WEIR_REPLAYS, .state = {sizeof(struct progress)},               \
    .read = sql_source_read

weir_status sql_source_configure(const struct sql_source *source, weir_host *host);
/* `session` is given the instance, and calls the functions below. */
weir_status sql_source_open(struct sql_source *source, weir_host *host, const char *server,
                            void (*session)(void *self));
weir_status sql_source_read(void *self, weir_host *host);
void sql_source_close(void *self, weir_host *host);

/* Each that gives false has told the link why, unless that is closing. */

/* The query's columns, as bytes_add_sized() puts their names. */
bool source_begin(struct sql_source *source, weir_text names);
/* A row's next value. Its text is copied and may be any bytes. A WEIR_RECORD has JSON text. */
static inline void source_value(struct sql_source *source, weir_value value) {
    weir_text text = value.type >= WEIR_DIGITS ? weir_bytes(value) : (weir_text){0};
    if (value.type >= WEIR_DIGITS)
        value.integer = 0;
    bytes_add(&source->filling, (weir_text){(const char *)&value, sizeof value});
    bytes_add(&source->filling, text);
}
bool source_end_row(struct sql_source *source);
/* The query has given its last row. */
void source_end(struct sql_source *source);

#endif

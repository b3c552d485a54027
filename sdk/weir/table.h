/* Tables: side inputs, loaded before the first record flows. A callback sees one version of a
 * table, and the rows that it gets last like scratch memory.
 *
 * api.h has the rules on threads, ownership and errors that hold where nothing else is said.
 *
 * A weir_table lasts as long as the instance. Reading its rows before open() fails the run, and
 * finds none.
 */
#ifndef WEIR_TABLE_H
#define WEIR_TABLE_H

#include "api.h"

struct weir_table {
    const char *name;
    const char *const *key; /* the names of its key fields */
    size_t key_count;
};

/* The pipeline's table with this name, or NULL, with weir_error(). From configure() on. */
static inline const weir_table *weir_table_named(weir_host *host, const char *name) {
    return host->api->table(host, name);
}

/* The pipeline's tables one by one, from 0; NULL after the last. From configure() on. */
static inline const weir_table *weir_table_at(weir_host *host, size_t index) {
    return host->api->table_at(host, index);
}

/* For any thread, from open() to close(). False if the table is still at `version`, which is 0 at
 * first. Otherwise updates that, and appends all rows as a JSON array to `json`, whose bytes are
 * for free(). */
static inline bool weir_table_export(weir_host *host, const weir_table *table, uint64_t *version,
                                     weir_buffer *json) {
    return host->api->table_export(table, version, json);
}

/* For each of `count` keys, of `key_count` values each, the row that has it, or NULL. Keys compare
 * as text. Many keys at once are found faster than one by one. */
static inline void weir_table_get(weir_host *host, const weir_table *table, const weir_value *keys,
                                  size_t count, const weir_record **rows) {
    host->api->table_get(host, table, keys, count, rows);
}

/* The row nearest to a position, if one lies within `meters`, which then becomes its distance. A
 * row's position is in `lat` or `latitude`, and `lon`, `lng`, `long` or `longitude`, or in
 * `stop_lat` and `stop_lon`. NULL if there is none. */
static inline const weir_record *weir_table_nearest(weir_host *host, const weir_table *table,
                                                    double latitude, double longitude,
                                                    double *meters) {
    return host->api->table_nearest(host, table, latitude, longitude, meters);
}

/* All rows, in the order in which their keys first came. */
static inline const weir_record *const *weir_table_rows(weir_host *host, const weir_table *table,
                                                        size_t *count) {
    return host->api->table_rows(host, table, count);
}

#endif

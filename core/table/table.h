/* A side input in memory: rows by key and by position, in versions that never change.
 *
 * One thread at a time writes. It puts rows in the table's draft, which no reader sees until it is
 * published. Any thread reads, through a version that it has pinned.
 */
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include <weir/geo.h>
#include <weir/table.h>

#include "base/memory.h"

struct table_version;

/* An empty table. The names are copied. */
weir_table *table_new(const char *name, const char *const *key, size_t key_count);
/* Versions that are still pinned outlive it. */
void table_free(weir_table *table);

/* Copies a record into the draft, in place of any with the same `key`: the values of its key
 * fields. False, with nothing done, if one of those is null or absent. */
bool table_put(weir_table *table, const weir_value *key, const weir_record *record);

/* Each of these leaves the draft empty. */
void table_replace(weir_table *table); /* the next version is the draft */
void table_upsert(weir_table *table);  /* it is the present one, with the draft's rows put in */
void table_abandon(weir_table *table); /* there is no next version */

/* The present version. It and its rows last until it is unpinned, by any thread. */
struct table_version *table_pin(const weir_table *table);
void table_unpin(struct table_version *version);

/* As weir_table_get(), weir_table_nearest() and weir_table_rows(). A key with a null in it, or a
 * position that is not on the globe, finds nothing. */
void table_get(const struct table_version *version, const weir_value *keys, size_t count,
               const weir_record **rows);
const weir_record *table_nearest(const struct table_version *version, weir_point point,
                                 double *meters);
const weir_record *const *table_rows(struct table_version *version, size_t *count);

typedef VECTOR(const weir_record *) record_list;

/* Adds rows that, put in turn into an earlier version, make this one. True if they are to be put
 * into an empty table instead, as they are if `before` is NULL. */
bool table_news(const struct table_version *before, const struct table_version *version,
                record_list *rows);

/* As weir_table_export(). */
bool table_export(const weir_table *table, uint64_t *seen, weir_buffer *json);

#endif

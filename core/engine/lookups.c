#include "engine/lookups.h"

#include "engine/engine.h"
#include "table/table.h"

static struct table_version *pin_to(struct batch *batch, const weir_table *table) {
    for (size_t i = 0; i < batch->pins.count; i++)
        if (batch->pins.items[i].table == table)
            return batch->pins.items[i].version;
    struct table_pin pin = {table, table_pin(table)};
    VECTOR_PUSH(batch->pins) = pin;
    return pin.version;
}

/* The version that lasts as long as the context's scratch memory. */
static struct table_version *version_of(weir_host *host, const weir_table *table) {
    struct context *context = context_of(host);
    if (context->out)
        return pin_to(context->out, table);
    if (!context->step) {
        context_fail(context, "a table's rows can be read only from open() on");
        return NULL;
    }
    struct engine *engine = context->step->engine;
    pthread_mutex_lock(&engine->lock);
    struct table_version *version = pin_to(engine->keepsakes, table);
    pthread_mutex_unlock(&engine->lock);
    return version;
}

static void get(weir_host *host, const weir_table *table, const weir_value *keys, size_t count,
                const weir_record **rows) {
    const struct table_version *version = version_of(host, table);
    if (version)
        table_get(version, keys, count, rows);
    else
        memset(rows, 0, count * sizeof(const weir_record *));
}

static const weir_record *nearest(weir_host *host, const weir_table *table, double latitude,
                                  double longitude, double *meters) {
    const struct table_version *version = version_of(host, table);
    return version ? table_nearest(version, (weir_point){latitude, longitude}, meters) : NULL;
}

static const weir_record *const *all_rows(weir_host *host, const weir_table *table, size_t *count) {
    struct table_version *version = version_of(host, table);
    *count = 0;
    return version ? table_rows(version, count) : NULL;
}

void lookups_offer(weir_api *api) {
    api->table_get = get;
    api->table_nearest = nearest;
    api->table_rows = all_rows;
    api->table_export = table_export;
}

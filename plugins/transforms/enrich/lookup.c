/* Copies in the fields of a table's row, found by key or by position. */
#include <math.h>

#include <weir/geo.h>

#include "merge.h"
#include "scratch_text.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    ROWS_AT_ONCE = 64, /* few enough that the rows found are still in the cache when copied */
    MOST_SHOWN = 200
};

enum missing {
    KEEP,
    DROP,
    REJECT
};

struct lookup {
    const char *table;
    weir_list on;
    struct merge merge;
    int64_t missing;
    double nearest;

    const weir_table *rows;
    weir_value *keys;
    weir_field *distance; /* NULL unless it matches by position */
    bool positions_checked;
};

static const weir_option options[] = {
    WEIR_OPTION(struct lookup, table, TEXT, .flags = WEIR_REQUIRED,
                .help = "The name of one of the pipeline's tables"),
    WEIR_OPTION(struct lookup, on, FIELD, .flags = WEIR_LIST,
                .help = "The record's fields that hold the table's key, or with nearest its "
                        "latitude and longitude; by default those of the usual names"),
    MERGE_OPTIONS(struct lookup, "the row"),
    WEIR_OPTION(struct lookup, missing, CHOICE, .choices = "keep|drop|error", .fallback = "keep",
                .help = "What becomes of a record that has no row"),
    WEIR_OPTION(struct lookup, nearest, FLOAT, .max = 1e12,
                .help = "Takes the nearest row within so many metres, and adds distance_m"),
    {0},
};

static weir_status configure_nearest(struct lookup *lookup, weir_host *host) {
    static const char *const lats[] = {WEIR_LATITUDE_NAMES, "stop_lat"};
    static const char *const lons[] = {WEIR_LONGITUDE_NAMES, "stop_lon"};
    if (!lookup->on.count) {
        weir_setting *items = weir_scratch(host, 2 * sizeof *items);
        items[0].field = weir_field_among(host, lats, COUNT_OF(lats), WEIR_NEEDED);
        items[1].field = weir_field_among(host, lons, COUNT_OF(lons), WEIR_NEEDED);
        lookup->on = (weir_list){2, items};
    }
    if (lookup->on.count != 2)
        return weir_mistake(host, "on", "with nearest, \"on\" names a latitude and a longitude");
    lookup->distance = weir_field_named(host, "distance_m", WEIR_OPTIONAL);
    return WEIR_OK;
}

static weir_status configure_key(struct lookup *lookup, weir_host *host) {
    const weir_table *table = lookup->rows;
    size_t count = table->key_count;
    if (!lookup->on.count) {
        weir_setting *items = weir_scratch(host, count * sizeof *items);
        for (size_t i = 0; i < count; i++)
            items[i].field = weir_field_named(host, table->key[i], WEIR_NEEDED);
        lookup->on = (weir_list){count, items};
    }
    if (lookup->on.count != count)
        return weir_mistake(host, "on", "table \"%s\" has %zu key field%s, but \"on\" names %zu",
                            table->name, count, count == 1 ? "" : "s", lookup->on.count);
    lookup->keys = weir_scratch(host, ROWS_AT_ONCE * count * sizeof *lookup->keys);

    /* The record has the key already. */
    weir_list *ignore = &lookup->merge.ignore;
    weir_setting *items = weir_scratch(host, (ignore->count + count) * sizeof *items);
    for (size_t i = 0; i < ignore->count + count; i++)
        items[i].text = i < count ? table->key[i] : ignore->items[i - count].text;
    *ignore = (weir_list){ignore->count + count, items};
    return WEIR_OK;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct lookup *lookup = self;
    lookup->rows = weir_table_named(host, lookup->table);
    if (!lookup->rows)
        return weir_mistake(host, "table", "%s", weir_error(host));
    weir_status status =
        weir_given(host, "nearest") ? configure_nearest(lookup, host) : configure_key(lookup, host);
    return status == WEIR_OK ? merge_configure(&lookup->merge, host) : status;
}

static int shown(size_t size) {
    return size < MOST_SHOWN ? (int)size : MOST_SHOWN;
}

static void reject_missing(const struct lookup *lookup, weir_host *host, const weir_row *row) {
    weir_value *values = weir_scratch(host, lookup->on.count * sizeof *values);
    for (size_t i = 0; i < lookup->on.count; i++) {
        weir_value value = weir_get(host, lookup->on.items[i].field, row->record);
        values[i] = weir_is_null(value) ? weir_null() : value;
    }
    weir_text wanted = weir_to_text(host, weir_array(values, lookup->on.count));
    wanted = (weir_text){wanted.data + 1, wanted.size - 2}; /* without the brackets */
    weir_reject(host, row, "table \"%s\" has no row %s %.*s", lookup->table,
                lookup->distance ? "near" : "for", shown(wanted.size), wanted.data);
}

static void miss(const struct lookup *lookup, weir_host *host, const weir_row *row) {
    if (lookup->missing == KEEP)
        weir_emit(host, row, row->record);
    else if (lookup->missing == REJECT)
        reject_missing(lookup, host, row);
}

static void match_keys(const struct lookup *lookup, weir_host *host, const weir_row *rows,
                       size_t count) {
    const weir_record *found[ROWS_AT_ONCE];
    weir_value *key = lookup->keys;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < lookup->on.count; j++)
            *key++ = weir_get(host, lookup->on.items[j].field, rows[i].record);
    weir_table_get(host, lookup->rows, lookup->keys, count, found);
    for (size_t i = 0; i < count; i++) {
        if (found[i])
            weir_emit(host, &rows[i], merged(&lookup->merge, host, rows[i].record, found[i]));
        else
            miss(lookup, host, &rows[i]);
    }
}

static double degrees(weir_host *host, weir_field *field, const weir_record *record) {
    weir_value number = weir_number(host, weir_get(host, field, record));
    return weir_is_null(number) ? NAN : weir_real(number);
}

/* A table in which no row has a position is a mistake, like a field that no record has. */
static void check_positions(struct lookup *lookup, weir_host *host) {
    lookup->positions_checked = true;
    size_t count = 0;
    const weir_record *const *rows = NULL;
    if (!weir_table_nearest(host, lookup->rows, 0, 0, &(double){INFINITY}))
        rows = weir_table_rows(host, lookup->rows, &count);
    if (!count)
        return;
    weir_text first = weir_to_text(host, weir_nested(rows[0]));
    const char *complaint = scratch_printf(
        host, "no row of table \"%s\" has a position in \"lat\" and \"lon\"; the first is %.*s",
        lookup->table, shown(first.size), first.data);
    if (weir_about(host)->endless)
        weir_log(host, WEIR_WARNING, "%s", complaint);
    else
        weir_fail(host, "%s", complaint);
}

static void match_position(struct lookup *lookup, weir_host *host, const weir_row *row) {
    double lat = degrees(host, lookup->on.items[0].field, row->record);
    double lon = degrees(host, lookup->on.items[1].field, row->record);
    double meters = lookup->nearest;
    const weir_record *found = weir_table_nearest(host, lookup->rows, lat, lon, &meters);
    if (found) {
        const weir_record *record = merged(&lookup->merge, host, row->record, found);
        weir_emit(host, row, weir_set(host, record, lookup->distance, weir_float(meters)));
        return;
    }
    if (!lookup->positions_checked)
        check_positions(lookup, host);
    miss(lookup, host, row);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct lookup *lookup = self;
    if (lookup->distance)
        for (size_t i = 0; i < count; i++)
            match_position(lookup, host, &rows[i]);
    else
        for (size_t i = 0; i < count; i += ROWS_AT_ONCE)
            match_keys(lookup, host, rows + i, count - i < ROWS_AT_ONCE ? count - i : ROWS_AT_ONCE);
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_PARALLEL,
    .name = "lookup",
    .summary = "Copies in the fields of a table's row, found by key or by position",
    .options = options,
    .self_size = sizeof(struct lookup),
    .configure = configure,
    .process = process,
};

WEIR_EXPORT(&plugin)

/* Keeps the columns of the output, and puts each record's fields in them. */
#include "csv.h"

enum {
    PLACEMENTS = 32
};

/* The column of each field of a shape, or -1. */
struct placement {
    const weir_shape *shape;
    int32_t *columns;
    size_t room;
    const weir_text *stranger; /* the first field that has no column */
};

/* Remembers placements for one call, during which every shape keeps its address. */
struct placer {
    weir_host *host;
    const weir_shape *header;
    struct placement known[PLACEMENTS];
};

static const struct placement *place(struct placer *placer, const weir_shape *shape) {
    uint64_t hash = (uintptr_t)shape * UINT64_C(0x9E3779B97F4A7C15);
    struct placement *placement = &placer->known[(hash >> 32) % PLACEMENTS];
    if (placement->shape == shape)
        return placement;
    if (placement->room < shape->count) {
        placement->room = 2 * (size_t)shape->count;
        placement->columns = weir_scratch(placer->host, placement->room * sizeof(int32_t));
    }
    placement->shape = shape;
    placement->stranger = NULL;
    for (size_t i = shape->count; i--;) {
        placement->columns[i] = weir_shape_find(placer->host, placer->header, shape->names[i]);
        if (placement->columns[i] < 0)
            placement->stranger = &shape->names[i];
    }
    return placement;
}

/* The header's names, then every use of a name that it lacks. */
struct name_list {
    weir_text *names;
    size_t count, room;
};

static void append(weir_host *host, struct name_list *list, const weir_text *names, size_t count) {
    if (list->count + count > list->room) {
        list->room = 2 * (list->count + count);
        weir_text *wider = weir_scratch(host, list->room * sizeof *wider);
        if (list->count)
            memcpy(wider, list->names, list->count * sizeof *wider);
        list->names = wider;
    }
    for (size_t i = 0; i < count; i++)
        list->names[list->count++] = names[i];
}

/* The shape with each of the names once, where it first stands. */
static const weir_shape *without_repeats(weir_host *host, struct name_list list) {
    const weir_shape *all = weir_shape_of(host, list.names, list.count);
    bool *taken = memset(weir_scratch(host, list.count), 0, list.count);
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++) {
        int32_t slot = weir_shape_find(host, all, list.names[i]);
        if (!taken[slot])
            list.names[count++] = list.names[i];
        taken[slot] = true;
    }
    return count == list.count ? all : weir_shape_of(host, list.names, count);
}

static weir_status widen_header(weir_host *host, weir_layout *layout, const weir_row *rows,
                                size_t count) {
    struct placer placer = {.host = host, .header = layout->header->shape};
    struct name_list list = {0};
    for (size_t i = 0; i < count; i++) {
        const weir_shape *shape = rows[i].record->shape;
        if (i && shape == rows[i - 1].record->shape)
            continue;
        const struct placement *placement = place(&placer, shape);
        if (placement->stranger && !list.count)
            append(host, &list, placer.header->names, placer.header->count);
        for (size_t slot = 0; placement->stranger && slot < shape->count; slot++)
            if (placement->columns[slot] < 0)
                append(host, &list, &shape->names[slot], 1);
    }
    if (list.count)
        csv_set_header(host, layout, without_repeats(host, list));
    if (layout->header->shape->count > CSV_MAX_COLUMNS)
        return weir_fail(host, "the records have over %d fields between them; set `columns`",
                         CSV_MAX_COLUMNS);
    return WEIR_OK;
}

weir_status csv_survey(void *self, weir_host *host, weir_layout *layout, const weir_row *rows,
                       size_t count) {
    const struct csv *csv = self;
    if (!count)
        return WEIR_OK;
    if (!layout->header) {
        csv_set_header(host, layout, csv->column_names ? csv->column_names : rows->record->shape);
        csv_set_mode(layout, (struct csv_mode){.separator = csv->default_separator});
    }
    return csv->grows ? widen_header(host, layout, rows, count) : WEIR_OK;
}

/* The record's values in the order of the columns; NULL if the row has been rejected. */
static const weir_value *arrange(struct placer *placer, const weir_row *row, weir_value *cells) {
    const weir_record *record = row->record;
    const struct placement *placement = place(placer, record->shape);
    if (placement->stranger) {
        weir_reject(placer->host, row,
                    "the field \"%.*s\" is not in the CSV header, which cannot widen once it is "
                    "written or left out; list the fields to write in `columns`",
                    (int)placement->stranger->size, placement->stranger->data);
        return NULL;
    }
    memset(cells, 0, placer->header->count * sizeof *cells);
    for (size_t slot = 0; slot < record->shape->count; slot++)
        cells[placement->columns[slot]] = record->values[slot];
    return cells;
}

static const weir_value *pick(const struct csv *csv, weir_host *host, const weir_record *record,
                              weir_value *cells) {
    for (size_t i = 0; i < csv->columns.count; i++)
        cells[i] = weir_get(host, csv->column_fields[i], record);
    return cells;
}

weir_status csv_encode(void *self, weir_host *host, const weir_layout *layout, const weir_row *rows,
                       size_t count) {
    const struct csv *csv = self;
    if (!count)
        return WEIR_OK;
    const weir_shape *header = csv->column_names ? csv->column_names : layout->header->shape;
    char separator = csv_mode_of(layout).separator;
    struct placer placer = {.host = host, .header = header};
    weir_value *room = weir_scratch(host, (header->count + 1) * sizeof *room);
    for (const weir_row *row = rows; row < rows + count; row++) {
        const weir_value *cells = row->record->values;
        if (csv->column_names)
            cells = pick(csv, host, row->record, room);
        else if (row->record->shape != header)
            cells = arrange(&placer, row, room);
        if (cells) {
            csv_write_row(csv, host, separator, cells, header->count);
            weir_end_row(host, row);
        }
    }
    return WEIR_OK;
}

void csv_begin(void *self, weir_host *host, const weir_layout *layout) {
    const struct csv *csv = self;
    if (layout->header)
        csv_write_header(csv, host, csv_mode_of(layout).separator, layout->header->shape);
    else if (csv->column_names)
        csv_write_header(csv, host, csv->default_separator, csv->column_names);
}

/* Columns are only ever added at the end, so an earlier row lacks just separators. */
size_t csv_revise(void *self, weir_host *host, const weir_layout *layout, weir_text bytes) {
    if (!bytes.size)
        return 0;
    struct csv_text text = {.end = text_end(bytes), .separator = csv_mode_of(layout).separator};
    size_t columns = layout->header->shape->count;
    for (const char *row = bytes.data;;) {
        size_t cells = 1;
        struct csv_cell cell = csv_scan_cell(&text, row, row);
        for (; cell.ending == CSV_SEPARATOR; cells++)
            cell = csv_scan_cell(&text, row, cell.stop + 1);
        if (cell.ending == CSV_PARTIAL)
            return (size_t)(row - bytes.data);

        size_t missing = cells < columns ? columns - cells : 0;
        bool lone_null = cells == 1 && !cell.text.size;
        if (!lone_null || !missing)
            weir_write(host, text_between(row, cell.stop));
        char *out = memset(weir_room(host, missing + 1), text.separator, missing);
        out[missing] = '\n';
        weir_wrote(host, out + missing + 1);
        row = cell.stop + 1;
    }
}

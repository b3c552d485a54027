#include "engine/batch.h"

#include "record/value.h"
#include "table/table.h"

struct batch *batch_new(void) {
    struct batch *batch = allocated(malloc(sizeof *batch));
    *batch = (struct batch){.owners = 1, .home = ANY_WORKER};
    return batch;
}

void batch_release(struct batch *batch) {
    if (!batch || atomic_fetch_sub_explicit(&batch->owners, 1, memory_order_acq_rel) > 1)
        return;
    for (size_t i = 0; i < batch->parents.count; i++)
        batch_release(batch->parents.items[i]);
    for (size_t i = 0; i < batch->pins.count; i++)
        table_unpin(batch->pins.items[i].version);
    if (batch->rows.capacity)
        free(batch->rows.items);
    if (batch->marks.capacity)
        free(batch->marks.items);
    free(batch->moments.items);
    free(batch->reading.opened.items);
    free(batch->reading.letters.items);
    free(batch->encoding.rows.items);
    free(batch->encoding.ends.items);
    free(batch->bytes.data);
    free(batch->parents.items);
    free(batch->pins.items);
    arena_free(&batch->arena);
    free(batch);
}

void batch_depend(struct batch *batch, struct batch *parent) {
    if (!batch->parents.count || batch->parents.items[batch->parents.count - 1] != parent)
        VECTOR_PUSH(batch->parents) = batch_retain(parent);
}

struct batch *batch_after(struct batch *parent) {
    struct batch *batch = batch_new();
    VECTOR_PUSH(batch->parents) = parent;
    batch->home = parent->home;
    batch->wave = parent->wave;
    batch->partial = parent->partial;
    batch->marks.items = parent->marks.items;
    batch->marks.count = parent->marks.count;
    return batch;
}

struct batch *batch_view(struct batch *parent) {
    struct batch *batch = batch_after(parent);
    batch->rows.items = parent->rows.items;
    batch->rows.count = parent->rows.count;
    return batch;
}

struct batch *batch_port(struct batch *batch, uint32_t port) {
    if (port == ANY_PORT || (port == WEIR_MAIN_PORT && !batch->has_side_rows))
        return batch;
    struct batch *chosen = batch_after(batch);
    for (size_t i = 0; batch->has_side_rows && i < batch->rows.count; i++) {
        weir_row row = batch->rows.items[i];
        if (row.port == port) {
            row.port = WEIR_MAIN_PORT;
            VECTOR_PUSH(chosen->rows) = row;
        }
    }
    return chosen;
}

row_list batch_take_rows(struct batch *batch) {
    row_list rows = batch->rows;
    batch->rows = (row_list){0};
    batch->error_count = 0;
    VECTOR_RESERVE(batch->rows, rows.count);
    return rows;
}

weir_value row_to_value(struct arena *arena, const weir_row *row) {
    weir_value *items = ARENA_NEW(arena, weir_value, 4);
    items[0] = weir_nested(row->record);
    items[1] = weir_int(row->time);
    items[2] = weir_int((int64_t)row->origin);
    items[3] = weir_int(row->port);
    return weir_array(items, 4);
}

weir_row row_from_value(struct arena *arena, weir_value value) {
    const weir_value *items = value.items;
    return (weir_row){value_copy(arena, items[0]).record, items[1].integer,
                      (uint64_t)items[2].integer, .port = (uint32_t)items[3].integer};
}

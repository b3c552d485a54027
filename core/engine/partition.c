#include "engine/partition.h"

#include "base/units.h"
#include "engine/emit.h"
#include "record/value.h"

enum {
    /* Large enough to make the cost of passing a batch between cores small, and small enough to
     * stay near a core with the records that are made of it. */
    CHUNK_SIZE = 256 * 1024,
    SHOWN_OF_LONG_RECORD = 1024,
};

static weir_value header_value(weir_layout layout) {
    return layout.header ? weir_nested(layout.header) : weir_null();
}

bool layout_keep(weir_layout *kept, weir_layout layout, struct pool *pool) {
    weir_layout old = *kept;
    *kept = layout;
    if (layout.header == old.header)
        return layout.mode != old.mode;
    if (layout.header)
        kept->header = value_keep(pool, header_value(layout)).record;
    value_discard(pool, header_value(old));
    return true;
}

weir_layout layout_copy(struct arena *arena, weir_layout layout) {
    if (layout.header)
        layout.header = value_copy(arena, header_value(layout)).record;
    return layout;
}

weir_value layout_to_value(struct arena *arena, weir_layout layout) {
    return RECORD(arena, {"mode", weir_int(layout.mode)}, {"header", header_value(layout)});
}

weir_layout layout_from_value(weir_value value) {
    weir_value header = value_member(value, "header");
    return (weir_layout){value_member(value, "mode").integer,
                         header.type == WEIR_RECORD ? header.record : NULL};
}

uint32_t partitions_open(struct partitions *partitions, uint64_t origin, bool untimed) {
    /* No two shards use one number, so that their states can be joined. */
    const weir_facts *facts = &partitions->framer->facts;
    while (++partitions->last_number % facts->shard_count != facts->shard)
        continue;
    VECTOR_PUSH(partitions->open) =
        (struct partition){partitions->last_number, origin, .untimed = untimed};
    return partitions->last_number;
}

static int compare_number(const void *number, const void *partition) {
    return ORDER_OF(*(const uint32_t *)number, ((const struct partition *)partition)->number);
}

struct partition *partitions_find(struct partitions *partitions, uint32_t number) {
    return partitions->open.count ? bsearch(&number, partitions->open.items, partitions->open.count,
                                            sizeof(struct partition), compare_number)
                                  : NULL;
}

static void set_capacity(weir_buffer *bytes, size_t capacity) {
    bytes->data = memory_grow(bytes->data, bytes->size, capacity + WEIR_PADDING);
    bytes->capacity = capacity;
}

char *partition_room(struct partition *partition, size_t *capacity) {
    weir_buffer *bytes = &partition->bytes;
    /* Doubling keeps the search for the end of a long record linear. */
    if (bytes->capacity < bytes->size + CHUNK_SIZE / 2)
        set_capacity(bytes, GREATER(2 * bytes->size, (size_t)CHUNK_SIZE));
    *capacity = bytes->capacity - bytes->size;
    return bytes->data + bytes->size;
}

static void reject_long_record(const struct partitions *partitions, struct partition *partition,
                               weir_text bytes) {
    weir_text shown = {bytes.data, LESSER(bytes.size, (size_t)SHOWN_OF_LONG_RECORD)};
    emit_error(partitions->framer, &(weir_row){.origin = partition->origin}, shown,
               "the record is longer than max_record, %s; this is its start",
               size_text((int64_t)partitions->max_record).text);
    partition->origin += text_count_lines(bytes);
    partition->lost = true;
}

/* The rest of a connection means nothing without its start. */
static bool set_aside(struct context *framer, struct partition *partition, weir_cut *cut) {
    weir_row place = {.origin = partition->origin};
    if (!partition->unreadable)
        emit_failure(framer, &place, cut->bytes);
    else if (cut->bytes.size)
        emit_error(framer, &place, cut->bytes, "the start of this connection could not be read");
    partition->unreadable = true;
    *cut = (weir_cut){.skip = cut->bytes.size};
    return true;
}

static bool frame(struct partitions *partitions, struct partition *partition, weir_cut *cut) {
    struct context *framer = partitions->framer;
    struct instance *format = context_head(framer);
    if (partition->unreadable)
        return set_aside(framer, partition, cut);
    weir_status status = format->plugin->frame(format->self, &format->host, cut);
    if (status >= WEIR_RETRY || framer->status != WEIR_OK) {
        context_check(framer, status);
        if (partition->untimed && framer->status == WEIR_FATAL)
            return set_aside(framer, partition, cut);
        problem_set(
            &framer->failure, "%s (in %s)", framer->failure.text,
            labels_where(&framer->step->engine->labels, framer->scratch, partition->origin, false));
        return false;
    }
    if (cut->skip > cut->bytes.size || cut->length > cut->bytes.size - cut->skip)
        return context_fail(framer, "the format cut more bytes than there are");
    layout_keep(&partition->layout, cut->layout, &framer->pool);
    partition->lost = cut->lost;
    return true;
}

/* The batch takes the buffer, and the partition keeps only what is left, in no more room than that
 * needs: there may be thousands of partitions. */
static void hand_over(struct partition *partition, struct batch *out, weir_text rest) {
    out->bytes = partition->bytes;
    partition->bytes = (weir_buffer){0};
    if (rest.size) {
        set_capacity(&partition->bytes, rest.size);
        memcpy(partition->bytes.data, rest.data, partition->bytes.size = rest.size);
    }
}

static void close_partition(struct partitions *partitions, struct partition *partition) {
    layout_keep(&partition->layout, (weir_layout){0}, &partitions->framer->pool);
    free(partition->bytes.data);
    const struct partition *end = partitions->open.items + --partitions->open.count;
    memmove(partition, partition + 1, (size_t)(end - partition) * sizeof *partition);
}

void partitions_cut(struct partitions *partitions, struct partition *partition, struct batch *out,
                    bool last, bool waiting) {
    if (!partition->bytes.data)
        set_capacity(&partition->bytes, 0);
    weir_text bytes = buffer_text(&partition->bytes);
    memset(partition->bytes.data + bytes.size, 0, WEIR_PADDING);
    weir_cut cut = {sizeof cut,
                    last && !partition->broken,
                    partition->lost,
                    waiting || partition->broken,
                    bytes,
                    partition->layout,
                    .max_record = partitions->max_record};
    struct reading *reading = &out->reading;
    reading->partition = partition->untimed ? 0 : partition->number;
    reading->chunk.origin = partition->origin;
    context_direct(partitions->framer, out);
    if (!frame(partitions, partition, &cut))
        return;

    partition->origin += text_count_lines((weir_text){bytes.data, cut.skip});
    reading->chunk = (weir_chunk){sizeof(weir_chunk),
                                  {bytes.data + cut.skip, cut.length},
                                  layout_copy(&out->arena, partition->layout),
                                  partition->origin,
                                  partitions->max_record};
    reading->line_count = text_count_lines(reading->chunk.bytes);
    partition->origin += reading->line_count;
    weir_text rest = {bytes.data + cut.skip + cut.length, bytes.size - cut.skip - cut.length};
    /* A line's ending does not count as part of its record. */
    if (rest.size > partitions->max_record + strlen("\r\n")) {
        reject_long_record(partitions, partition, rest);
        rest.size = 0;
    }
    if (partition->broken && rest.size)
        emit_error(partitions->framer, &(weir_row){.origin = partition->origin}, rest,
                   "the connection broke off inside this record");
    if (rest.size < bytes.size || bytes.size < CHUNK_SIZE / 2)
        hand_over(partition, out, rest);
    partition->undecided = rest.size && !waiting;
    reading->closed = last && !partition->untimed;
    if (last)
        close_partition(partitions, partition);
}

weir_value partitions_save(const struct partitions *partitions, struct arena *arena) {
    weir_value *items = ARENA_NEW(arena, weir_value, partitions->open.count);
    for (size_t i = 0; i < partitions->open.count; i++) {
        const struct partition *partition = &partitions->open.items[i];
        items[i] =
            RECORD(arena, {"number", weir_int(partition->number)},
                   {"origin", weir_int((int64_t)partition->origin)},
                   {"bytes", weir_string(buffer_text(&partition->bytes))},
                   {"layout", layout_to_value(arena, partition->layout)},
                   {"lost", weir_bool(partition->lost)}, {"untimed", weir_bool(partition->untimed)},
                   {"unreadable", weir_bool(partition->unreadable)});
    }
    return RECORD(arena, {"last", weir_int(partitions->last_number)},
                  {"open", weir_array(items, partitions->open.count)});
}

void partitions_restore(struct partitions *partitions, weir_value saved) {
    partitions->last_number = (uint32_t)value_member(saved, "last").integer;
    weir_value open = value_member(saved, "open");
    for (size_t i = 0; i < open.size; i++) {
        weir_value item = open.items[i];
        weir_text bytes = weir_bytes(value_member(item, "bytes"));
        struct partition partition = {(uint32_t)value_member(item, "number").integer,
                                      (uint64_t)value_member(item, "origin").integer,
                                      .untimed = value_member(item, "untimed").integer,
                                      .unreadable = value_member(item, "unreadable").integer,
                                      .lost = value_member(item, "lost").integer,
                                      .undecided = bytes.size};
        set_capacity(&partition.bytes, bytes.size);
        put_bytes(partition.bytes.data, bytes.data, partition.bytes.size = bytes.size);
        layout_keep(&partition.layout, layout_from_value(value_member(item, "layout")),
                    &partitions->framer->pool);
        VECTOR_PUSH(partitions->open) = partition;
    }
}

void partitions_free(struct partitions *partitions) {
    for (size_t i = 0; i < partitions->open.count; i++)
        free(partitions->open.items[i].bytes.data);
    free(partitions->open.items);
}

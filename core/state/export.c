#include "state/export.h"

#include "base/time_text.h"
#include "record/json_write.h"
#include "record/value.h"
#include "state/snapshot.h"

/* One version of a key. Of those with the same space and key, the last counts. */
struct line {
    weir_text space, key, json; /* no JSON if the key was removed */
    size_t order;
};

struct export {
    weir_value notes;
    const char *space;
    struct shaper shaper;
    struct arena arena;
    VECTOR(struct line) lines;
    weir_buffer json;
};

/* State may hold any bytes, and JSON only UTF-8. */
static weir_value printable(struct arena *arena, weir_value value) {
    if (value.type == WEIR_TEXT)
        return weir_string(text_made_utf8(arena, weir_bytes(value)));
    if (value.type < WEIR_ARRAY)
        return value;
    value = value_copy(arena, value);
    bool array = value.type == WEIR_ARRAY;
    weir_value *items = (weir_value *)(array ? value.items : value.record->values);
    for (size_t i = 0; i < (array ? value.size : value.record->shape->count); i++)
        items[i] = printable(arena, items[i]);
    return value;
}

static weir_value time_value(struct arena *arena, int64_t time) {
    return value_string(arena_string(arena, weir_str(time_text(time).text)));
}

static weir_value key_value(struct arena *arena, weir_text key) {
    size_t count = 0;
    while (key_field(key, count).type != WEIR_ABSENT)
        count++;
    weir_value *fields = ARENA_NEW(arena, weir_value, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = key_field(key, i);
    return count == 1 ? *fields : weir_array(fields, count);
}

static weir_value timers_value(struct arena *arena, const struct saved_entry *entry) {
    static const char *const clocks[CLOCK_COUNT] = {"event", "wall", "quiet"};
    size_t count = 0;
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        count += entry->timers[clock].count;
    weir_value *items = ARENA_NEW(arena, weir_value, count), *item = items;
    for (int clock = 0; clock < CLOCK_COUNT; clock++) {
        for (size_t i = 0; i < entry->timers[clock].count; i++) {
            int64_t time = entry->timers[clock].items[i].time;
            bool is_date = clock != WEIR_QUIET_CLOCK && time < WEIR_TIME_END - 1;
            *item++ = RECORD(arena, {"clock", value_string(clocks[clock])},
                             {"time", is_date ? time_value(arena, time) : weir_int(time)});
        }
    }
    return weir_array(items, count);
}

static void write_entry(weir_buffer *json, struct arena *arena, weir_text space,
                        const struct saved_entry *entry) {
    weir_value timers = timers_value(arena, entry);
    if (!entry->live && !timers.size && !entry->row_count)
        return;
    size_t slice_count = 0;
    while (entry->live >> slice_count)
        slice_count++;
    weir_value *held = ARENA_NEW(arena, weir_value, entry->row_count);
    for (size_t i = 0; i < entry->row_count; i++)
        held[i] = weir_nested(entry->rows[i].held.row.record);
    struct member members[6] = {{"stage", weir_string(space)},
                                {"key", key_value(arena, entry->key)},
                                {"state", slice_count ? entry->slices[0] : weir_null()}};
    size_t count = 3;
    if (slice_count > 1)
        members[count++] =
            (struct member){"children", weir_array(entry->slices + 1, slice_count - 1)};
    if (timers.size)
        members[count++] = (struct member){"timers", timers};
    if (entry->row_count)
        members[count++] = (struct member){"held", weir_array(held, entry->row_count)};
    json_write(json, printable(arena, value_record(arena, members, count)));
    buffer_add_byte(json, '\n');
}

static bool take_block(void *data, const struct block *block, struct problem *problem) {
    struct export *export = data;
    if (!snapshot_needs(export->notes, block) ||
        (export->space && !text_is(block->space, export->space)))
        return true;
    weir_text space = arena_text(&export->arena, block->space);
    struct arena scratch = {0};
    struct unpacker unpacker = {block->bytes, &export->shaper, &scratch};
    while (unpacker.rest.size) {
        struct saved_entry entry;
        snapshot_read_entry(&unpacker, &entry);
        if (unpacker.damaged)
            break;
        export->json.size = 0;
        write_entry(&export->json, &scratch, space, &entry);
        struct line line = {space, arena_text(&export->arena, entry.key),
                            arena_text(&export->arena, buffer_text(&export->json)),
                            export->lines.count};
        VECTOR_PUSH(export->lines) = line;
    }
    arena_free(&scratch);
    return !unpacker.damaged || FAIL(problem, "the state of %s cannot be read", space.data);
}

static int compare_keys(const struct line *a, const struct line *b) {
    int order = text_compare(a->space, b->space);
    return order ? order : text_compare(a->key, b->key);
}

static int compare_lines(const void *left, const void *right) {
    const struct line *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : ORDER_OF(a->order, b->order);
}

bool state_export(const struct vault *vault, const char *space, FILE *out,
                  struct problem *problem) {
    struct export export = {vault->notes, space};
    bool read = vault_read(vault, take_block, &export, problem);
    const struct line *lines = export.lines.items;
    size_t count = read ? export.lines.count : 0;
    if (count)
        qsort(export.lines.items, count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || compare_keys(&lines[i], &lines[i + 1]))
            (void)fwrite(lines[i].json.data, 1, lines[i].json.size, out);
    free(export.lines.items);
    free(export.json.data);
    arena_free(&export.arena);
    return read;
}

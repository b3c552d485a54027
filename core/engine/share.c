#include "engine/share.h"

/* A key and an abridged record's values follow it. */
struct __attribute__((packed)) packed_row {
    uint64_t hash, origin;
    int64_t time;
    const void *record; /* or just its shape, if it is abridged */
    uint32_t position, number;
    uint16_t port;
    bool abridged;
};

/* Short text is its size, its type and hints, and its bytes. The key's own text has THE_KEY for a
 * size, and no bytes. Any other value is WHOLE and itself. */
enum {
    WHOLE = UINT8_MAX,
    THE_KEY = WHOLE - 1,
    VALUE_ROOM = 2 + THE_KEY,
    HINT_SHIFT = 4,
};

enum {
    ROWS_AHEAD = 8,
    ROWS_AT_ONCE = 16,
    LEAD = 24 * CACHE_LINE, /* how far ahead lines are asked for */
};

struct share share_list(struct arena *arena, struct selection selection) {
    struct keyed_row *rows = arena_take(arena, selection.count * sizeof *rows);
    for (size_t i = 0; i < selection.count; i++) {
        uint32_t number = selection.numbers[i];
        rows[i] = (struct keyed_row){selection.rows[number], selection.keys[number], number};
    }
    return (struct share){selection.count, rows, selection.count};
}

/* Numbers vary in length, so up to eight bytes are copied with no branch on how many. */
static inline char *put_short(char *out, const char *bytes, size_t size) {
    if (size < 2 || size > 8)
        return put_bytes(out, bytes, size);
    size_t offsets[] = {0, LESSER(size - 2, 2U), LESSER(size - 2, 4U), size - 2};
#pragma GCC unroll 4
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        memcpy(out + offsets[i], bytes + offsets[i], 2);
    return out + size;
}

static inline char *pack_whole(char *out, weir_value value) {
    *out = (char)WHOLE;
    memcpy(out + 1, &value, sizeof value);
    return out + 1 + sizeof value;
}

static inline char *pack_key(char *out, weir_text key) {
    if (key.size >= THE_KEY)
        return pack_whole(out, weir_string(key));
    out[0] = (char)key.size;
    out[1] = WEIR_TEXT;
    return put_short(out + 2, key.data, key.size);
}

static inline char *pack_item(char *out, weir_value value, weir_text key) {
    if ((value.type != WEIR_TEXT && value.type != WEIR_DIGITS) || value.size >= THE_KEY)
        return pack_whole(out, value);
    out[1] = (char)(value.type | (value.hints & WEIR_PLAIN) << HINT_SHIFT);
    if (value.text == key.data && value.size == key.size) {
        out[0] = (char)THE_KEY;
        return out + 2;
    }
    out[0] = (char)value.size;
    return put_short(out + 2, value.text, value.size);
}

static inline const char *unpack_item(const char *at, weir_text key, weir_value *value) {
    uint8_t size = (uint8_t)at[0], kind = (uint8_t)at[1];
    if (size == WHOLE) {
        memcpy(value, at + 1, sizeof *value);
        return at + 1 + sizeof *value;
    }
    *value = (weir_value){.text = size == THE_KEY ? key.data : at + 2,
                          .size = size == THE_KEY ? (uint32_t)key.size : size,
                          .type = kind & ((1 << HINT_SHIFT) - 1),
                          .hints = kind >> HINT_SHIFT};
    return at + 2 + (size == THE_KEY ? 0 : size);
}

/* With a shape, the record is abridged to the values in `slots`. */
static inline char *pack_row(char *out, const weir_row *row, struct key key, uint32_t number,
                             const weir_shape *shape, const uint32_t *slots) {
    const weir_record *whole = row->record;
    const uint32_t *end = slots + (shape ? shape->count : 0);
    prefetch_to_write(out + LEAD);
    prefetch_to_write(out + LEAD + CACHE_LINE);
    *(struct packed_row *)out = (struct packed_row){
        key.hash,      row->origin, row->time,           shape ? (const void *)shape : whole,
        row->position, number,      (uint16_t)row->port, shape};
    out = pack_key(out + sizeof(struct packed_row), key.text);
    for (; slots < end; slots++)
        out = pack_item(out, whole->values[*slots], key.text);
    return out;
}

struct share share_pack(weir_buffer *bytes, struct selection selection,
                        struct projection *projection) {
    size_t start = bytes->size, room = 0;
    const weir_shape *from = NULL, *shape = NULL;
    const uint32_t *slots = NULL;
    for (size_t i = 0; i < selection.count; i++) {
        uint32_t number = selection.numbers[i];
        const weir_row *row = &selection.rows[number];
        uint32_t later = selection.numbers[LESSER(i + ROWS_AHEAD, selection.count - 1)];
        row_prefetch(selection.rows[later].record, selection.keys[later]);
        if (row->record->shape != from) {
            const struct cutting *cutting = projection_cutting(projection, row->record);
            from = row->record->shape;
            shape = cutting ? cutting->record->shape : NULL;
            slots = cutting ? cutting->slots : NULL;
            room = sizeof(struct packed_row) + (1 + (shape ? shape->count : 0)) * VALUE_ROOM;
        }
        buffer_wrote(bytes, pack_row(buffer_room(bytes, room), row, selection.keys[number], number,
                                     shape, slots));
    }
    return (struct share){selection.count, .packed.size = bytes->size - start};
}

static inline const char *unpack_row(const char *at, struct arena *arena, struct keyed_row *row) {
    const struct packed_row *packed = (const struct packed_row *)at;
    weir_value key;
    at = unpack_item(at + sizeof *packed, (weir_text){0}, &key);
    weir_record *abridged = packed->abridged ? record_new(arena, packed->record) : NULL;
    for (size_t slot = 0; abridged && slot < abridged->shape->count; slot++)
        at = unpack_item(at, weir_bytes(key), &abridged->values[slot]);
    *row = (struct keyed_row){{abridged ? abridged : packed->record, packed->time, packed->origin,
                               packed->position, packed->port},
                              {weir_bytes(key), packed->hash},
                              packed->number};
    return at;
}

void share_unpack(struct share *share, struct arena *arena) {
    const char *at = share->packed.data, *end = at + share->packed.size, *asked = at + LEAD;
    if (!share->rows) {
        share->rows = arena_take(arena, share->count * sizeof *share->rows);
        asked = at;
    }
    for (size_t last = LESSER(share->ready + ROWS_AT_ONCE, share->count); share->ready < last;) {
        for (; asked < at + LEAD + CACHE_LINE && asked < end; asked += CACHE_LINE)
            __builtin_prefetch(asked);
        at = unpack_row(at, arena, &share->rows[share->ready++]);
    }
    share->packed = (weir_text){at, (size_t)(end - at)};
}

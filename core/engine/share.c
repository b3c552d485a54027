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

/* Short text is its size, its type and hints, and its bytes. Any other value is WHOLE and itself.
 */
enum {
    WHOLE = UINT8_MAX,
    VALUE_ROOM = 2 + WHOLE,
    HINT_SHIFT = 4,
};

static inline char *pack_item(char *out, weir_value value) {
    if ((value.type != WEIR_TEXT && value.type != WEIR_DIGITS) || value.size >= WHOLE) {
        *out = (char)WHOLE;
        return mempcpy(out + 1, &value, sizeof value);
    }
    out[0] = (char)value.size;
    out[1] = (char)(value.type | (value.hints & WEIR_PLAIN) << HINT_SHIFT);
    return put_bytes(out + 2, value.text, value.size);
}

static inline const char *unpack_item(const char *at, weir_value *value) {
    uint8_t size = (uint8_t)at[0], kind = (uint8_t)at[1];
    if (size == WHOLE) {
        memcpy(value, at + 1, sizeof *value);
        return at + 1 + sizeof *value;
    }
    *value = (weir_value){.text = at + 2,
                          .size = size,
                          .type = kind & ((1 << HINT_SHIFT) - 1),
                          .hints = kind >> HINT_SHIFT};
    return at + 2 + size;
}

void share_pack(weir_buffer *bytes, const struct keyed_row *row, struct projection *projection) {
    const weir_record *whole = row->row.record;
    const struct cutting *cutting = projection_cutting(projection, whole);
    const weir_shape *shape = cutting ? cutting->record->shape : NULL;
    size_t count = shape ? shape->count : 0;
    char *out = buffer_room(bytes, sizeof(struct packed_row) + (count + 1) * VALUE_ROOM);
    *(struct packed_row *)out =
        (struct packed_row){row->key.hash,           row->row.origin,
                            row->row.time,           shape ? (const void *)shape : whole,
                            row->row.position,       (uint32_t)row->number,
                            (uint16_t)row->row.port, shape};
    out = pack_item(out + sizeof(struct packed_row), weir_string(row->key.text));
    for (size_t i = 0; i < count; i++)
        out = pack_item(out, whole->values[cutting->slots[i]]);
    buffer_wrote(bytes, out);
}

const struct keyed_row *share_rows(const struct share *share, struct arena *arena) {
    if (share->rows)
        return share->rows;
    for (size_t offset = 0; offset < share->packed.size; offset += CACHE_LINE)
        __builtin_prefetch(share->packed.data + offset);
    struct keyed_row *rows = arena_take(arena, share->count * sizeof *rows);
    const char *at = share->packed.data;
    for (size_t i = 0; i < share->count; i++) {
        const struct packed_row *packed = (const struct packed_row *)at;
        weir_value key;
        at = unpack_item(at + sizeof *packed, &key);
        weir_record *abridged = packed->abridged ? record_new(arena, packed->record) : NULL;
        for (size_t slot = 0; abridged && slot < abridged->shape->count; slot++)
            at = unpack_item(at, &abridged->values[slot]);
        rows[i] = (struct keyed_row){{abridged ? abridged : packed->record, packed->time,
                                      packed->origin, packed->position, packed->port},
                                     {weir_bytes(key), packed->hash},
                                     packed->number};
    }
    return rows;
}

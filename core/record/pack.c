#include "record/pack.h"

#include <endian.h>

/* A value begins with its weir_type, or with one of these. */
enum {
    TAG_PLAIN_TEXT = 16,
    TAG_NEW_SHAPE = 32,
    TAG_KNOWN_SHAPE = 64
};

/* State and an error's wrapping add levels to the deepest record. */
enum {
    DEEPEST = 4 * WEIR_MAX_DEPTH
};

void pack_unsigned(struct packer *packer, uint64_t number) {
    char *at = buffer_room(&packer->out, 10);
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    buffer_wrote(&packer->out, at);
}

void pack_signed(struct packer *packer, int64_t number) {
    pack_unsigned(packer, number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1);
}

void pack_bytes(struct packer *packer, weir_text bytes) {
    pack_unsigned(packer, bytes.size);
    buffer_add(&packer->out, bytes);
}

static void pack_record(struct packer *packer, const weir_record *record) {
    const weir_shape *shape = record->shape;
    size_t place = shape_bucket(shape, 0, PACK_SHAPE_BITS);
    if (packer->shapes[place] == shape) {
        pack_unsigned(packer, TAG_KNOWN_SHAPE + place);
    } else {
        packer->shapes[place] = shape->lasting ? shape : NULL;
        pack_unsigned(packer, TAG_NEW_SHAPE + place);
        pack_unsigned(packer, shape->count);
        for (size_t i = 0; i < shape->count; i++)
            pack_bytes(packer, shape->names[i]);
    }
    for (size_t i = 0; i < shape->count; i++)
        pack_value(packer, record->values[i]);
}

void pack_value(struct packer *packer, weir_value value) {
    if (value.type == WEIR_RECORD) {
        pack_record(packer, value.record);
        return;
    }
    bool plain = value.type == WEIR_TEXT && (value.hints & WEIR_PLAIN);
    buffer_add_byte(&packer->out, (char)(plain ? TAG_PLAIN_TEXT : value.type));
    if (value.type == WEIR_BOOL || value.type == WEIR_INT) {
        pack_signed(packer, value.integer);
    } else if (value.type == WEIR_FLOAT) {
        uint64_t bits = htole64((uint64_t)value.integer);
        buffer_add(&packer->out, (weir_text){(const char *)&bits, sizeof bits});
    } else if (value.type == WEIR_ARRAY) {
        pack_unsigned(packer, value.size);
        for (size_t i = 0; i < value.size; i++)
            pack_value(packer, value.items[i]);
    } else if (value.type >= WEIR_DIGITS) {
        pack_bytes(packer, weir_bytes(value));
    }
}

static weir_value damage(struct unpacker *unpacker) {
    unpacker->damaged = true;
    unpacker->rest.size = 0;
    return weir_null();
}

/* NULL if there are not so many. */
static const char *take(struct unpacker *unpacker, size_t size) {
    if (size > unpacker->rest.size) {
        damage(unpacker);
        return NULL;
    }
    const char *bytes = unpacker->rest.data;
    unpacker->rest = (weir_text){bytes + size, unpacker->rest.size - size};
    return bytes;
}

uint64_t unpack_unsigned(struct unpacker *unpacker) {
    uint64_t number = 0;
    const char *byte;
    for (unsigned shift = 0; shift < 64 && (byte = take(unpacker, 1)); shift += 7) {
        number |= (uint64_t)(*byte & 0x7F) << shift;
        if (!(*byte & 0x80))
            return number;
    }
    damage(unpacker);
    return 0;
}

size_t unpack_count(struct unpacker *unpacker) {
    uint64_t count = unpack_unsigned(unpacker);
    if (count <= unpacker->rest.size)
        return (size_t)count;
    damage(unpacker);
    return 0;
}

int64_t unpack_signed(struct unpacker *unpacker) {
    uint64_t number = unpack_unsigned(unpacker);
    return (int64_t)(number & 1 ? ~(number >> 1) : number >> 1);
}

weir_text unpack_bytes(struct unpacker *unpacker) {
    size_t size = unpack_count(unpacker);
    return (weir_text){size ? take(unpacker, size) : "", size};
}

static weir_value unpack_nested(struct unpacker *unpacker, unsigned depth);

static const weir_shape *unpack_shape(struct unpacker *unpacker) {
    size_t count = unpack_count(unpacker);
    weir_text *names = ARENA_NEW(unpacker->arena, weir_text, count);
    for (size_t i = 0; i < count; i++)
        names[i] = unpack_bytes(unpacker);
    return shape_of(unpacker->shaper, unpacker->arena, names, count);
}

static void unpack_items(struct unpacker *unpacker, weir_value *items, size_t count,
                         unsigned depth) {
    for (size_t i = 0; i < count; i++)
        items[i] = unpack_nested(unpacker, depth + 1);
}

static weir_value unpack_record(struct unpacker *unpacker, uint64_t tag, unsigned depth) {
    const weir_shape **place = &unpacker->shapes[tag % COUNT_OF(unpacker->shapes)];
    if (tag < TAG_KNOWN_SHAPE)
        *place = unpack_shape(unpacker);
    const weir_shape *shape = *place;
    if (!shape || shape->count > unpacker->rest.size)
        return damage(unpacker);
    weir_record *record = record_new(unpacker->arena, shape);
    unpack_items(unpacker, record->values, shape->count, depth);
    return weir_nested(record);
}

static weir_value unpack_nested(struct unpacker *unpacker, unsigned depth) {
    uint64_t tag = unpack_unsigned(unpacker);
    if (unpacker->damaged || depth > DEEPEST)
        return damage(unpacker);
    if (tag >= TAG_NEW_SHAPE)
        return unpack_record(unpacker, tag, depth);
    switch (tag) {
    case WEIR_ABSENT:
    case WEIR_NULL:
        return (weir_value){.type = (uint16_t)tag};
    case WEIR_BOOL:
    case WEIR_INT:
        return (weir_value){.integer = unpack_signed(unpacker), .type = (uint16_t)tag};
    case WEIR_FLOAT: {
        uint64_t bits = 0;
        const char *bytes = take(unpacker, sizeof bits);
        if (bytes)
            memcpy(&bits, bytes, sizeof bits);
        return (weir_value){.integer = (int64_t)le64toh(bits), .type = WEIR_FLOAT};
    }
    case WEIR_DIGITS:
    case WEIR_TEXT:
    case TAG_PLAIN_TEXT: {
        weir_value value = weir_string(unpack_bytes(unpacker));
        value.type = tag == WEIR_DIGITS ? WEIR_DIGITS : WEIR_TEXT;
        value.hints = tag == TAG_PLAIN_TEXT ? WEIR_PLAIN : 0;
        return value;
    }
    case WEIR_ARRAY: {
        size_t count = unpack_count(unpacker);
        weir_value *items = arena_take(unpacker->arena, count * sizeof *items);
        unpack_items(unpacker, items, count, depth);
        return weir_array(items, count);
    }
    default:
        return damage(unpacker);
    }
}

weir_value unpack_value(struct unpacker *unpacker) {
    return unpack_nested(unpacker, 0);
}

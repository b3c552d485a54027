/* Finding where JSON values end, many bytes at a time. These read into the padding behind `end`. */
#ifndef RECORD_JSON_SCAN_H
#define RECORD_JSON_SCAN_H

#include <weir/plugin.h>
#include <weir/vector.h>

#include "base/number.h"
#include "base/text.h"

enum {
    VECTOR_SIZE = sizeof(weir_vector),
    STOP_WINDOW = 64,
};

_Static_assert(STOP_WINDOW <= WEIR_PADDING, "a window may start at the text's end");

static inline unsigned first_bit(uint64_t bits) {
    return (unsigned)__builtin_ctzll(bits);
}

/* How many of the next 16 bytes are whole characters that a string holds as they are. It also stops
 * at the rare ones whose second byte needs a closer look. */
static inline size_t plain_prefix(const char *at) {
    weir_vector bytes = weir_vector_at(at);
    uint64_t stops = weir_bits((bytes < ' ') | (bytes == '"') | (bytes == '\\')) | 1 << VECTOR_SIZE;
    uint64_t high = weir_bits((weir_matches)bytes);
    if (!(high & (stops - 1) & ~stops))
        return first_bit(stops);
    uint64_t followers = weir_bits((weir_matches)bytes < (int8_t)0xC0);
    uint64_t of_two = weir_bits(bytes - 0xC2 <= 0xDF - 0xC2);
    uint64_t of_three = weir_bits((bytes - 0xE1 <= 0xEF - 0xE1) & (bytes != 0xED));
    uint64_t leads = of_two | of_three, expected = leads << 1 | of_three << 2;
    unsigned stop = first_bit(stops | (followers ^ expected) | (high & ~(leads | followers)));
    if (!(expected >> stop & 1))
        return stop;
    return 63 - (unsigned)__builtin_clzll(leads & ((UINT64_C(1) << stop) - 1));
}

/* A bit for each of the next 16 bytes that is no ASCII, or that a string cannot hold as it is. */
static inline uint64_t ascii_stops(const char *at) {
    weir_vector bytes = weir_vector_at(at);
    return weir_bits(((weir_matches)bytes < ' ') | (bytes == '"') | (bytes == '\\'));
}

/* Most strings are short. The others take whole windows, so that their length is seldom guessed. */
static inline const char *ascii_end(const char *at, const char *end) {
    uint64_t stops = ascii_stops(at);
    for (size_t step = VECTOR_SIZE; !stops; step = STOP_WINDOW) {
        if ((at += step) >= end)
            return end;
#pragma GCC unroll 4
        for (size_t i = 0; i < STOP_WINDOW; i += VECTOR_SIZE)
            stops |= ascii_stops(at + i) << i;
    }
    return LESSER(at + first_bit(stops), end);
}

/* Stops at a quote, a backslash, a control character, or a byte that is not UTF-8. */
static inline const char *plain_text_end(const char *at, const char *end) {
    if (!(*(at = ascii_end(at, end)) & 0x80))
        return at;
    while (at < end) {
        size_t length = plain_prefix(at);
        if (length < VECTOR_SIZE && !(at[length] & 0x80))
            return LESSER(at + length, end);
        if (!length && !(length = utf8_length(at, end)))
            return at;
        at += length;
    }
    return end;
}

/* A bit for each of the next 64 bytes that could end an object's value. */
static inline uint64_t value_stops(const char *at) {
    uint64_t stops = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < STOP_WINDOW; i += VECTOR_SIZE) {
        weir_vector bytes = weir_vector_at(at + i);
        stops |= weir_bits((bytes == ',') | (bytes == '}')) << i;
    }
    return stops;
}

/* Whether these bytes, 16 at most, are an integer or a fraction with no exponent. */
static inline bool is_simple_number(const char *at, size_t size) {
    if (size == 1)
        return is_digit(*at);
    weir_vector bytes = weir_vector_at(at);
    uint32_t end = UINT32_C(1) << size, sign = *at == '-', first = sign + 1;
    uint32_t digits = (uint32_t)weir_bits(bytes - '0' < 10) & (end - 1);
    uint32_t point = (end - 1) ^ digits ^ sign;
    /* A point is the one other byte, with a digit on each side. A leading zero stands alone. */
    return !((point & ((point - 1) | ~(uint32_t)weir_bits(bytes == '.'))) |
             (~digits & (end >> 1 | first)) | (digits >> 1 & first & weir_bits(bytes == '0')));
}

/* Reads a short number or a short string with no escapes, if it takes exactly `size` bytes. */
static inline bool read_simple_value(const char *at, size_t size, weir_value *value) {
    if (*at != '"') {
        *value = (weir_value){.text = at, .size = (uint32_t)size, .type = WEIR_DIGITS};
        return size <= VECTOR_SIZE && is_simple_number(at, size);
    }
    size -= 2;
    *value = (weir_value){
        .text = at + 1, .size = (uint32_t)size, .type = WEIR_TEXT, .hints = WEIR_PLAIN};
    if (size >= 2 * (size_t)VECTOR_SIZE || at[size + 1] != '"')
        return false;
    size_t plain = plain_prefix(at + 1);
    return plain == size || plain + plain_prefix(at + 1 + plain) == size;
}

#endif

/* Scanning text eight bytes at a time. A test gives a word with the top bit set in the first byte
 * that matches; what it says of later bytes may be wrong. */
#ifndef BASE_WORD_H
#define BASE_WORD_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t word_at(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

static inline uint64_t pair_at(const char *bytes) {
    uint16_t pair;
    memcpy(&pair, bytes, sizeof pair);
    return le16toh(pair);
}

/* Bytes below `limit`, which is at most 128. */
static inline uint64_t word_below(uint64_t word, uint8_t limit) {
    return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

static inline uint64_t word_equal(uint64_t word, uint8_t byte) {
    return word_below(word ^ EACH_BYTE(byte), 1);
}

static inline uint64_t word_not_digit(uint64_t word) {
    word ^= EACH_BYTE('0');
    return ((word + EACH_BYTE(0x80 - 10)) | word) & EACH_BYTE(0x80);
}

/* What JSON cannot have bare in a string. */
static inline uint64_t word_needs_escape(uint64_t word) {
    return word_below(word, ' ') | word_equal(word, '"') | word_equal(word, '\\');
}

static inline unsigned word_first(uint64_t matches) {
    return (unsigned)__builtin_ctzll(matches) / 8;
}

#endif

/* What the text formats share: scanning eight bytes at a time, and the checks on any record. */
#ifndef BYTES_H
#define BYTES_H

#include <endian.h>

#include <weir.h>

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))
#define TOP_BITS EVERY_BYTE(0x80)

#define UTF8_BOM "\xEF\xBB\xBF"
enum {
    BOM_SIZE = sizeof UTF8_BOM - 1
};

#define NOT_UTF8 "not UTF-8; set the source's `encoding`, such as \"windows-1252\""

static inline weir_text text_between(const char *start, const char *end) {
    return (weir_text){start, (size_t)(end - start)};
}

static inline const char *text_end(weir_text text) {
    return text.data + text.size;
}

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static inline bool is_letter(char byte) {
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

static inline bool is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

static inline weir_text trim_blanks(weir_text text) {
    while (text.size && is_blank(text.data[0]))
        text.data++, text.size--;
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

static inline const char *skip_bom(const char *at, const char *end) {
    return end - at >= BOM_SIZE && memcmp(at, UTF8_BOM, BOM_SIZE) == 0 ? at + BOM_SIZE : at;
}

/* Where `byte` next stands, or `end`. */
static inline const char *find_byte(const char *at, const char *end, char byte) {
    const char *found = memchr(at, byte, (size_t)(end - at));
    return found ? found : end;
}

/* Eight bytes, the first of them lowest. */
static inline uint64_t load_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

/* The top bit of each byte of `word` that equals `byte`. */
static inline uint64_t bytes_equal(uint64_t word, char byte) {
    word ^= EVERY_BYTE(byte);
    return ~(((word & ~TOP_BITS) + ~TOP_BITS) | word) & TOP_BITS;
}

static inline size_t count_matches(uint64_t matches) {
    return (size_t)((matches >> 7) * EVERY_BYTE(1) >> 56);
}

static inline size_t count_byte(const char *at, const char *end, char byte) {
    size_t count = 0;
    for (; end - at >= 8; at += 8)
        count += count_matches(bytes_equal(load_word(at), byte));
    for (; at < end; at++)
        count += *at == byte;
    return count;
}

/* Whether too little of a stream has come to see if it starts with a byte-order mark or the like.
 */
bool may_become_bom(const weir_cut *cut);

/* Fails the run if a stream that starts with these bytes is UTF-16, UTF-32 or a workbook. */
weir_status refuse_foreign_input(weir_host *host, weir_text start);

/* Rejects a record that is too long or not UTF-8, and says whether it did. */
bool reject_unreadable(weir_host *host, const weir_chunk *chunk, uint64_t origin, weir_text raw);

#endif

/* UTF-8, lines, hashes and near misses. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/arena.h"

/* For "%.*s": text, cut to what a message can bear. */
#define SHOWN(text) (int)LESSER((text).size, (size_t)80), (text).data

/* The length of the well-formed character at `at`, which is not ASCII; 0 if there is none. */
static inline size_t utf8_length(const char *at, const char *end) {
    const unsigned char *byte = (const unsigned char *)at;
    size_t length = byte[0] < 0xE0 ? 2 : byte[0] < 0xF0 ? 3 : 4;
    if (byte[0] < 0xC2 || byte[0] > 0xF4 || (size_t)(end - at) < length)
        return 0;
    /* The second byte rules out overlong forms, surrogates and what lies above U+10FFFF. */
    unsigned least = byte[0] == 0xE0 ? 0xA0 : byte[0] == 0xF0 ? 0x90 : 0x80;
    unsigned most = byte[0] == 0xED ? 0x9F : byte[0] == 0xF4 ? 0x8F : 0xBF;
    if (byte[1] < least || byte[1] > most)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((byte[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

bool text_is_utf8(weir_text text);
/* A copy in which each byte that is not UTF-8 reads \xNN. */
weir_text text_made_utf8(struct arena *arena, weir_text bytes);
/* What the character at the start is called, if it is one that a word processor or a web page puts
 * for a plain one, or that cannot be seen: "a curly quote". Otherwise NULL. */
const char *text_lookalike(weir_text text);

size_t text_count_lines(weir_text text);
weir_text text_trimmed(weir_text text);
weir_text text_without_bom(weir_text text);
int text_compare(weir_text a, weir_text b);
bool text_ends_with(const char *text, const char *ending);
/* The same in every run and on every machine. */
uint64_t text_hash(weir_text text);

static inline bool text_is(weir_text text, const char *string) {
    return weir_text_equal(text, weir_str(string));
}

/* As weir_text_equal(), with no call for the few bytes that most keys have. */
static inline bool text_equal_short(weir_text a, weir_text b) {
    size_t size = a.size;
    if (size != b.size || size > 16)
        return size == b.size && memcmp(a.data, b.data, size) == 0;
    if (size >= 8)
        return !memcmp(a.data, b.data, 8) && !memcmp(a.data + size - 8, b.data + size - 8, 8);
    if (size >= 4)
        return !memcmp(a.data, b.data, 4) && !memcmp(a.data + size - 4, b.data + size - 4, 4);
    return !size || (a.data[0] == b.data[0] && a.data[size / 2] == b.data[size / 2] &&
                     a.data[size - 1] == b.data[size - 1]);
}

/* Finds the name most like `wanted` among those offered. Set `wanted` and zero the rest. */
struct nearest {
    const char *wanted;
    char name[128]; /* empty until one is offered */
    unsigned distance;
};

void nearest_offer(struct nearest *nearest, weir_text name);
/* Whether it is like enough to be a slip of the hand. */
bool nearest_is_close(const struct nearest *nearest);

struct hint {
    char text[160];
};

/* `; did you mean "name"?`, or nothing if no name was offered. */
struct hint nearest_hint(const struct nearest *nearest);

#endif

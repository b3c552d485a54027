/* Numbers as JSON spells them. */
#ifndef BASE_NUMBER_H
#define BASE_NUMBER_H

#include <weir/value.h>

#include "base/word.h"

/* Room for any integer or double as text. */
enum {
    NUMBER_ROOM = 32
};

static inline bool is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

static inline const char *digits_end(const char *at, const char *end) {
    for (; end - at >= 8; at += 8) {
        uint64_t others = word_not_digit(word_at(at));
        if (others)
            return at + word_first(others);
    }
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* The end of the longest number that starts at `start`; `start` if none does. */
static inline const char *number_end(const char *start, const char *end) {
    const char *first = start + (start < end && *start == '-');
    const char *at = digits_end(first, end);
    if (at == first)
        return start;
    if (*first == '0' && at > first + 1)
        return first + 1;
    if (end - at > 1 && *at == '.' && is_digit(at[1]))
        at = digits_end(at + 2, end);
    if (end - at > 1 && (*at | 0x20) == 'e') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (exponent < end && is_digit(*exponent))
            at = digits_end(exponent, end);
    }
    return at;
}

static inline bool is_number(weir_text text) {
    return text.size && number_end(text.data, text.data + text.size) == text.data + text.size;
}

/* Text for which is_number() holds: a WEIR_INT if it is spelt as one and fits, else a WEIR_FLOAT.
 */
weir_value number_parse(weir_text digits);

/* These write to NUMBER_ROOM bytes and return the end. */
char *number_put_int(char *out, int64_t integer);
/* The shortest text that reads back as `real`, which must be finite. */
char *number_put_real(char *out, double real);

#endif

#include "subject.h"

/* A server drops a client whose command, with the subject in it, is over 4 kB. */
enum {
    LONGEST_SUBJECT = 2048
};

static const char *find_fault(weir_text text, bool wildcards) {
    if (text.size > LONGEST_SUBJECT)
        return "is over 2048 bytes long";
    size_t start = 0;
    for (size_t at = 0; at <= text.size; at++) {
        if (at < text.size && text.data[at] != '.') {
            if ((unsigned char)text.data[at] <= ' ' || text.data[at] == 0x7F)
                return "has a space or a control character";
            continue;
        }
        if (at == start)
            return "has an empty word";
        char first = text.data[start];
        if (at == start + 1 && (first == '*' || first == '>')) {
            if (!wildcards)
                return "has a wildcard";
            if (first == '>' && at < text.size)
                return "goes on after \">\"";
        }
        start = at + 1;
    }
    return NULL;
}

const char *subject_fault(weir_text subject) {
    return find_fault(subject, false);
}

const char *pattern_fault(weir_text pattern) {
    return find_fault(pattern, true);
}

static weir_text first_word(const char *pattern) {
    return (weir_text){pattern, strcspn(pattern, ".")};
}

static bool is_sign(weir_text word, char sign) {
    return word.size == 1 && word.data[0] == sign;
}

/* `mutual` lets the wildcards of `b` match too. */
static bool match(const char *a, const char *b, bool mutual) {
    for (;; a++, b++) {
        weir_text left = first_word(a), right = first_word(b);
        if (is_sign(left, '>'))
            return true;
        if (is_sign(right, '>'))
            return mutual;
        if (!is_sign(left, '*') && !(mutual && is_sign(right, '*')) &&
            !weir_text_equal(left, right))
            return false;
        a += left.size;
        b += right.size;
        if (!*a || !*b)
            return !*a && !*b;
    }
}

bool pattern_covers(const char *wide, const char *narrow) {
    return match(wide, narrow, false);
}

bool patterns_overlap(const char *one, const char *other) {
    return match(one, other, true);
}

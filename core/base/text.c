#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/word.h"

static const char *utf8_end(const char *at, const char *end) {
    while (at < end) {
        size_t length = 1;
        if (end - at >= 8 && !(word_at(at) & EACH_BYTE(0x80)))
            length = 8;
        else if ((*at & 0x80) && !(length = utf8_length(at, end)))
            break;
        at += length;
    }
    return at;
}

bool text_is_utf8(weir_text text) {
    return !text.size || utf8_end(text.data, text.data + text.size) == text.data + text.size;
}

weir_text text_made_utf8(struct arena *arena, weir_text bytes) {
    if (text_is_utf8(bytes))
        return arena_text(arena, bytes);
    char *copy = arena_take(arena, bytes.size * 4 + 1), *out = copy;
    for (const char *at = bytes.data, *end = at + bytes.size; at < end;) {
        const char *good = utf8_end(at, end);
        out = mempcpy(out, at, (size_t)(good - at));
        at = good;
        if (at < end)
            out += sprintf(out, "\\x%02X", (unsigned char)*at++);
    }
    return (weir_text){copy, (size_t)(out - copy)};
}

const char *text_lookalike(weir_text text) {
    static const struct {
        const char *name, *characters;
    } kinds[] = {
        {"a curly quote", "\u2018\u2019\u201A\u201C\u201D\u201E\u00AB\u00BB"},
        {"a long dash", "\u2013\u2014\u2212"},
        {"a no-break space", "\u00A0\u202F"},
        {"an invisible character", "\u200B\u200E\u200F\u2060\uFEFF"},
    };
    size_t length = text.size ? utf8_length(text.data, text.data + text.size) : 0;
    for (size_t i = 0; length && i < COUNT_OF(kinds); i++)
        if (memmem(kinds[i].characters, strlen(kinds[i].characters), text.data, length))
            return kinds[i].name;
    return NULL;
}

size_t text_count_lines(weir_text text) {
    /* Blocks of a fixed size with a narrow counter, which compilers turn into vector code. */
    enum {
        BLOCK = 240
    };
    size_t lines = 0, at = 0;
    for (; text.size - at >= BLOCK; at += BLOCK) {
        uint8_t count = 0;
        for (size_t i = 0; i < BLOCK; i++)
            count += text.data[at + i] == '\n';
        lines += count;
    }
    for (; at < text.size; at++)
        lines += text.data[at] == '\n';
    return lines;
}

weir_text text_trimmed(weir_text text) {
    while (text.size && isspace((unsigned char)text.data[0]))
        text.data++, text.size--;
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

weir_text text_without_bom(weir_text text) {
    size_t size = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    return (weir_text){text.data + size, text.size - size};
}

int text_compare(weir_text a, weir_text b) {
    size_t shared = LESSER(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : ORDER_OF(a.size, b.size);
}

bool text_ends_with(const char *text, const char *ending) {
    size_t size = strlen(text), ending_size = strlen(ending);
    return size >= ending_size && strcmp(text + size - ending_size, ending) == 0;
}

uint64_t text_hash(weir_text text) {
    return XXH3_64bits(text.data, text.size);
}

/* Edits that turn one into the other: a swap of neighbours is one, and letter case none. */
static unsigned edit_distance(weir_text a, weir_text b) {
    enum {
        LONGEST = 48
    };
    size_t rows = LESSER(a.size, (size_t)LONGEST), columns = LESSER(b.size, (size_t)LONGEST);
    unsigned char cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            unsigned least = (unsigned)(i + j);
            if (i && j) {
                bool same =
                    tolower((unsigned char)a.data[i - 1]) == tolower((unsigned char)b.data[j - 1]);
                least = LESSER(cost[i - 1][j], cost[i][j - 1]) + 1U;
                least = LESSER(least, cost[i - 1][j - 1] + (same ? 0U : 1U));
            }
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                least = LESSER(least, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (unsigned char)least;
        }
    }
    return cost[rows][columns];
}

void nearest_offer(struct nearest *nearest, weir_text name) {
    weir_text wanted = weir_str(nearest->wanted);
    unsigned distance = edit_distance(wanted, name);
    /* "lat" is nearer to "latitude" than to "id", though it takes more edits. */
    size_t shorter = LESSER(wanted.size, name.size);
    if (shorter >= 3 && (memmem(name.data, name.size, wanted.data, wanted.size) ||
                         memmem(wanted.data, wanted.size, name.data, name.size)))
        distance = LESSER(distance, 2U);
    if (!nearest->name[0] || distance < nearest->distance) {
        snprintf(nearest->name, sizeof nearest->name, "%.*s", SHOWN(name));
        nearest->distance = distance;
    }
}

bool nearest_is_close(const struct nearest *nearest) {
    return nearest->name[0] && nearest->distance <= 2;
}

struct hint nearest_hint(const struct nearest *nearest) {
    struct hint hint = {""};
    if (nearest->name[0])
        snprintf(hint.text, sizeof hint.text, "; did you mean \"%s\"?", nearest->name);
    return hint;
}

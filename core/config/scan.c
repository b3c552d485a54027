#include "config/scan.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "io/disk.h"

enum {
    DEEPEST_INCLUDE = 10,
    DEEPEST_BRACKET = 64,
    MOST_LINES = 1000 * 1000
};

enum token {
    TOKEN_BREAK,
    TOKEN_NAME,
    TOKEN_EQUALS,
    TOKEN_VALUE,
    TOKEN_STRING
};

struct cursor {
    struct scan *scan;
    const char *at;
    const char *path; /* NULL if all lines share one place */
    struct place place;
    unsigned line, includes;
    enum token previous;
    size_t comma; /* 1 more than where in the output the previous token is, if it is a comma */
    struct {
        char closer;
        struct place place;
    } open[DEEPEST_BRACKET];
    size_t depth;
};

#define MISTAKE_AT(cursor, at, ...)                                                                \
    setting_mistake(&(struct setting){.place = (at)}, (cursor)->scan->problem, __VA_ARGS__)
#define MISTAKE(cursor, ...) MISTAKE_AT(cursor, (cursor)->place, __VA_ARGS__)

static bool include(struct scan *scan, const char *path, const struct cursor *from);

static void put(struct cursor *cursor, char byte) {
    buffer_add_byte(&cursor->scan->text, byte);
}

static void end_line(struct cursor *cursor) {
    put(cursor, '\n');
    VECTOR_PUSH(cursor->scan->lines) = cursor->place;
}

static void begin_line(struct cursor *cursor) {
    if (cursor->path)
        cursor->place.label =
            arena_printf(cursor->scan->arena, "%s:%u", cursor->path, ++cursor->line);
}

/* Steps over a byte. Only line ends are sure to be kept. */
static void pass(struct cursor *cursor, bool keep) {
    char byte = *cursor->at++;
    if (byte == '\n') {
        end_line(cursor);
        begin_line(cursor);
    } else if (keep) {
        put(cursor, byte);
    }
}

static bool looking_at(const struct cursor *cursor, const char *text) {
    return strncmp(cursor->at, text, strlen(text)) == 0;
}

static bool in_list(const struct cursor *cursor) {
    return cursor->depth && cursor->open[cursor->depth - 1].closer != '}';
}

static bool wants_value(const struct cursor *cursor) {
    return in_list(cursor) || cursor->previous == TOKEN_EQUALS;
}

static bool block_comment(struct cursor *cursor) {
    const char *end = strstr(cursor->at + 2, "*/");
    if (!end)
        return MISTAKE(cursor, "this comment is never closed with */");
    while (cursor->at < end + 2)
        pass(cursor, false);
    put(cursor, ' ');
    return true;
}

/* The name of the first character that only looks like a plain one, or NULL. */
static const char *lookalike_in(weir_text text) {
    const char *name = NULL;
    for (; text.size && !name; text.data++, text.size--)
        name = text_lookalike(text);
    return name;
}

static bool ends_word(const char *at) {
    return strchr(" \t\r\n\f\"#=:;,(){}[]", *at) || strncmp(at, "//", 2) == 0 ||
           strncmp(at, "/*", 2) == 0;
}

static bool string(struct cursor *cursor) {
    struct place start = cursor->place;
    const char *first = cursor->at;
    for (pass(cursor, true); *cursor->at != '"'; pass(cursor, true)) {
        if (!*cursor->at)
            return MISTAKE_AT(cursor, start, "this quote is never closed");
        if (looking_at(cursor, "\\x00") || looking_at(cursor, "\\X00"))
            return MISTAKE(cursor, "text cannot hold \\x00");
        if (looking_at(cursor, "\\\"") || looking_at(cursor, "\\\\"))
            pass(cursor, true);
    }
    pass(cursor, true);
    weir_text text = {first, (size_t)(cursor->at - first)};
    if (!text_is_utf8(text))
        return MISTAKE_AT(cursor, start, "this text is not UTF-8; save the file as UTF-8");
    if (!ends_word(cursor->at) && (memchr(first, '\n', text.size) || lookalike_in(text)))
        return MISTAKE_AT(cursor, start, "a closing quote seems to be missing, or is a curly one");
    if (!wants_value(cursor) && cursor->previous != TOKEN_STRING)
        return MISTAKE_AT(cursor, start,
                          cursor->previous == TOKEN_NAME
                              ? "= is missing before %.*s"
                              : "a name takes no quotes; for one that needs them, write the group "
                                "as pairs: ( [%.*s, value] )",
                          SHOWN(text));
    cursor->previous = TOKEN_STRING;
    return true;
}

static bool included_file(struct cursor *cursor) {
    const char *open = cursor->at + strlen("@include");
    open += strspn(open, " \t");
    const char *close = *open == '"' ? open + 1 + strcspn(open + 1, "\"\n") : open;
    if (*close != '"' || !cursor->path)
        return MISTAKE(cursor, "write @include \"FILE\"");
    struct arena *arena = cursor->scan->arena;
    const char *name = arena_string(arena, (weir_text){open + 1, (size_t)(close - open - 1)});
    cursor->at = close + 1;
    cursor->previous = TOKEN_BREAK;
    end_line(cursor);
    return include(cursor->scan, path_from(arena, cursor->place.folder, name), cursor);
}

static bool name(struct cursor *cursor, const char *word) {
    if (cursor->previous == TOKEN_NAME)
        return MISTAKE(cursor, "= is missing before %s, or a name holds a space", word);
    bool fits = isalpha((unsigned char)*word);
    for (const char *at = word; *at; at++)
        fits &= isalnum((unsigned char)*at) || strchr("-_*", *at);
    if (!fits)
        return MISTAKE(cursor,
                       "a name is a letter, then letters, digits, - and _; for %s, write the group "
                       "as pairs: ( [\"%s\", value] )",
                       word, word);
    buffer_add(&cursor->scan->text, weir_str(word));
    cursor->previous = TOKEN_NAME;
    return true;
}

static bool bare_value(struct cursor *cursor, const char *word) {
    cursor->previous = TOKEN_VALUE;
    char *end;
    errno = 0;
    int64_t integer = strtoll(word, &end, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);
    if (end > word && !end[strspn(end, "L")]) {
        if (errno == ERANGE)
            return MISTAKE(cursor, "%s does not fit in 64 bits", word);
        buffer_printf(&cursor->scan->text, "%" PRId64 "L", integer);
        return true;
    }
    bool real = !word[strspn(word, "+-.0123456789eE")] && isfinite(strtod(word, &end)) && !*end;
    if (!real && strcasecmp(word, "true") != 0 && strcasecmp(word, "false") != 0)
        return MISTAKE(cursor, "%s needs plain double quotes, as in \"10s\" or \"file\"", word);
    buffer_add(&cursor->scan->text, weir_str(word));
    return true;
}

static bool word(struct cursor *cursor) {
    size_t size = 1;
    while (!ends_word(cursor->at + size))
        size++;
    const char *text = arena_string(cursor->scan->arena, (weir_text){cursor->at, size});
    cursor->at += size;
    const char *lookalike = lookalike_in(weir_str(text));
    if (lookalike)
        return MISTAKE(
            cursor, "%s holds %s; type it again in a text editor. Text needs plain double quotes",
            text, lookalike);
    return wants_value(cursor) ? bare_value(cursor, text) : name(cursor, text);
}

/* Arrays become lists, whose items may differ in type. */
static bool open_bracket(struct cursor *cursor, char opener) {
    if (cursor->depth == DEEPEST_BRACKET)
        return MISTAKE(cursor, "brackets nest over %d deep", DEEPEST_BRACKET);
    if (!wants_value(cursor))
        return MISTAKE(cursor, "a name and = must come before %c", opener);
    cursor->open[cursor->depth].closer = *(opener == '{' ? "}" : opener == '[' ? "]" : ")");
    cursor->open[cursor->depth++].place = cursor->place;
    put(cursor, *(opener == '{' ? "{" : "("));
    cursor->previous = TOKEN_BREAK;
    return true;
}

static bool close_bracket(struct cursor *cursor, char closer, size_t comma) {
    if (!cursor->depth)
        return MISTAKE(cursor, "this %c closes nothing", closer);
    cursor->depth--;
    if (cursor->open[cursor->depth].closer != closer)
        return MISTAKE(cursor, "%c must come before this %c, for the bracket at %s",
                       cursor->open[cursor->depth].closer, closer,
                       cursor->open[cursor->depth].place.label);
    if (comma)
        cursor->scan->text.data[comma - 1] = ' ';
    put(cursor, *(closer == '}' ? "}" : ")"));
    cursor->previous = TOKEN_VALUE;
    return true;
}

static bool punctuation(struct cursor *cursor, char mark) {
    bool equals = mark == '=' || mark == ':';
    if (!equals && cursor->previous == TOKEN_EQUALS)
        return MISTAKE(cursor, "a value is missing before %c", mark);
    put(cursor, mark);
    cursor->previous = equals ? TOKEN_EQUALS : TOKEN_BREAK;
    cursor->comma = mark == ',' ? cursor->scan->text.size : 0;
    return true;
}

static bool token(struct cursor *cursor) {
    char first = *cursor->at;
    size_t comma = cursor->comma;
    cursor->comma = 0;
    if (strchr(")]}", first))
        return close_bracket(cursor, *cursor->at++, comma);
    if (strchr("=:;,", first))
        return punctuation(cursor, *cursor->at++);
    if (in_list(cursor) && cursor->previous >= TOKEN_VALUE)
        return MISTAKE(cursor, "a comma is missing between two items");
    if (strchr("([{", first))
        return open_bracket(cursor, *cursor->at++);
    if (first == '"')
        return string(cursor);
    return looking_at(cursor, "@include") ? included_file(cursor) : word(cursor);
}

static bool scan_all(struct cursor *cursor) {
    begin_line(cursor);
    while (*cursor->at) {
        if (isspace((unsigned char)*cursor->at))
            pass(cursor, true);
        else if (*cursor->at == '#' || looking_at(cursor, "//"))
            cursor->at = strchrnul(cursor->at, '\n');
        else if (!(looking_at(cursor, "/*") ? block_comment(cursor) : token(cursor)))
            return false;
    }
    if (cursor->depth)
        return MISTAKE_AT(cursor, cursor->open[cursor->depth - 1].place,
                          "a bracket on this line is never closed with %c",
                          cursor->open[cursor->depth - 1].closer);
    end_line(cursor);
    return true;
}

/* Makes CRLF and CR into LF, so that text over several lines does not depend on the editor. */
static void unify_line_ends(char *text) {
    char *out = text;
    for (; *text; text++)
        if (*text != '\r' || text[1] != '\n')
            *out++ = *(*text == '\r' ? "\n" : text);
    *out = '\0';
}

static bool include(struct scan *scan, const char *path, const struct cursor *from) {
    if (from && (from->includes == DEEPEST_INCLUDE || scan->lines.count > MOST_LINES))
        return MISTAKE(from, "@include nests over %d deep; does a file include itself?",
                       DEEPEST_INCLUDE);
    weir_buffer contents = {0};
    stamps_add(scan->stamps, path);
    bool scanned = scan->reader.read
                       ? scan->reader.read(scan->reader.data, path, &contents, scan->problem)
                       : disk_read_file(path, &contents, scan->problem);
    if (scanned && strlen(buffer_string(&contents)) < contents.size)
        scanned = FAIL(scan->problem, "%s is not UTF-8 text; save it as UTF-8", path);
    if (scanned) {
        unify_line_ends(contents.data);
        struct cursor cursor = {.scan = scan,
                                .at = text_without_bom(weir_str(contents.data)).data,
                                .path = path,
                                .place.folder = path_folder(scan->arena, path),
                                .includes = from ? from->includes + 1 : 0};
        scanned = scan_all(&cursor);
    } else if (from) {
        MISTAKE(from, "%s", scan->problem->text);
    }
    free(contents.data);
    return scanned;
}

bool scan_file(struct scan *scan, const char *path) {
    return include(scan, path, NULL);
}

bool scan_text(struct scan *scan, const char *text, struct place place) {
    return scan_all(&(struct cursor){.scan = scan, .at = text, .place = place});
}

void scan_free(struct scan *scan) {
    free(scan->text.data);
    free(scan->lines.items);
}

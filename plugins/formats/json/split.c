#include "split.h"

/* A search for the end of a bracketed piece. Valid JSON ends where its brackets balance. Broken
 * JSON ends at a break: a bracket that cannot continue the piece, and stands where a record would.
 *
 * A piece that was cut off where a value is due takes the next record for that value. So an object
 * that stands where a record would is a suspect, and if the break comes in it or right after it,
 * the piece ends before it. */
struct search {
    const char *start;
    enum json_style style;
    size_t indent;
    struct json_place place;
    bool one_per_line; /* this is JSON Lines, so a suspect is a break */
    bool too_deep;     /* no more suspects, since each is searched again */
    const char *torn;  /* the last line end inside a string */
    const char *suspect, *suspect_end;
    uint32_t suspect_depth;
    uint32_t unknown_depth; /* the levels that were opened before `start` */
    char open[WEIR_MAX_DEPTH];
};

/* What precedes a bracket. */
struct context {
    char token; /* the last byte that is not space; '"' for a torn string, 0 if unknown */
    bool starts_line;
    size_t indent;
};

static const char *trim_back(const char *start, const char *end) {
    while (end > start && (is_blank(end[-1]) || is_line_end(end[-1])))
        end--;
    return end;
}

static size_t blanks_before(const char *start, const char *at) {
    const char *first = at;
    while (first > start && is_blank(first[-1]))
        first--;
    return (size_t)(at - first);
}

static struct context context_of(const struct search *search, const char *at) {
    size_t indent = blanks_before(search->start, at);
    const char *line = at - indent, *before = trim_back(search->start, line);
    struct context context = {0, line > search->start && line[-1] == '\n', indent};
    if (search->torn && search->torn >= before)
        context.token = '"';
    else if (before > search->start)
        context.token = before[-1];
    return context;
}

/* The innermost open bracket, or 0 if it is not known. */
static char container(const struct search *search) {
    uint32_t depth = search->place.depth;
    if (depth <= search->unknown_depth || depth > WEIR_MAX_DEPTH)
        return 0;
    return search->open[depth - 1];
}

static bool allows_value(const struct search *search, char token) {
    return !token || token == ':' || token == '[' || (token == ',' && container(search) != '{');
}

/* Notes a suspect too. */
static bool object_breaks(struct search *search, const char *at) {
    struct context context = context_of(search, at);
    bool outdented = context.starts_line && context.indent <= search->indent;
    if (!allows_value(search, context.token)) {
        if (context.starts_line)
            return outdented || search->place.depth == 1;
        return search->style == JSON_ARRAY && !search->place.multiline && context.token == ',';
    }
    if (outdented && !search->too_deep && (!search->suspect || search->suspect_end)) {
        search->suspect = at;
        search->suspect_end = NULL;
        search->suspect_depth = search->place.depth;
    }
    return outdented && search->one_per_line;
}

static bool array_end_breaks(const struct search *search, const char *at) {
    if (search->style != JSON_ARRAY || container(search) != '{')
        return false;
    struct context context = context_of(search, at);
    return context.starts_line && context.indent <= search->indent;
}

/* In JSON Lines only a line that invites more, as a pretty printer's do, is continued. */
static bool line_end_breaks(struct search *search, const char *at) {
    bool first = !search->place.multiline;
    if (search->place.in_string)
        search->torn = at;
    search->place.in_string = false;
    search->place.multiline = true;
    if (!first || search->style != JSON_LINES)
        return false;
    char token = context_of(search, at).token;
    search->one_per_line =
        *search->start == '[' || trim_back(search->start, at) > search->start + 1;
    return token != ',' && token != '{' && token != '[';
}

static void descend(struct search *search, char bracket) {
    if (search->place.depth < WEIR_MAX_DEPTH) {
        search->open[search->place.depth] = bracket;
    } else {
        search->too_deep = true;
        search->suspect = NULL;
    }
    search->place.depth++;
}

/* A brace also closes arrays that were left open; a bracket with no array is passed over. */
static void ascend(struct search *search, const char *at) {
    while (*at == '}' && container(search) == '[' && search->place.depth > 1)
        search->place.depth--;
    if (*at == ']' && container(search) == '{')
        return;
    if (--search->place.depth <= search->suspect_depth && search->suspect && !search->suspect_end)
        search->suspect_end = at + 1;
}

/* The next bracket, backslash, bar or newline, or `end`. Follows the quotes on the way. */
static const char *next_mark(const char *at, const char *end, bool *in_string) {
    size_t quotes = *in_string;
    for (; end - at >= 8; at += 8) {
        uint64_t word = load_word(at), folded = (word | EVERY_BYTE(0x20)) & ~TOP_BITS;
        uint64_t from_opening = folded + EVERY_BYTE(0x80 - '{');
        uint64_t past_closing = folded + EVERY_BYTE(0x80 - '}' - 1);
        if ((from_opening & ~past_closing & ~word & TOP_BITS) | bytes_equal(word, '\n'))
            break;
        quotes += count_matches(bytes_equal(word, '"'));
    }
    for (; at < end && *at != '\n' && ((*at | 0x20) < '{' || (*at | 0x20) > '}'); at++)
        quotes += *at == '"';
    *in_string = quotes % 2;
    return at;
}

/* Where the brackets balance, leaving a depth of 0, or else the break; NULL if neither comes. */
static const char *find_stop(struct search *search, const char *at, const char *end) {
    struct json_place *place = &search->place;
    for (;; at++) {
        if (place->escaped && at < end) {
            place->escaped = false;
            at += *at != '\n';
        }
        at = next_mark(at, end, &place->in_string);
        if (at == end)
            return NULL;
        if (*at == '\n') {
            if (line_end_breaks(search, at))
                return at;
        } else if (place->in_string) {
            place->escaped = *at == '\\';
        } else if (*at == '{' || *at == '[') {
            if (*at == '{' && place->depth && object_breaks(search, at))
                return at;
            descend(search, *at);
        } else if (*at == '}' || *at == ']') {
            if (*at == ']' && array_end_breaks(search, at))
                return at;
            ascend(search, at);
            if (!place->depth)
                return at + 1;
        }
    }
}

/* Each of the next three returns where the piece at `start` ends, or NULL if it goes on. */

static const char *bracketed_end(struct json_splitter *splitter, const char *start) {
    struct search search = {
        .start = start,
        .style = splitter->style,
        .indent = blanks_before(splitter->begin, start),
        .place = splitter->place,
        .unknown_depth = splitter->place.depth,
    };
    const char *stop = find_stop(&search, start, splitter->end);
    splitter->place = search.place;
    if (!stop && !splitter->last)
        return NULL;
    if (!search.place.depth)
        return stop;

    stop = trim_back(start, stop ? stop : splitter->end);
    if (stop > splitter->horizon)
        splitter->horizon = stop;
    if (search.suspect && (!search.suspect_end || json_skip_gap(search.suspect_end, stop) == stop))
        return search.suspect;
    return stop;
}

static const char *line_end(const struct json_splitter *splitter, const char *start) {
    const char *end = find_byte(start, splitter->end, '\n');
    return end < splitter->end || splitter->last ? end : NULL;
}

/* For an item of the array that has no brackets. */
static const char *item_end(struct json_splitter *splitter, const char *start) {
    struct json_place *place = &splitter->place;
    for (const char *at = start; at < splitter->end; at++) {
        if (*at == '\n' || (!place->in_string && (*at == ',' || *at == ']')))
            return at;
        if (*at == '"' && !place->escaped)
            place->in_string = !place->in_string;
        place->escaped = place->in_string && !place->escaped && *at == '\\';
    }
    return splitter->last ? splitter->end : NULL;
}

static const char *piece_end(struct json_splitter *splitter, const char *start) {
    if (*start == '{')
        return bracketed_end(splitter, start);
    if (splitter->style == JSON_ARRAY)
        return *start == '[' ? bracketed_end(splitter, start) : item_end(splitter, start);
    const char *end = line_end(splitter, start);
    bool pretty_array = end && *start == '[' && trim_back(start, end) == start + 1;
    return pretty_array ? bracketed_end(splitter, start) : end;
}

/* The first brace, closing bracket or newline, which tells an array of objects from a line such as
 * [1, 2] or "[INFO] started"; else `end`. */
static const char *array_clue(const char *at, const char *end) {
    while (at < end && *at != '{' && *at != ']' && *at != '\n')
        at++;
    return at;
}

static enum json_step pass_bracket(struct json_splitter *splitter, const char *bracket) {
    splitter->style = *bracket == '[' ? JSON_ARRAY : JSON_UNDECIDED;
    splitter->at = bracket + 1;
    return JSON_BRACKET;
}

enum json_step json_split(struct json_splitter *splitter, weir_text *piece) {
    const char *start = json_skip_gap(splitter->at, splitter->end);
    if (start == splitter->end)
        return JSON_EXHAUSTED;
    splitter->place = (struct json_place){0};
    if (*start == ']' && splitter->style == JSON_ARRAY)
        return pass_bracket(splitter, start);
    if (*start == '[' && splitter->style == JSON_UNDECIDED) {
        const char *clue = array_clue(start, splitter->end);
        if (clue == splitter->end && !splitter->last)
            return JSON_EXHAUSTED;
        if (clue == splitter->end || *clue != ']' || trim_back(start, clue) == start + 1)
            return pass_bracket(splitter, start);
    }

    const char *end = piece_end(splitter, start);
    if (!end)
        return JSON_EXHAUSTED;
    if (splitter->style == JSON_UNDECIDED && *start == '{' && !splitter->place.depth)
        splitter->style = splitter->place.multiline ? JSON_PRETTY : JSON_LINES;
    splitter->at = trim_back(start, end);
    *piece = text_between(start, splitter->at);
    return JSON_PIECE;
}

bool json_skip_rest(struct json_splitter *splitter) {
    const char *end;
    if (splitter->place.depth)
        end = bracketed_end(splitter, splitter->at);
    else if (splitter->style == JSON_ARRAY)
        end = item_end(splitter, splitter->at);
    else
        end = line_end(splitter, splitter->at);
    splitter->at = end ? end : splitter->end;
    splitter->horizon = splitter->at;
    return end != NULL;
}

/* Inside a value, a closing brace is never followed by an opening one. */
const char *json_last_sure_start(const char *begin, const char *end) {
    for (const char *at = end; (at = memrchr(begin, '\n', (size_t)(at - begin)));) {
        const char *line = at + 1;
        at = trim_back(begin, at);
        if (line < end && *line == '{' && at > begin && at[-1] == '}')
            return line;
    }
    return begin;
}

/* Lua's matcher backtracks in C, where no hook runs. So a search that could take long is first
 * rehearsed here, with an eye on the time. The answer always comes from Lua. */
#include "pattern.h"

#include <ctype.h>
#include <limits.h>

#include "sandbox.h"

#define HARMLESS_STEPS 1e8

enum {
    MAX_CAPTURES = 32, /* Lua refuses patterns past these two limits */
    MAX_NESTING = 200,
    STEPS_PER_LOOK = 1 << 16,
};

typedef struct rehearsal {
    lua_State *lua;
    const char *subject, *subject_end, *pattern_end;
    size_t steps;
    int nesting, capture_count;
    struct {
        const char *start, *end; /* no end while it is open */
    } captures[MAX_CAPTURES];
    bool malformed; /* Lua will stop at the same point, with an error */
} rehearsal;

static void spend(rehearsal *run, size_t steps) {
    run->steps += steps;
    if (run->steps >= STEPS_PER_LOOK) {
        run->steps = 0;
        vm_check_time(run->lua);
    }
}

static const char *give_up(rehearsal *run) {
    run->malformed = true;
    return NULL;
}

static bool in_class(int byte, int letter) {
    static const char letters[] = "acdglpsuwx";
    static int (*const tests[])(int) = {isalpha, iscntrl, isdigit, isgraph, islower,
                                        ispunct, isspace, isupper, isalnum, isxdigit};
    const char *known = memchr(letters, tolower(letter), sizeof letters - 1);
    return known ? !tests[known - letters](byte) == !!isupper(letter) : byte == letter;
}

/* `set` is what stands between the brackets. */
static bool in_set(int byte, const unsigned char *set, const unsigned char *end) {
    bool negated = *set == '^', found = false;
    for (set += negated; set < end && !found;) {
        int width = set[0] == '%' ? 2 : set + 2 < end && set[1] == '-' ? 3 : 1;
        found = width == 2 ? in_class(byte, set[1]) : set[0] <= byte && byte <= set[width - 1];
        set += width;
    }
    return found != negated;
}

/* Whether the item that stands for one character accepts this one. */
static bool accepts(rehearsal *run, const char *item, const char *item_end, char character) {
    const unsigned char *bytes = (const unsigned char *)item;
    spend(run, (size_t)(item_end - item));
    if (*item == '[')
        return in_set((unsigned char)character, bytes + 1, (const unsigned char *)item_end - 1);
    if (*item == '%')
        return in_class((unsigned char)character, bytes[1]);
    return *item == '.' || *item == character;
}

static const char *end_of_item(rehearsal *run, const char *item) {
    const char *at = item + 1, *end = run->pattern_end;
    if (*item == '%')
        return at < end ? at + 1 : give_up(run);
    if (*item != '[')
        return at;
    at += *at == '^';
    for (const char *first = at; at < end; at += *at == '%' ? 2 : 1)
        if (*at == ']' && at != first)
            return at + 1;
    return give_up(run);
}

static const char *skip_balanced(rehearsal *run, const char *at, char open, char close) {
    if (at == run->subject_end || *at != open)
        return NULL;
    for (size_t depth = 1; ++at < run->subject_end; spend(run, 1)) {
        if (*at == close && --depth == 0)
            return at + 1;
        depth += *at == open && open != close;
    }
    return NULL;
}

static const char *skip_repeated_capture(rehearsal *run, const char *at, int capture) {
    if (capture < 0 || capture >= run->capture_count || !run->captures[capture].end)
        return give_up(run);
    size_t size = (size_t)(run->captures[capture].end - run->captures[capture].start);
    spend(run, size);
    bool same = size <= (size_t)(run->subject_end - at) &&
                memcmp(at, run->captures[capture].start, size) == 0;
    return same ? at + size : NULL;
}

/* %b, %f and %1 to %9. Moves `item` past it, and returns where the subject goes on or NULL. */
static const char *skip_special(rehearsal *run, const char *at, const char **item) {
    const char *start = *item, *rest = *item = start + 2;
    if (start[1] == 'b')
        return (*item += 2) > run->pattern_end ? give_up(run)
                                               : skip_balanced(run, at, rest[0], rest[1]);
    if (start[1] != 'f')
        return skip_repeated_capture(run, at, start[1] - '1');
    if (*rest != '[' || !(*item = end_of_item(run, rest)))
        return give_up(run);
    bool inside_before = accepts(run, rest, *item, *(at == run->subject ? "" : at - 1));
    return !inside_before && accepts(run, rest, *item, *at) ? at : NULL;
}

static const char *match_from(rehearsal *run, const char *at, const char *item);

static const char *match_after_bracket(rehearsal *run, const char *at, const char *bracket) {
    bool opens = *bracket == '(';
    int capture = run->capture_count;
    while (!opens && --capture >= 0 && run->captures[capture].end)
        continue;
    if (capture < 0 || capture == MAX_CAPTURES)
        return give_up(run);
    if (opens)
        run->captures[capture].start = at;
    run->captures[capture].end = opens ? NULL : at;
    run->capture_count += opens;
    const char *end = match_from(run, at, bracket + 1);
    run->capture_count -= opens;
    run->captures[capture].end = NULL;
    return end;
}

/* Tries the rest of the pattern after each number of repeats, in Lua's order. The item is known to
 * accept the first character. */
static const char *match_repeats(rehearsal *run, const char *at, const char *item,
                                 const char *quantifier) {
    const char *last = *quantifier == '?' ? at + 1 : run->subject_end, *end = NULL;
    if (*quantifier == '-') {
        while (!(end = match_from(run, at, quantifier + 1)) && !run->malformed && at < last &&
               accepts(run, item, quantifier, *at))
            at++;
        return end;
    }
    ptrdiff_t count = 1;
    while (at + count < last && accepts(run, item, quantifier, at[count]))
        count++;
    for (; count >= (*quantifier == '+') && !end && !run->malformed; count--)
        end = match_from(run, at + count, quantifier + 1);
    return end;
}

static const char *match_items(rehearsal *run, const char *at, const char *item) {
    while (at && item < run->pattern_end) {
        if (*item == '(' || *item == ')')
            return match_after_bracket(run, at, item);
        if (*item == '$' && item + 1 == run->pattern_end)
            return at == run->subject_end ? at : NULL;
        if (*item == '%' && item[1] && strchr("bf0123456789", item[1])) {
            at = skip_special(run, at, &item);
            continue;
        }
        const char *next = end_of_item(run, item);
        if (!next)
            return NULL;
        bool accepted = at < run->subject_end && accepts(run, item, next, *at);
        bool optional = *next == '*' || *next == '-' || *next == '?';
        if (accepted && (optional || *next == '+'))
            return match_repeats(run, at, item, next);
        if (!accepted && !optional)
            return NULL;
        at += accepted;
        item = next + optional;
    }
    return at;
}

/* Where a match that starts at `at` ends, or NULL. */
static const char *match_from(rehearsal *run, const char *at, const char *item) {
    spend(run, 1);
    if (run->nesting > 2 * MAX_NESTING) {
        luaL_error(run->lua, "pattern too complex");
        return NULL;
    }
    run->nesting++;
    const char *end = match_items(run, at, item);
    run->nesting--;
    return end;
}

/* An upper bound: each quantifier may try every length, at every start. */
static bool is_harmless(weir_text subject, weir_text pattern, bool anchored) {
    double lengths = (double)subject.size + 1, steps = (double)pattern.size;
    if (!anchored)
        steps *= lengths;
    for (size_t i = 0; i < pattern.size && steps <= HARMLESS_STEPS; i++) {
        char mark = pattern.data[i];
        if (mark == '%' && ++i < pattern.size)
            steps *=
                pattern.data[i] == 'b' || isdigit((unsigned char)pattern.data[i]) ? lengths : 1;
        else if (mark == '*' || mark == '+' || mark == '-')
            steps *= lengths;
        else if (mark == '?')
            steps *= 2;
    }
    return steps <= HARMLESS_STEPS;
}

/* The offset that the optional argument at `index` names; past the end if it is. */
static size_t start_offset(lua_State *lua, int index, size_t size) {
    lua_Integer start = luaL_optinteger(lua, index, 1);
    if (start < 0)
        start += (lua_Integer)size + 1;
    return start > 0 ? (size_t)start - 1 : 0;
}

static void rehearse(lua_State *lua, size_t offset, lua_Integer matches, bool may_anchor) {
    weir_text subject = vm_text(lua, 1), pattern = vm_text(lua, 2);
    bool anchored = may_anchor && pattern.data[0] == '^';
    if (offset > subject.size || is_harmless(subject, pattern, anchored))
        return;
    rehearsal run = {lua, subject.data, subject.data + subject.size, pattern.data + pattern.size};
    const char *at = subject.data + offset, *last_end = NULL;
    while (matches > 0 && at <= run.subject_end && !run.malformed) {
        const char *end = match_from(&run, at, pattern.data + anchored);
        bool found = end && end != last_end;
        at = found ? (last_end = end) : at + 1;
        matches = anchored ? 0 : matches - found;
    }
}

static int guard_match(lua_State *lua) {
    rehearse(lua, start_offset(lua, 3, vm_text(lua, 1).size), 1, true);
    return sandbox_call_wrapped(lua);
}

/* Lua's plain search is quadratic at worst, so a long one starts where memmem() ends up. */
static int guard_find(lua_State *lua) {
    if (!lua_toboolean(lua, 4))
        return guard_match(lua);
    weir_text subject = vm_text(lua, 1), needle = vm_text(lua, 2);
    size_t offset = start_offset(lua, 3, subject.size);
    if (offset < subject.size && (double)subject.size * (double)needle.size > HARMLESS_STEPS) {
        const char *found =
            memmem(subject.data + offset, subject.size - offset, needle.data, needle.size);
        lua_pushinteger(lua, (found ? found - subject.data : (lua_Integer)subject.size) + 1);
        lua_replace(lua, 3);
    }
    return sandbox_call_wrapped(lua);
}

static int guard_gmatch(lua_State *lua) {
    rehearse(lua, start_offset(lua, 3, vm_text(lua, 1).size), LUA_MAXINTEGER, false);
    return sandbox_call_wrapped(lua);
}

static int guard_gsub(lua_State *lua) {
    rehearse(lua, 0, luaL_optinteger(lua, 4, LUA_MAXINTEGER), true);
    return sandbox_call_wrapped(lua);
}

void pattern_open(lua_State *lua) {
    sandbox_wrap(lua, "string", "find", guard_find);
    sandbox_wrap(lua, "string", "match", guard_match);
    sandbox_wrap(lua, "string", "gmatch", guard_gmatch);
    sandbox_wrap(lua, "string", "gsub", guard_gsub);
}

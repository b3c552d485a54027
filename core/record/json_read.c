#include "record/json_read.h"

#include "base/buffer.h"
#include "base/text.h"
#include "record/json_scan.h"

/* What people put in JSON that it does not allow, if that is at `at`; otherwise NULL. */
static const char *common_slip(const struct json_reader *reader, const char *at) {
    const char *before = at;
    while (before > reader->start && before[-1] && strchr(" \t\r\n", before[-1]))
        before--;
    if ((*at == '}' || *at == ']') && before > reader->start && before[-1] == ',')
        return "a trailing comma";
    return *at == '/' || *at == '#' ? "a comment"
           : *at == '\''            ? "a single quote"
           : *at == '\0'            ? "a NUL, as in UTF-16"
                                    : text_lookalike((weir_text){at, (size_t)(reader->end - at)});
}

/* The functions here take where to start and return where they ended, or NULL after refuse(). */

__attribute__((cold)) static const char *refuse(struct json_reader *reader, const char *at,
                                                const char *why) {
    if (at >= reader->end) {
        problem_set(reader->problem, "the JSON is cut off");
        return NULL;
    }
    const char *slip = common_slip(reader, at);
    problem_set(reader->problem, "%s, at byte %td%s%s", why, at - reader->start + 1,
                slip ? "; there is " : "", slip ? slip : "");
    return NULL;
}

static inline const char *skip_space(const char *at, const char *end) {
    while (at < end && (unsigned char)*at <= ' ' &&
           (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

static inline bool stands_at(const char *at, const char *end, char wanted) {
    return at < end && *at == wanted;
}

/* The code in `\uXXXX`, or -1. */
static int32_t read_code(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t code = 0;
    for (int i = 2; i < 6; i++) {
        int letter = at[i] | 0x20;
        if (!is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return -1;
        code = code * 16 + (is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return code;
}

static char *put_utf8(char *out, int32_t code) {
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> (6 * more));
    while (more--)
        *out++ = (char)(0x80 | (code >> (6 * more) & 0x3F));
    return out;
}

static const char *read_escape(struct json_reader *reader, const char *at, char **out) {
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (reader->end - at > 1 && !(at[1] & 0x80) && meanings[(unsigned char)at[1]]) {
        *(*out)++ = meanings[(unsigned char)at[1]];
        return at + 2;
    }
    int32_t code = read_code(at, reader->end);
    if (code < 0)
        return refuse(reader, at, "JSON has no such escape");
    if (code >= 0xD800 && code <= 0xDFFF) {
        int32_t low = read_code(at + 6, reader->end);
        if (code >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
            return refuse(reader, at, "half of a surrogate pair is no character");
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        at += 6;
    }
    *out = put_utf8(*out, code);
    return at + 6;
}

static const char *read_escaped_text(struct json_reader *reader, const char *at,
                                     weir_value *value) {
    const char *end = reader->end, *close = at;
    while (stands_at(close = plain_text_end(close, end), end, '\\'))
        close += end - close > 1 && !(close[1] & 0x80) ? 2 : 1;
    if (close < end && (*close & 0x80))
        return refuse(reader, close, "this is not UTF-8 (set the source's encoding)");
    if (!stands_at(close, end, '"'))
        return refuse(reader, close, "a JSON string holds a line end or control character");

    char *text = arena_take(reader->arena, (size_t)(close - at)), *out = text;
    while (at < close) {
        const char *escape = plain_text_end(at, end);
        out = put_bytes(out, at, (size_t)(escape - at));
        at = escape < close ? read_escape(reader, escape, &out) : close;
        if (!at)
            return NULL;
    }
    *value = weir_string((weir_text){text, (size_t)(out - text)});
    return close + 1;
}

/* `at` is behind the opening quote. */
static inline const char *read_text(struct json_reader *reader, const char *at, const char *end,
                                    weir_value *value) {
    const char *close = plain_text_end(at, end);
    if (!stands_at(close, end, '"'))
        return read_escaped_text(reader, at, value);
    *value = (weir_value){
        .text = at, .size = (uint32_t)(close - at), .type = WEIR_TEXT, .hints = WEIR_PLAIN};
    return close + 1;
}

static const char *read_other(struct json_reader *reader, const char *at, unsigned place,
                              weir_value *value);

/* `place` tells one part of a document from another, for the shapes expected there. */
__attribute__((always_inline)) static inline const char *read_value(struct json_reader *reader,
                                                                    const char *at, const char *end,
                                                                    unsigned place,
                                                                    weir_value *value) {
    at = skip_space(at, end);
    if (stands_at(at, end, '"'))
        return read_text(reader, at + 1, end, value);
    const char *after = number_end(at, end);
    if (after == at)
        return read_other(reader, at, place, value);
    *value = (weir_value){.text = at, .size = (uint32_t)(after - at), .type = WEIR_DIGITS};
    return after;
}

static inline bool label_stands_at(const struct label *label, const char *at, const char *end) {
    if (label->text.size <= SHAPE_LABEL_ROOM)
        return !(((word_at(at) ^ label->words[0]) & label->masks[0]) |
                 ((word_at(at + 8) ^ label->words[1]) & label->masks[1])) &&
               at + label->text.size <= end;
    return end - at >= (ptrdiff_t)label->text.size &&
           memcmp(at, label->text.data, label->text.size) == 0;
}

static inline unsigned place_within(unsigned place, size_t slot) {
    return place * 13 + (unsigned)slot + 1;
}

/* Moves the values from `base` up off the stack. */
static void pop_values(struct json_reader *reader, size_t base, weir_value *values) {
    if (reader->values.count > base)
        memcpy(values, reader->values.items + base, (reader->values.count - base) * sizeof *values);
    reader->values.count = base;
}

/* Reads on from a name, after the first `known` fields of `partial`. */
static const char *read_unexpected(struct json_reader *reader, const char *at, unsigned place,
                                   const weir_record *partial, size_t known, weir_value *value) {
    const char *end = reader->end;
    size_t first_name = reader->names.count, first_value = reader->values.count;
    for (size_t i = 0; i < known; i++) {
        VECTOR_PUSH(reader->names) = partial->shape->names[i];
        VECTOR_PUSH(reader->values) = partial->values[i];
    }
    size_t count = known;
    for (bool more = known || !stands_at(at, end, '}'); more; count++) {
        weir_value name, member;
        if (!stands_at(at, end, '"'))
            return refuse(reader, at, "expected a name in double quotes");
        if (!(at = read_text(reader, at + 1, end, &name)))
            return NULL;
        if (!stands_at(at = skip_space(at, end), end, ':'))
            return refuse(reader, at, "expected ':'");
        if (!(at = read_value(reader, at + 1, end, place_within(place, count), &member)))
            return NULL;
        VECTOR_PUSH(reader->names) = weir_bytes(name);
        VECTOR_PUSH(reader->values) = member;
        if ((more = stands_at(at = skip_space(at, end), end, ',')))
            at = skip_space(at + 1, end);
    }
    if (!stands_at(at, end, '}'))
        return refuse(reader, at, "expected ',' or '}'");

    const weir_text *names = count ? reader->names.items + first_name : NULL;
    weir_record *record =
        record_new(reader->arena, shape_of(reader->shaper, reader->arena, names, count));
    reader->names.count = first_name;
    pop_values(reader, first_value, record->values);
    const weir_shape **expected = &reader->expected[place % COUNT_OF(reader->expected)];
    *expected = record->shape->lasting && count ? record->shape : NULL;
    *value = weir_nested(record);
    return at + 1;
}

/* Reads fields from `slot` on, while they have the expected names and short, simple values. Knowing
 * the commas beforehand lets the processor check several fields at once. Gives the slot that it has
 * reached, with `at` behind the value before it. */
__attribute__((always_inline)) static inline size_t
simple_fields(const char **at, const char *end, weir_record *record, size_t slot) {
    const struct label *label = shape_inside(record->shape)->labels + slot;
    weir_value *value = record->values + slot, *last = record->values + record->shape->count;
    const char *name = *at + (slot > 0), *window = name, *behind = *at;
    for (uint64_t stops = value_stops(window); value < last; value++, label++) {
        if (!stops && (window += STOP_WINDOW) < end)
            stops = value_stops(window);
        const char *stop = window + first_bit(stops | UINT64_C(1) << 63);
        if (!stops || stop >= end)
            break;
        if (!label_stands_at(label, name, stop) &&
            (*name != ' ' || !label_stands_at(label, ++name, stop)))
            break;
        const char *text = name + label->text.size;
        if (__builtin_expect(*text == ' ', false) && ++text >= stop)
            break;
        if (!read_simple_value(text, (size_t)(stop - text), value))
            break;
        stops &= stops - 1;
        behind = stop;
        name = stop + 1;
        if (*stop != ',')
            last = value;
    }
    *at = behind;
    return (size_t)(value - record->values);
}

#if defined __x86_64__ && !defined WEIR_PORTABLE
__attribute__((target("avx2,bmi,bmi2"))) static size_t
simple_fields_avx2(const char **at, const char *end, weir_record *record, size_t slot) {
    return simple_fields(at, end, record, slot);
}
#endif

__attribute__((noinline)) static size_t read_simple_fields(const char **at, const char *end,
                                                           weir_record *record, size_t slot) {
#if defined __x86_64__ && !defined WEIR_PORTABLE
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return simple_fields_avx2(at, end, record, slot);
#endif
    return simple_fields(at, end, record, slot);
}

/* `at` is behind the brace. */
static const char *read_object(struct json_reader *reader, const char *at, unsigned place,
                               weir_value *value) {
    const char *end = reader->end;
    const weir_shape *shape = reader->expected[place % COUNT_OF(reader->expected)];
    at = skip_space(at, end);
    const struct label *labels = shape ? shape_inside(shape)->labels : NULL;
    if (!shape || !label_stands_at(&labels[0], at, end))
        return read_unexpected(reader, at, place, NULL, 0, value);

    weir_record *record = record_new(reader->arena, shape);
    size_t slot = 0, count = shape->count;
    for (bool simple = true;;) {
        if (simple) {
            size_t before = slot;
            slot = read_simple_fields(&at, end, record, slot);
            simple = slot > before || !slot;
        }
        if (slot) {
            if (!stands_at(at = skip_space(at, end), end, ','))
                break;
            at = skip_space(at + 1, end);
            if (slot == count || !label_stands_at(&labels[slot], at, end))
                return read_unexpected(reader, at, place, record, slot, value);
        }
        at = read_value(reader, at + labels[slot].text.size, end, place_within(place, slot),
                        &record->values[slot]);
        if (!at)
            return NULL;
        slot++;
        simple &= stands_at(at, end, ',');
    }
    if (!stands_at(at, end, '}'))
        return refuse(reader, at, "expected ',' or '}'");
    if (slot < count) {
        record->shape = shape_of(reader->shaper, reader->arena, shape->names, slot);
        if (slot < count / 2) /* or each such record would take the room of a wide one */
            reader->expected[place % COUNT_OF(reader->expected)] = NULL;
    }
    *value = weir_nested(record);
    return at + 1;
}

/* `at` is behind the bracket. */
static const char *read_array(struct json_reader *reader, const char *at, unsigned place,
                              weir_value *value) {
    const char *end = reader->end;
    size_t base = reader->values.count;
    for (bool more = !stands_at(at = skip_space(at, end), end, ']'); more; at += more) {
        weir_value item;
        if (!(at = read_value(reader, at, end, place_within(place, 0), &item)))
            return NULL;
        VECTOR_PUSH(reader->values) = item;
        more = stands_at(at = skip_space(at, end), end, ',');
    }
    if (!stands_at(at, end, ']'))
        return refuse(reader, at, "expected ',' or ']'");
    size_t count = reader->values.count - base;
    weir_value *items = arena_take(reader->arena, count * sizeof *items);
    pop_values(reader, base, items);
    *value = weir_array(items, count);
    return at + 1;
}

static const char *read_other(struct json_reader *reader, const char *at, unsigned place,
                              weir_value *value) {
    const char *end = reader->end;
    if (stands_at(at, end, '{') || stands_at(at, end, '[')) {
        if (++reader->depth > WEIR_MAX_DEPTH)
            return refuse(reader, at, "the nesting is deeper than 128 levels");
        at = *at == '{' ? read_object(reader, at + 1, place, value)
                        : read_array(reader, at + 1, place, value);
        reader->depth--;
        return at;
    }
    if (end - at >= 4 && (memcmp(at, "null", 4) == 0 || memcmp(at, "true", 4) == 0)) {
        *value = *at == 'n' ? weir_null() : weir_bool(true);
        return at + 4;
    }
    if (end - at >= 5 && memcmp(at, "false", 5) == 0) {
        *value = weir_bool(false);
        return at + 5;
    }
    const char *word = at + stands_at(at, end, '-');
    if (end - word >= 3 && (memcmp(word, "NaN", 3) == 0 || memcmp(word, "Inf", 3) == 0))
        return refuse(reader, at, "JSON has no NaN or Infinity; write null instead");
    return refuse(reader, at, "expected a JSON value");
}

size_t json_read(struct json_reader *reader, struct arena *arena, weir_text text,
                 weir_value *value) {
    reader->arena = arena;
    static const char nothing[WEIR_PADDING];
    reader->start = text.size ? text.data : nothing;
    reader->end = reader->start + text.size;
    reader->names.count = reader->values.count = reader->depth = 0;
    const char *after = stands_at(reader->start, reader->end, '{')
                            ? read_other(reader, reader->start, 0, value)
                            : read_value(reader, reader->start, reader->end, 0, value);
    return after ? (size_t)(skip_space(after, reader->end) - reader->start) : 0;
}

void json_reader_free(struct json_reader *reader) {
    free(reader->names.items);
    free(reader->values.items);
}

weir_value json_value(struct arena *arena, weir_text text) {
    struct json_reader reader = {&(struct shaper){0}, &(struct problem){""}};
    weir_value value;
    size_t taken = json_read(&reader, arena, arena_text(arena, text), &value);
    json_reader_free(&reader);
    return taken && taken == text.size ? value : weir_absent();
}

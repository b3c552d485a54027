#include "record/json_write.h"

#include <math.h>

#include "base/number.h"
#include "record/shape.h"

static const char *plain_end(const char *at, const char *end) {
    for (; end - at >= 8; at += 8) {
        uint64_t special = word_needs_escape(word_at(at));
        if (special)
            return at + word_first(special);
    }
    while (at < end && (unsigned char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* The letter behind the backslash; 'u' for a character that has none. */
static char escape_letter(char c) {
    static const char letters[] = {['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r',
                                   ['\t'] = 't', ['"'] = '"',  ['\\'] = '\\'};
    char letter = letters[(unsigned char)c];
    if (!letter)
        return 'u';
    return letter;
}

size_t json_string_size(weir_text text) {
    size_t size = text.size + 2;
    if (text.size)
        for (const char *at = text.data, *end = at + text.size; (at = plain_end(at, end)) < end;)
            size += escape_letter(*at++) == 'u' ? 5 : 1;
    return size;
}

char *json_put_string(char *out, weir_text text) {
    *out++ = '"';
    for (const char *at = text.data, *end = text.size ? at + text.size : at; at < end; at++) {
        const char *special = plain_end(at, end);
        out = put_bytes(out, at, (size_t)(special - at));
        if ((at = special) == end)
            break;
        *out++ = '\\';
        if ((*out++ = escape_letter(*at)) == 'u') {
            out = mempcpy(out, *at < 16 ? "000" : "001", 3);
            *out++ = "0123456789abcdef"[*at & 15];
        }
    }
    *out++ = '"';
    return out;
}

char *json_put_scalar(char *out, weir_value value) {
    if (value.type == WEIR_INT)
        return number_put_int(out, value.integer);
    if (value.type == WEIR_FLOAT && isfinite(value.real))
        return number_put_real(out, value.real);
    if (value.type == WEIR_BOOL)
        return value.integer ? mempcpy(out, "true", 4) : mempcpy(out, "false", 5);
    return mempcpy(out, "null", 4);
}

/* The writer keeps its place in `at`, and tells the buffer only when that must grow. */
static inline char *need(weir_buffer *out, char *at, size_t size) {
    if ((size_t)(out->data + out->capacity - at) > size)
        return at;
    buffer_wrote(out, at);
    return buffer_room(out, size);
}

/* Enough for any scalar, or for quotes, with the punctuation that follows. */
enum {
    SLACK = NUMBER_ROOM + 2
};

static char *put_other(weir_buffer *out, char *at, const weir_value *value);

/* There must be room for SLACK bytes and the value's `size`. Leaves room for one more byte. */
static inline char *put_value(weir_buffer *out, char *at, const weir_value *value) {
    if (value->type == WEIR_DIGITS)
        return put_bytes(at, value->text, value->size);
    if (value->type != WEIR_TEXT || !(value->hints & WEIR_PLAIN))
        return put_other(out, at, value);
    *at++ = '"';
    at = put_bytes(at, value->text, value->size);
    *at++ = '"';
    return at;
}

static char *put_record(weir_buffer *out, char *at, const weir_record *record) {
    const struct label *label = shape_inside(record->shape)->labels;
    const weir_value *value = record->values, *end = value + record->shape->count;
    if (value == end)
        return mempcpy(at, "{}", 2);
    for (char before = '{'; value < end; value++, label++, before = ',') {
        at = need(out, at, label->text.size + value->size + SHAPE_LABEL_ROOM + SLACK);
        *at++ = before;
        if (label->text.size <= SHAPE_LABEL_ROOM)
            memcpy(at, label->text.data, SHAPE_LABEL_ROOM);
        else
            memcpy(at, label->text.data, label->text.size);
        at = put_value(out, at + label->text.size, value);
    }
    *at++ = '}';
    return need(out, at, 1);
}

static char *put_array(weir_buffer *out, char *at, const weir_value *items, size_t count) {
    *at++ = '[';
    for (size_t i = 0; i < count; i++) {
        at = need(out, at, (size_t)items[i].size + SLACK);
        if (i)
            *at++ = ',';
        at = put_value(out, at, &items[i]);
    }
    *at++ = ']';
    return need(out, at, 1);
}

static char *put_other(weir_buffer *out, char *at, const weir_value *value) {
    if (value->type == WEIR_RECORD)
        return put_record(out, at, value->record);
    if (value->type == WEIR_ARRAY)
        return put_array(out, at, value->items, value->size);
    if (value->type != WEIR_TEXT)
        return json_put_scalar(at, *value);
    weir_text text = weir_bytes(*value);
    /* Short text gets room for the worst case, and long text is measured first. */
    size_t size = text.size < 1024 ? 6 * text.size : json_string_size(text);
    return json_put_string(need(out, at, size + SLACK), text);
}

void json_write(weir_buffer *out, weir_value value) {
    buffer_wrote(out, put_value(out, buffer_room(out, (size_t)value.size + SLACK), &value));
}

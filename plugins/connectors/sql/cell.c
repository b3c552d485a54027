#include "cell.h"

#include <float.h>
#include <math.h>

#define LARGEST_SAFE_INTEGER (INT64_C(1) << DBL_MANT_DIG)

enum kind kind_join(enum kind a, enum kind b) {
    enum kind lesser = a < b ? a : b, greater = a < b ? b : a;
    if (lesser == greater || lesser == KIND_NULL || greater >= KIND_TIME)
        return greater;
    if (!kind_is_number(lesser) || !kind_is_number(greater))
        return KIND_TEXT;
    return lesser == KIND_LONG ? KIND_EXACT : greater;
}

static enum kind integer_kind(int64_t integer) {
    return integer >= -LARGEST_SAFE_INTEGER && integer <= LARGEST_SAFE_INTEGER ? KIND_INT
                                                                               : KIND_LONG;
}

/* From the first digit that is not 0 to the last. */
static size_t significant_digits(weir_text digits) {
    size_t count = 0, seen = 0;
    for (size_t i = 0; i < digits.size && (digits.data[i] | 0x20) != 'e'; i++) {
        if (digits.data[i] > '0')
            count = ++seen;
        else if (digits.data[i] == '0' && seen)
            seen++;
    }
    return count;
}

static enum kind digits_kind(weir_host *host, weir_value value) {
    size_t at = 1;
    while (at < value.size && value.text[at] >= '0' && value.text[at] <= '9')
        at++;
    bool whole = at == value.size;
    while (at < value.size && value.text[at] <= '9')
        at++;
    if (value.size <= DBL_DIG && at == value.size)
        return whole ? KIND_INT : KIND_FLOAT;

    weir_value number = weir_number(host, value);
    if (number.type == WEIR_INT)
        return integer_kind(number.integer);
    size_t count = significant_digits(weir_bytes(value));
    bool fits =
        !whole && count <= DBL_DECIMAL_DIG && isfinite(number.real) && (number.real != 0 || !count);
    return fits ? KIND_FLOAT : KIND_EXACT;
}

static enum kind kind_of(weir_host *host, weir_value value) {
    switch (value.type) {
    case WEIR_TEXT:
        return KIND_TEXT;
    case WEIR_DIGITS:
        return digits_kind(host, value);
    case WEIR_INT:
        return integer_kind(value.integer);
    case WEIR_FLOAT:
        return isfinite(value.real) ? KIND_FLOAT : KIND_NULL;
    case WEIR_BOOL:
        return KIND_BOOL;
    default:
        return weir_is_null(value) ? KIND_NULL : KIND_JSON;
    }
}

void cells_add(weir_buffer *body, weir_host *host, const weir_record *record) {
    for (size_t i = 0; i < record->shape->count; i++) {
        enum kind kind = kind_of(host, record->values[i]);
        weir_text text = kind == KIND_NULL ? (weir_text){0} : weir_to_text(host, record->values[i]);
        bytes_add_number(body, text.size << CELL_KIND_BITS | kind);
        bytes_add(body, text);
    }
}

weir_value json_or_text(weir_host *host, weir_text text) {
    weir_value value;
    return text.size && weir_json_parse(host, text, &value) == text.size ? value
                                                                         : weir_string(text);
}

static weir_value cell_value(weir_host *host, struct cell cell) {
    if (cell.kind == KIND_NULL)
        return weir_null();
    weir_value text = weir_copy(host, weir_string(cell.text));
    return cell.kind == KIND_TEXT ? text : json_or_text(host, weir_bytes(text));
}

const weir_shape *shape_of_names(weir_host *host, weir_text packed) {
    weir_text *names = weir_scratch(host, packed.size * sizeof *names);
    size_t count = 0;
    while (packed.size)
        names[count++] = bytes_take_sized(&packed);
    return weir_shape_of(host, names, count);
}

const weir_record *cells_recall(void *self, weir_host *host, const struct message *message) {
    weir_record *record = weir_record_new(host, shape_of_names(host, row_names(message)));
    weir_text body = message->body;
    for (size_t i = 0; i < record->shape->count; i++)
        record->values[i] = cell_value(host, cell_take(&body));
    return record;
}

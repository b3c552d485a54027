#include "record/model.h"

#include <math.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "record/value.h"

static bool to_string(struct arena *arena, weir_value *value) {
    if (value->type > WEIR_TEXT)
        return false;
    if (value->type != WEIR_TEXT)
        *value = weir_string(value_text(arena, *value));
    return true;
}

/* Whether digits such as 2.0000000000000000001 have a fraction that a double would round away. */
static bool has_fraction(weir_text digits) {
    const char *end = digits.data + digits.size, *at = digits.data + (digits.data[0] == '-');
    const char *point = digits_end(at, end), *last_significant = NULL;
    for (; at < end && (*at | 0x20) != 'e'; at++)
        if (*at > '0')
            last_significant = at;
    if (!last_significant)
        return false;
    double exponent = 0;
    for (const char *digit = at; digit < end; digit++)
        exponent = is_digit(*digit) ? exponent * 10 + (*digit - '0') : 0;
    ptrdiff_t places = last_significant - point + (last_significant < point);
    return (double)places > (at < end && at[1] == '-' ? -exponent : exponent);
}

static bool to_int(weir_value *value) {
    weir_value number = value_number(*value);
    if (number.type == WEIR_FLOAT && fabs(number.real) < 0x1p53 &&
        number.real == floor(number.real) &&
        (value->type == WEIR_FLOAT || !has_fraction(weir_bytes(*value))))
        number = weir_int((int64_t)number.real);
    if (number.type == WEIR_INT)
        *value = number;
    return number.type == WEIR_INT;
}

/* The number keeps its own digits. */
static bool to_float(weir_value *value) {
    weir_value number = value_number(*value);
    if (number.type == WEIR_ABSENT)
        return false;
    double real = weir_real(number);
    if (number.type == WEIR_INT && (real >= 0x1p63 || (int64_t)real != number.integer))
        return false;
    if (value->type == WEIR_TEXT)
        *value = (weir_value){.text = value->text, .size = value->size, .type = WEIR_DIGITS};
    return true;
}

static bool spells(weir_value value, const char *word) {
    return value.type == WEIR_TEXT && value.size == strlen(word) &&
           strncasecmp(value.text, word, value.size) == 0;
}

static bool to_bool(weir_value *value) {
    weir_value number = value_number(*value);
    bool is_number = number.type != WEIR_ABSENT;
    if (spells(*value, "true") || (is_number && weir_real(number) == 1))
        *value = weir_bool(true);
    else if (spells(*value, "false") || (is_number && weir_real(number) == 0))
        *value = weir_bool(false);
    return value->type == WEIR_BOOL;
}

bool model_convert(struct arena *arena, weir_field_type type, const struct time_style *times,
                   const char *field, weir_value *value, struct problem *problem) {
    static const char *const wanted[] = {"a string", "an int", "a float", "a bool"};
    if (weir_is_null(*value)) {
        *value = weir_null();
        return true;
    }
    if (type == WEIR_AS_TIME) {
        int64_t time;
        if (!time_parse(times, *value, &time, problem))
            return FAIL(problem, "field \"%s\": %s", field, problem->text);
        struct time_text text = time_text(time);
        *value = weir_string(arena_text(arena, (weir_text){text.text, text.size}));
        return true;
    }
    if (type == WEIR_AS_ANY || (type == WEIR_AS_STRING && to_string(arena, value)) ||
        (type == WEIR_AS_INT && to_int(value)) || (type == WEIR_AS_FLOAT && to_float(value)) ||
        (type == WEIR_AS_BOOL && to_bool(value)))
        return true;
    weir_text text = value_text(arena, *value);
    const char *quote = value->type == WEIR_TEXT ? "\"" : "";
    return FAIL(problem, "field \"%s\": %s%.*s%s does not convert to %s without loss", field, quote,
                SHOWN(text), quote, wanted[type]);
}

#include "base/time_text.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/number.h"
#include "base/text.h"
#include "base/units.h"

/* The years 1 to 9999. */
static const int64_t earliest = -62135596800000, latest = 253402300799999;

struct civil {
    int year, month, day, hour, minute, second, milli;
    bool has_offset;
    int32_t offset;
};

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

/* Years are counted from March here, which puts the leap day last. 719468 days lie between the
 * March of year 0 and 1970, and five months from March take 153 days. */
static int64_t days_before_march(int64_t year) {
    return year * 365 + floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, 400) -
           719468;
}

static int64_t day_number(int year, int month, int day) {
    return days_before_march(year - (month < 3)) + (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
}

static bool civil_to_time(const struct civil *at, const struct zone *zone, int64_t *time) {
    if (at->month < 1 || at->month > 12 || at->day < 1 || at->minute > 59 || at->second > 60 ||
        at->hour > (at->minute || at->second || at->milli ? 23 : 24))
        return false;
    int64_t days = day_number(at->year, at->month, at->day);
    if (at->day > 28 && days >= day_number(at->year + at->month / 12, at->month % 12 + 1, 1))
        return false;
    int64_t seconds = ((days * 24 + at->hour) * 60 + at->minute) * 60 + at->second;
    if (at->has_offset)
        seconds -= at->offset;
    else if (zone)
        seconds = zone_to_utc(zone, seconds);
    *time = seconds * 1000 + at->milli;
    return *time >= earliest && *time <= latest;
}

struct scanner {
    const char *at, *end;
};

static bool skip(struct scanner *in, char wanted) {
    bool found = in->at < in->end && *in->at == wanted;
    in->at += found;
    return found;
}

static bool read_digits(struct scanner *in, int least, int most, int *number) {
    int count = 0, sum = 0;
    for (; count < most && in->at < in->end && is_digit(*in->at); count++)
        sum = sum * 10 + *in->at++ - '0';
    *number = sum;
    return count >= least;
}

static bool read_fraction(struct scanner *in, int *milli) {
    const char *start = in->at;
    if (!read_digits(in, 1, 3, milli))
        return false;
    for (ptrdiff_t count = in->at - start; count < 3; count++)
        *milli *= 10;
    in->at = digits_end(in->at, in->end);
    return true;
}

/* With the year first the order is never in doubt, so slashes, points and short numbers pass. */
static bool read_date(struct scanner *in, struct civil *out) {
    if (!read_digits(in, 4, 4, &out->year) || in->at == in->end)
        return false;
    char separator = *in->at;
    if (separator != '-' && separator != '/' && separator != '.')
        return read_digits(in, 2, 2, &out->month) && read_digits(in, 2, 2, &out->day);
    return skip(in, separator) && read_digits(in, 1, 2, &out->month) && skip(in, separator) &&
           read_digits(in, 1, 2, &out->day);
}

static bool read_time_of_day(struct scanner *in, struct civil *out) {
    if (!read_digits(in, 1, 2, &out->hour))
        return false;
    bool colons = skip(in, ':');
    if (!read_digits(in, 2, 2, &out->minute))
        return false;
    if (!(colons ? skip(in, ':') : in->at < in->end && is_digit(*in->at)))
        return true;
    return read_digits(in, 2, 2, &out->second) &&
           (!(skip(in, '.') || skip(in, ',')) || read_fraction(in, &out->milli));
}

static bool read_iso(weir_text text, struct civil *out) {
    struct scanner in = {text.data, text.data + text.size};
    if (!read_date(&in, out))
        return false;
    if (in.at == in.end)
        return true;
    if (!(skip(&in, 'T') || skip(&in, ' ') || skip(&in, 't')) || !read_time_of_day(&in, out))
        return false;
    if (in.at == in.end)
        return true;
    skip(&in, ' ');
    out->has_offset = true;
    return zone_read_offset(in.at, in.end, &out->offset) == in.end ||
           text_is((weir_text){in.at, (size_t)(in.end - in.at)}, "UTC");
}

/* Reads what %f stands for, and takes both it and the %f out. The rest must go through one call of
 * strptime(), which would not otherwise connect %I with a %p behind the fraction. */
static bool take_fraction(char *text, char *format, char *marker, int *milli) {
    *marker = '\0';
    char *digits = strptime(text, format, &(struct tm){.tm_year = 70, .tm_mday = 1});
    if (!digits)
        return false;
    struct scanner in = {digits, digits + strlen(digits)};
    if (!read_fraction(&in, milli))
        return false;
    memmove(digits, in.at, (size_t)(in.end - in.at) + 1);
    memmove(marker, marker + 2, strlen(marker + 2) + 1);
    return true;
}

static bool read_formatted(weir_text text, const char *format, struct civil *out) {
    char copy[128], own_format[128];
    size_t format_size = strlen(format) + 1;
    if (text.size >= sizeof copy || format_size > sizeof own_format ||
        memchr(text.data, '\0', text.size))
        return false;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    char *marker = strstr(memcpy(own_format, format, format_size), "%f");
    if (marker && !take_fraction(copy, own_format, marker, &out->milli))
        return false;

    struct tm parts = {.tm_year = 70, .tm_mday = 1, .tm_gmtoff = LONG_MIN};
    const char *end = strptime(copy, own_format, &parts);
    if (!end || *end)
        return false;
    if (parts.tm_year < -1900 || parts.tm_year > 9999) /* from %s, and might overflow */
        return false;
    bool has_offset = parts.tm_gmtoff != LONG_MIN;
    *out = (struct civil){
        parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
        parts.tm_hour,        parts.tm_min,     parts.tm_sec,
        out->milli,           has_offset,       has_offset ? (int32_t)parts.tm_gmtoff : 0};
    return true;
}

static bool from_number(weir_value number, enum time_unit unit, int64_t *time,
                        struct problem *problem) {
    /* The commonest case, with no arithmetic on doubles. */
    if (number.type == WEIR_INT && (unit == UNIT_BY_SIZE || unit == UNIT_MILLIS) &&
        number.integer >= INT64_C(100000000000) && number.integer < INT64_C(100000000000000)) {
        *time = number.integer;
        return true;
    }
    double real = weir_real(number);
    if (unit == UNIT_BY_SIZE) {
        /* 1e8 seconds is in 1973; from there on, the units' ranges do not overlap. */
        if (real >= 25569 && real < 73051) /* 1970 to 2099 */
            return FAIL(
                problem,
                "the time %.15g is too small to tell its unit; set time_unit or, if it is a "
                "spreadsheet's count of days, format its column as dates",
                real);
        if (!(real >= 1e8))
            return FAIL(problem, "the time %.15g is too small to tell its unit; set time_unit",
                        real);
        unit = real < 1e11   ? UNIT_SECONDS
               : real < 1e14 ? UNIT_MILLIS
               : real < 1e17 ? UNIT_MICROS
                             : UNIT_NANOS;
    }
    int64_t factor = unit == UNIT_SECONDS ? 1000 : 1;
    int64_t divisor = unit == UNIT_NANOS ? 1000000 : unit == UNIT_MICROS ? 1000 : 1;
    double millis = unit > UNIT_MILLIS ? real / (double)divisor : real * (double)factor;
    if (!(millis >= (double)earliest && millis <= (double)latest))
        return FAIL(problem, "the time %.15g is not in the years 1 to 9999; check time_unit", real);
    if (number.type == WEIR_FLOAT) /* as a double, 1714550400.123 may fall just short of itself */
        *time = (int64_t)floor(millis + 0.0005);
    else
        *time = divisor > 1 ? floor_divide(number.integer, divisor) : number.integer * factor;
    return true;
}

bool time_parse(const struct time_style *style, weir_value value, int64_t *time,
                struct problem *problem) {
    char digits[NUMBER_ROOM];
    if (value.type == WEIR_INT && style->format)
        value = weir_string(
            (weir_text){digits, (size_t)(number_put_int(digits, value.integer) - digits)});
    if (value.type == WEIR_INT || value.type == WEIR_FLOAT)
        return from_number(value, style->unit, time, problem);
    if (value.type == WEIR_DIGITS && !style->format)
        return from_number(number_parse(weir_bytes(value)), style->unit, time, problem);
    if (value.type != WEIR_TEXT && value.type != WEIR_DIGITS)
        return FAIL(problem,
                    weir_is_null(value) ? "the time is empty" : "a time is text or a number");

    weir_text text = text_trimmed(weir_bytes(value));
    struct civil civil = {0};
    if (style->format) {
        if (!read_formatted(text, style->format, &civil))
            return FAIL(problem, "the time \"%.*s\" does not match time_format \"%s\"", SHOWN(text),
                        style->format);
    } else if (is_number(text)) {
        return from_number(number_parse(text), style->unit, time, problem);
    } else if (!read_iso(text, &civil)) {
        return FAIL(problem,
                    "the time \"%.*s\" is not ISO 8601; set time_format, such as "
                    "\"%%d.%%m.%%Y %%H:%%M:%%S\"",
                    SHOWN(text));
    }
    return civil_to_time(&civil, style->zone, time) ||
           FAIL(problem, "there is no such time as \"%.*s\"", SHOWN(text));
}

static inline char *put_padded(char *out, int64_t number, int width, char after) {
    uint32_t rest = (uint32_t)number;
#pragma GCC unroll 4
    for (int i = width - 1; i >= 0; i--, rest /= 10)
        out[i] = (char)('0' + rest % 10);
    out[width] = after;
    return out + width + 1;
}

static void put_date(char *out, int64_t days) {
    int64_t year = (days + 719468) * 400 / 146097 + 1; /* 400 years take 146097 days */
    while (days_before_march(year) > days)
        year--;
    int64_t in_year = days - days_before_march(year), from_march = (5 * in_year + 2) / 153;
    out = put_padded(out, year + (from_march >= 10), 4, '-');
    out = put_padded(out, (from_march + 2) % 12 + 1, 2, '-');
    put_padded(out, in_year - (153 * from_march + 2) / 5 + 1, 2, 'T');
}

struct time_text time_text(int64_t time) {
    time = LESSER(GREATER(time, earliest), latest);
    /* Times come in runs of the same day. */
    static _Thread_local struct {
        int64_t days;
        char text[sizeof "2024-05-01T"];
    } date = {0, "1970-01-01T"};
    int64_t days = floor_divide(time, DAY);
    uint32_t in_day = (uint32_t)(time - days * DAY);
    if (days != date.days)
        put_date(date.text, date.days = days);

    struct time_text result;
    char *out = mempcpy(result.text, date.text, sizeof date.text - 1);
    out = put_padded(out, in_day / HOUR, 2, ':');
    out = put_padded(out, in_day / MINUTE % 60, 2, ':');
    out = put_padded(out, in_day / SECOND % 60, 2, '.');
    out = put_padded(out, in_day % SECOND, 3, 'Z');
    *out = '\0';
    result.size = (size_t)(out - result.text);
    return result;
}

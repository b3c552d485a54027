#include "base/number.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"

__extension__ typedef unsigned __int128 uint128;

/* The powers of ten that a double holds exactly. */
static const double exact_power[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                     1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                     1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static weir_value parse_with_libc(weir_text digits) {
    char room[64];
    char *copy = digits.size < sizeof room ? room : allocated(malloc(digits.size + 1));
    *(char *)mempcpy(copy, digits.data, digits.size) = '\0';
    double real = strtod(copy, NULL);
    if (copy != room)
        free(copy);
    return weir_float(real);
}

static const char *add_digits(const char *at, const char *end, uint64_t *number) {
    for (; at < end && is_digit(*at); at++)
        *number = *number * 10 + (uint64_t)(*at - '0');
    return at;
}

static weir_value parse_long(weir_text digits) {
    bool negative = digits.data[0] == '-';
    const char *first = digits.data + negative, *end = digits.data + digits.size;
    if (end - first > 19)
        return parse_with_libc(digits);
    uint64_t number = 0;
    const char *point = add_digits(first, end, &number);
    if (point == end && number <= (uint64_t)INT64_MAX + negative)
        return weir_int((int64_t)(negative ? 0 - number : number));
    if (point < end && *point == '.' && add_digits(point + 1, end, &number) == end &&
        number <= UINT64_C(1) << 53) {
        double real = (double)number / exact_power[end - point - 1];
        return weir_float(negative ? -real : real);
    }
    return parse_with_libc(digits);
}

/* The number that eight digits' values spell, the first in the lowest byte. */
static inline uint64_t eight_digits(uint64_t word) {
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

/* Two to eight bytes, in the highest of a word, with no branch on how many. */
static inline uint64_t last_bytes(const char *bytes, size_t size) {
    uint64_t word = 0;
    size_t offsets[] = {0, LESSER(size - 2, 2U), LESSER(size - 2, 4U), size - 2};
#pragma GCC unroll 4
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        word |= (pair_at(bytes + offsets[i]) ^ 0x3030) << 8 * offsets[i];
    return word << 8 * (8 - size);
}

/* Moves the digits before a point over it. A point is 0x1E here, and no digit has bit 4. */
static inline uint64_t without_point(uint64_t word, uint64_t point) {
    uint64_t before = (point >> 4) - 1;
    return (word & before) << 8 | (word & ~before << 8);
}

weir_value number_parse(weir_text digits) {
    bool negative = digits.data[0] == '-';
    const char *first = digits.data + negative;
    size_t size = digits.size - negative;
    if (size == 1)
        return weir_int(negative ? '0' - *first : *first - '0');
    if (size > 16)
        return parse_long(digits);
    uint64_t high = size > 8 ? (word_at(first) ^ EACH_BYTE('0')) << 8 * (16 - size) : 0;
    uint64_t low = size > 8 ? word_at(first + size - 8) ^ EACH_BYTE('0') : last_bytes(first, size);
    if ((high | low) & EACH_BYTE(0x40)) /* an exponent */
        return parse_with_libc(digits);

    uint64_t low_point = low & EACH_BYTE(0x10), high_point = high & EACH_BYTE(0x10);
    unsigned places = 0;
    if (low_point) {
        places = 7 - word_first(low_point);
        low = without_point(low, low_point) | high >> 56;
        high <<= 8;
    } else if (high_point) {
        places = 15 - word_first(high_point);
        high = without_point(high, high_point);
    }
    int64_t number = (int64_t)((high ? eight_digits(high) * 100000000 : 0) + eight_digits(low));
    if (!places)
        return weir_int(negative ? -number : number);
    /* The quotient of two exact doubles is rounded correctly. */
    double real = (double)number / exact_power[places];
    return weir_float(negative ? -real : real);
}

static char *put_unsigned(char *out, uint64_t number) {
    size_t length = 1;
    for (uint64_t limit = 10; length < 19 && number >= limit; limit *= 10)
        length++;
    char *at = out + length;
    for (; number >= 100; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    *--at = (char)('0' + number % 10);
    if (number >= 10)
        *--at = (char)('0' + number / 10);
    return out + length;
}

char *number_put_int(char *out, int64_t integer) {
    if (integer < 0)
        *out++ = '-';
    return put_unsigned(out, integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer);
}

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

/* For 2^-16 <= real < 2^53, where 128 bits hold it exactly once it is scaled to 17 digits or more.
 * Every number between the midpoints to its neighbours reads back as `real`; digits are dropped for
 * as long as such a number remains. */
static struct decimal shortest_by_arithmetic(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1), mantissa = fraction | UINT64_C(1) << 52;
    int binary = (int)(bits >> 52) - 1023, shift = 52 - binary + 2;
    int scale = 16 - (((binary + 4096) * 1233 >> 12) - 1233); /* 1233 / 4096 is log10(2) */
    uint128 power =
        (uint128)(uint64_t)exact_power[scale / 2] * (uint64_t)exact_power[scale - scale / 2];
    uint128 exact = 4 * mantissa * power;
    unsigned open = mantissa & 1; /* a midpoint reads back as its even neighbour */
    uint64_t low = (uint64_t)((exact - (fraction ? 2 : 1) * power + open - 1) >> shift) + 1;
    uint64_t high = (uint64_t)((exact + 2 * power - open) >> shift);

    uint64_t unit = 1;
    int exponent = -scale;
    for (; (low + 9999) / 10000 <= high / 10000; unit *= 10000, exponent += 4)
        low = (low + 9999) / 10000, high /= 10000;
    for (; (low + 9) / 10 <= high / 10; unit *= 10, exponent++)
        low = (low + 9) / 10, high /= 10;
    if (low == high)
        return (struct decimal){low, exponent};

    uint64_t digits = (uint64_t)(exact >> shift) / unit;
    uint128 rest = exact - ((uint128)(digits * unit) << shift), half = (uint128)unit << (shift - 1);
    digits += rest > half || (rest == half && (digits & 1));
    return (struct decimal){LESSER(GREATER(digits, low), high), exponent};
}

static struct decimal shortest_by_trial(double real) {
    for (int places = isnormal(real) ? 14 : 0;; places++) {
        char text[NUMBER_ROOM];
        snprintf(text, sizeof text, "%.*e", places, real);
        struct decimal decimal = {(uint64_t)(text[0] - '0'), 0};
        add_digits(text + 2, text + 2 + places, &decimal.digits);
        decimal.exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10) - places;
        /* Above a power of two the gap is wider, so the next decimal may do if the nearest won't.
         */
        for (int tries = 0; tries < 2; tries++, decimal.digits++) {
            snprintf(text, sizeof text, "%llue%d", (unsigned long long)decimal.digits,
                     decimal.exponent);
            if (strtod(text, NULL) != real)
                continue;
            for (; decimal.digits % 10 == 0; decimal.exponent++)
                decimal.digits /= 10;
            return decimal;
        }
    }
}

static char *put_zeros(char *out, int count) {
    memset(out, '0', (size_t)count);
    return out + count;
}

/* Laid out as JavaScript does: an exponent only below 1e-6 and from 1e21. */
char *number_put_real(char *out, double real) {
    if (signbit(real))
        *out++ = '-';
    real = fabs(real);
    if (real < 0x1p53 && real == (double)(uint64_t)real)
        return put_unsigned(out, (uint64_t)real);
    struct decimal decimal =
        real >= 0x1p-16 && real < 0x1p53 ? shortest_by_arithmetic(real) : shortest_by_trial(real);
    char digits[NUMBER_ROOM];
    int count = (int)(put_unsigned(digits, decimal.digits) - digits);
    int point = count + decimal.exponent;
    bool scientific = point > 21 || point < -5;
    int whole = scientific ? 1 : point;
    if (whole >= count) {
        out = put_zeros(mempcpy(out, digits, (size_t)count), whole - count);
    } else if (whole > 0) {
        out = mempcpy(out, digits, (size_t)whole);
        *out++ = '.';
        out = mempcpy(out, digits + whole, (size_t)(count - whole));
    } else {
        out = mempcpy(put_zeros(mempcpy(out, "0.", 2), -whole), digits, (size_t)count);
    }
    return scientific ? number_put_int(mempcpy(out, "e+", point > 0 ? 2 : 1), point - 1) : out;
}

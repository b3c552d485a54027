/* Numbers, against the C library. */
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/number.h"
#include "unit.h"

static double real_of_bits(uint64_t bits) {
    return (weir_value){.integer = (int64_t)bits}.real;
}

static bool same_bits(double a, double b) {
    return weir_float(a).integer == weir_float(b).integer;
}

struct spelling {
    char text[NUMBER_ROOM];
};

static struct spelling spelt(double real) {
    struct spelling spelling;
    *number_put_real(spelling.text, real) = '\0';
    return spelling;
}

/* Without sign, point, exponent, and zeros at either end. */
static struct spelling significant(const char *number) {
    struct spelling digits = {{0}};
    size_t count = 0;
    for (; *number && *number != 'e'; number++)
        if (is_digit(*number) && (count || *number != '0'))
            digits.text[count++] = *number;
    while (count > 1 && digits.text[count - 1] == '0')
        digits.text[--count] = '\0';
    return digits;
}

/* It reads back, one digit fewer does not, and of its length it is the nearest that does. */
static bool check_shortest(double real) {
    struct spelling got = spelt(real), digits = significant(got.text);
    if (!CHECK(is_number(weir_str(got.text)) && same_bits(strtod(got.text, NULL), real),
               "%s does not read back as %a", got.text, real))
        return false;
    char other[2 * NUMBER_ROOM];
    int count = (int)strlen(digits.text);
    snprintf(other, sizeof other, "%.*e", GREATER(count - 2, 0), real);
    if (count > 1 && !CHECK(strtod(other, NULL) != real, "%s is shorter than %s", other, got.text))
        return false;
    snprintf(other, sizeof other, "%.*e", GREATER(count - 1, 0), real);
    return strtod(other, NULL) != real || CHECK_TEXT(digits.text, significant(other).text);
}

static void doubles_are_laid_out_as_in_javascript(void) {
    static const char *const spellings[] = {"0",
                                            "-0",
                                            "1",
                                            "-1.5",
                                            "0.1",
                                            "0.30000000000000004",
                                            "100000",
                                            "52.52",
                                            "0.000001",
                                            "1e-7",
                                            "1.5e-7",
                                            "9007199254740992",
                                            "100000000000000000000",
                                            "1e+21",
                                            "1e+23",
                                            "5e-324",
                                            "-2.2250738585072014e-308",
                                            "1.7976931348623157e+308",
                                            "-0.0000012345678901234567"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        CHECK_TEXT(spelt(strtod(spellings[i], NULL)).text, spellings[i]);
}

static void powers_and_their_neighbours_are_shortest(void) {
    for (int power = -1074; power <= 1023; power++) {
        double two = ldexp(1, power), ten = pow(10, power % 308);
        if (!check_shortest(two) || !check_shortest(nextafter(two, 0)) ||
            !check_shortest(nextafter(two, DBL_MAX)) || !check_shortest(ten) ||
            !check_shortest(nextafter(ten, 0)) || !check_shortest(nextafter(ten, DBL_MAX)))
            return;
    }
}

static void everyday_doubles_are_shortest(void) {
    for (int i = 0; i < 500000; i++) {
        uint64_t exponent = 1023 - 18 + random_below(74);
        double any = real_of_bits(random_bits() >> 12 | exponent << 52);
        double brief =
            (double)(random_bits() >> (12 + random_below(50))) / pow(10, (double)random_below(18));
        if (!check_shortest(any) || !check_shortest(-brief))
            return;
    }
}

static void doubles_of_any_size_are_shortest(void) {
    for (int i = 0; i < 50000; i++) {
        double real = real_of_bits(random_bits() >> (i % 10 ? 0 : 12 + random_below(52)));
        if (isfinite(real) && !check_shortest(real))
            return;
    }
}

static bool check_parse(const char *text) {
    errno = 0;
    char *end;
    int64_t integer = strtoll(text, &end, 10);
    bool is_int = !*end && !errno;
    weir_value got = number_parse(weir_str(text));
    if (is_int)
        return CHECK(got.type == WEIR_INT && got.integer == integer, "misread %s", text);
    return CHECK(got.type == WEIR_FLOAT && same_bits(got.real, strtod(text, NULL)),
                 "read %s as %.17g", text, got.real);
}

static char *put_random_digits(char *out, size_t count) {
    while (count--)
        *out++ = (char)('0' + random_below(10));
    return out;
}

static void numbers_read_as_in_libc(void) {
    static const char *const edges[] = {
        "9223372036854775807",
        "9223372036854775808",
        "-9223372036854775808",
        "-9223372036854775809",
        "18446744073709551616",
        "9007199254740993",
        "9007199254740993.0",
        "0.9007199254740993",
        "-0.0",
        "1e999",
        "1E-999",
        "1.00000000000000011102230246251565404236316680908203125000000000000000000000001"};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_parse(edges[i]);
    for (int i = 0; i < 2000000; i++) {
        char text[64] = "-", *out = text + random_below(2);
        *out++ = (char)('0' + random_below(10));
        if (out[-1] != '0')
            out = put_random_digits(out, random_below(i % 2 ? 6 : 21));
        if (random_below(3)) {
            *out++ = '.';
            out = put_random_digits(out, 1 + random_below(18));
        }
        *out = '\0';
        if (!random_below(16))
            sprintf(out, "e%d", (int)random_below(80) - 40);
        if (!CHECK(is_number(weir_str(text)), "%s is a number", text) || !check_parse(text))
            return;
    }
}

static bool check_int(int64_t integer) {
    char got[NUMBER_ROOM], wanted[NUMBER_ROOM];
    *number_put_int(got, integer) = '\0';
    snprintf(wanted, sizeof wanted, "%" PRId64, integer);
    return CHECK_TEXT(got, wanted);
}

static void integers_print_as_in_libc(void) {
    check_int(INT64_MIN);
    check_int(INT64_MAX);
    for (int64_t power = 1; power <= INT64_MAX / 10; power *= 10) {
        check_int(power - 1);
        check_int(power * 10);
        check_int(-power);
    }
    for (int i = 0; i < 200000; i++)
        if (!check_int((int64_t)random_bits() >> random_below(64)))
            return;
}

static void a_number_ends_where_json_says(void) {
    static const struct {
        const char *text;
        ptrdiff_t length;
    } cases[] = {{"", 0},
                 {"-", 0},
                 {"+1", 0},
                 {".5", 0},
                 {"007", 1},
                 {"-01", 2},
                 {"1.", 1},
                 {"1.e5", 1},
                 {"1e", 1},
                 {"1e+", 1},
                 {"1E+5x", 4},
                 {"0.5.5", 3},
                 {"0x10", 1},
                 {"1234567:9", 7},
                 {"1234567/9", 7},
                 {"1234567\xB1", 7},
                 {"123456789012,", 12}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = cases[i].text;
        CHECK(number_end(text, text + strlen(text)) - text == cases[i].length, "%s", text);
    }
}

CU_TestInfo number_tests[] = {
    TEST(doubles_are_laid_out_as_in_javascript),
    TEST(powers_and_their_neighbours_are_shortest),
    TEST(everyday_doubles_are_shortest),
    TEST(doubles_of_any_size_are_shortest),
    TEST(numbers_read_as_in_libc),
    TEST(integers_print_as_in_libc),
    TEST(a_number_ends_where_json_says),
    CU_TEST_INFO_NULL,
};

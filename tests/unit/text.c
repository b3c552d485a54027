/* UTF-8, lines and near misses. */
#include <iconv.h>

#include "base/text.h"
#include "unit.h"

/* UTF-16 cannot hold what UTF-8 forbids. */
static bool converts(iconv_t converter, char *bytes, size_t size) {
    char room[64], *out = room;
    size_t left = sizeof room;
    return iconv(converter, &bytes, &size, &out, &left) != (size_t)-1;
}

static void utf8_is_judged_as_by_iconv(void) {
    static const char edges[] = "\x00\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0\xC1\xC2\xDF\xE0\xE1\xEC\xED"
                                "\xEE\xEF\xF0\xF1\xF3\xF4\xF5\xFF";
    const size_t kinds = sizeof edges - 1;
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    for (size_t choice = 0; choice < kinds * kinds * kinds * kinds; choice++) {
        char bytes[] = "abcdefghijklmnopqrstuvwx";
        size_t start = random_below(10), size = start + 1 + random_below(12);
        for (size_t i = 0, rest = choice; i < 4; i++, rest /= kinds)
            bytes[start + i] = edges[rest % kinds];
        if (!CHECK(text_is_utf8((weir_text){bytes, size}) == converts(converter, bytes, size),
                   "choice %zu", choice))
            break;
    }
    iconv_close(converter);
}

static void bad_bytes_are_spelt_out(void) {
    weir_text made = text_made_utf8(&arena, weir_str("M\xFCller \xE6\x9D\xB1 \xE6\x9D"));
    CHECK_TEXT(arena_string(&arena, made), "M\\xFCller 東 \\xE6\\x9D");
}

static void lines_are_counted_at_any_length(void) {
    char bytes[1000];
    memset(bytes, '\n', sizeof bytes);
    CU_ASSERT_EQUAL(text_count_lines((weir_text){bytes, sizeof bytes}), sizeof bytes);
    for (size_t size = 0, lines = 0; size < sizeof bytes; size++) {
        CU_ASSERT_EQUAL(text_count_lines((weir_text){bytes, size}), lines);
        bytes[size] = "\n\r\x8A"[random_below(3)];
        lines += bytes[size] == '\n';
    }
}

static void text_sorts_by_its_bytes(void) {
    CU_ASSERT(text_compare(weir_str("ab"), weir_str("abc")) < 0);
    CU_ASSERT(text_compare(weir_str("é"), weir_str("z")) > 0);
    CU_ASSERT(text_compare((weir_text){0}, weir_str("")) == 0);
}

static struct nearest nearest_to(const char *wanted) {
    static const char *const names[] = {"id", "boarded", "alighted", "latitude", "size", "slide"};
    struct nearest nearest = {wanted};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        nearest_offer(&nearest, weir_str(names[i]));
    return nearest;
}

static void slips_find_the_name_that_was_meant(void) {
    static const char *const slips[][2] = {
        {"borded", "boarded"}, {"ALIGHTED", "alighted"}, {"lat", "latitude"}, {"szie", "size"}};
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        struct nearest nearest = nearest_to(slips[i][0]);
        CHECK_TEXT(nearest.name, slips[i][1]);
        CU_ASSERT(nearest_is_close(&nearest));
    }
    struct nearest far = nearest_to("temperature");
    CU_ASSERT_FALSE(nearest_is_close(&far));
    CHECK_TEXT(nearest_hint(&(struct nearest){"any"}).text, "");
}

CU_TestInfo text_tests[] = {
    TEST(utf8_is_judged_as_by_iconv),         TEST(bad_bytes_are_spelt_out),
    TEST(lines_are_counted_at_any_length),    TEST(text_sorts_by_its_bytes),
    TEST(slips_find_the_name_that_was_meant), CU_TEST_INFO_NULL,
};

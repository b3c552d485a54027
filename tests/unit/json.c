/* Reading and writing JSON. */
#include <math.h>

#include "base/text.h"
#include "record/json_read.h"
#include "record/json_write.h"
#include "unit.h"

/* The text written anew, or NULL if it is not one value. It is read from memory of just its size
 * and the padding, so that a sanitizer sees any overrun. */
static const char *rewritten(struct json_reader *reader, weir_text text) {
    char *exact = memcpy(allocated(calloc(text.size + WEIR_PADDING, 1)), text.data, text.size);
    weir_value value;
    size_t taken = json_read(reader, &arena, (weir_text){exact, text.size}, &value);
    const char *result = NULL;
    if (taken && taken == text.size) {
        weir_buffer json = {0};
        json_write(&json, value);
        result = arena_string(&arena, buffer_text(&json));
        free(json.data);
    }
    free(exact);
    return result;
}

static const char *rewritten_afresh(weir_text text) {
    struct json_reader reader = {&shaper, &problem};
    const char *result = rewritten(&reader, text);
    json_reader_free(&reader);
    return result;
}

static void compact_json_comes_out_as_it_went_in(void) {
    static const char *const texts[] = {
        "{'z':1.0,'a':9007199254740993,'lat':52.520000,'e':1E+5,'zero':-0}",
        "{'a':null,'b':[],'c':{},'d':[[],{}],'e':true,'f':false,'':''}",
        "{'a name of over sixteen bytes':'東京 🚌','\\'':'\\\\\\b\\f\\n\\r\\t\\u0000\\u001f'}",
        "{'twice':1,'twice':2}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK_TEXT(value_shown(value_from(texts[i])), texts[i]);
}

static void space_and_needless_escapes_go(void) {
    CHECK_TEXT(value_shown(value_from(" {\r\n\t'a' : [ 1 , 2 ] , 'b' : { } } ")),
               "{'a':[1,2],'b':{}}");
    CHECK_TEXT(value_shown(value_from("{'\\u0061':'\\/\\u00E9\\u6771\\ud83d\\uDE8C'}")),
               "{'a':'/é東🚌'}");
}

static void computed_values_are_written(void) {
    weir_value items[] = {weir_int(INT64_MIN), weir_float(0.1 + 0.2), weir_float(NAN),
                          weir_float(-INFINITY), weir_string((weir_text){0})};
    CHECK_TEXT(value_shown(weir_array(items, COUNT_OF(items))),
               "[-9223372036854775808,0.30000000000000004,null,null,'']");
}

static void bad_json_is_refused_with_its_cause(void) {
    static const char *const cases[][2] = {
        {"", "cut off"},
        {"{\"a\":\"b", "cut off"},
        {"{\"a\":1,}", "expected a name in double quotes, at byte 8"},
        {"{'a':1}", "double quotes"},
        {"{\"a\" 1}", "expected ':'"},
        {"{\"a\":01}", "expected ',' or '}'"},
        {"[1,]", "expected a JSON value"},
        {"[1 2]", "expected ',' or ']'"},
        {"[NaN]", "no NaN"},
        {"[-Infinity]", "no NaN or Infinity"},
        {"[\"\\x\"]", "no such escape"},
        {"[\"\\u12G4\"]", "no such escape"},
        {"[\"\\ud83d\"]", "surrogate"},
        {"[\"\\ude8c\\ud83d\"]", "surrogate"},
        {"[\"a\tb\"]", "control character"},
        {"[\"M\xFCller\"]", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_REFUSED(rewritten_afresh(weir_str(cases[i][0])), cases[i][1]);
}

static weir_text nested(size_t depth) {
    char *text = memset(arena_take(&arena, 2 * depth), '[', depth);
    memset(text + depth, ']', depth);
    return (weir_text){text, 2 * depth};
}

static void nesting_stops_at_the_limit(void) {
    CU_ASSERT_PTR_NOT_NULL(rewritten_afresh(nested(WEIR_MAX_DEPTH)));
    CHECK_REFUSED(rewritten_afresh(nested(WEIR_MAX_DEPTH + 1)), "deeper than 128");
    CHECK_REFUSED(rewritten_afresh(nested(1000000)), "deeper than 128");
}

static void long_text_with_escapes_fits_its_buffer(void) {
    for (size_t size = 1000; size < 1050; size++) {
        weir_text text = {memset(arena_take(&arena, size), 1, size), size};
        weir_value back = value_from(value_shown(weir_string(text)));
        CU_ASSERT(weir_text_equal(weir_bytes(back), text));
    }
}

/* A reader that expects the last record's names must agree with one that expects nothing. */
static void expectations_never_change_the_result(void) {
    static const char sample[] =
        "{\"a\":1.5,\"b\":{\"a\":\"é\\n\",\"c\":[{\"a\":null},{\"b\":true}]},"
        "\"a name of over sixteen bytes\":\"\\ud83d\\ude8c\",\"c\":-2e3}";
    static const char marks[] = "{}[]\",:\\ ab0.e-\n\xC3";
    struct json_reader reader = {&shaper, &problem};
    size_t accepted = 0;
    for (int round = 0; round < 100000; round++) {
        char text[sizeof sample];
        size_t size = sizeof sample - 1, at = random_below(size);
        size_t cut = random_below(2) * random_below(size - at + 1);
        memcpy(text, sample, sizeof sample);
        if (!cut)
            text[at] = marks[random_below(sizeof marks - 1)];
        memmove(text + at, text + at + cut, size - at - cut);
        weir_text mutant = {text, size - cut};
        const char *got = rewritten(&reader, mutant), *wanted = rewritten_afresh(mutant);
        const char *again = got ? rewritten(&reader, weir_str(got)) : NULL;
        if (!CHECK(got ? wanted && again && text_is_utf8(mutant) : !wanted, "%.*s",
                   (int)mutant.size, text) ||
            (got && wanted && again && !(CHECK_TEXT(got, wanted) && CHECK_TEXT(again, got))))
            break;
        accepted += got != NULL;
        arena_free(&arena);
    }
    CU_ASSERT(accepted > 5000);
    json_reader_free(&reader);
}

CU_TestInfo json_tests[] = {
    TEST(compact_json_comes_out_as_it_went_in), TEST(space_and_needless_escapes_go),
    TEST(computed_values_are_written),          TEST(bad_json_is_refused_with_its_cause),
    TEST(nesting_stops_at_the_limit),           TEST(long_text_with_escapes_fits_its_buffer),
    TEST(expectations_never_change_the_result), CU_TEST_INFO_NULL,
};

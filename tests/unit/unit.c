#include "unit.h"

#include <CUnit/Basic.h>
#include <stdio.h>

#include "record/json_read.h"
#include "record/json_write.h"

struct arena arena;
struct shaper shaper;
struct problem problem;
static uint64_t random_state;

/* A counter through a mixing function. */
uint64_t random_bits(void) {
    uint64_t bits = ++random_state * UINT64_C(0x9E3779B97F4A7C15);
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 31) * UINT64_C(0xD6E8FEB86659FD93);
    return bits ^ bits >> 32;
}

bool passed(void) {
    return CU_assertImplementation(CU_TRUE, 0, "", "", "", CU_FALSE);
}

bool failed(const char *file, unsigned line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    CU_assertImplementation(CU_FALSE, line, message, file, "", CU_FALSE);
    return false;
}

bool check_text(const char *file, unsigned line, const char *got, const char *wanted) {
    return strcmp(got, wanted) == 0 ? passed() : failed(file, line, "%s, not %s", got, wanted);
}

static char *swapped(weir_text text, char from, char to) {
    char *copy = arena_string(&arena, text);
    for (char *at = copy; (at = strchr(at, from));)
        *at = to;
    return copy;
}

weir_value value_from(const char *json) {
    struct json_reader reader = {&shaper, &problem};
    weir_text text = weir_str(swapped(weir_str(json), '\'', '"'));
    weir_value value;
    if (json_read(&reader, &arena, text, &value) != text.size) {
        fprintf(stderr, "a test holds bad JSON: %s: %s\n", json, problem.text);
        abort();
    }
    json_reader_free(&reader);
    return value;
}

const char *value_shown(weir_value value) {
    if (value.type == WEIR_ABSENT)
        return "absent";
    weir_buffer json = {0};
    json_write(&json, value);
    const char *shown = swapped(buffer_text(&json), '"', '\'');
    free(json.data);
    return shown;
}

static void clean_up(void) {
    arena_free(&arena);
    shaper = (struct shaper){0};
    problem.text[0] = '\0';
    random_state = 0;
}

#define SUITE_INFO(name) {.pName = #name, .pTearDownFunc = clean_up, .pTests = name##_tests},

int main(int argc, char **argv) {
    static CU_SuiteInfo suites[] = {EACH_SUITE(SUITE_INFO) CU_SUITE_INFO_NULL};
    if (CU_initialize_registry() != CUE_SUCCESS || CU_register_suites(suites) != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_basic_set_mode(CU_BRM_NORMAL);
    bool passes = argc > 1 || (CU_basic_run_tests() == CUE_SUCCESS && !CU_get_number_of_failures());
    for (int i = 1; i < argc; i++) {
        CU_pSuite suite = CU_get_suite(argv[i]);
        if (!suite)
            fprintf(stderr, "there is no suite \"%s\"\n", argv[i]);
        passes &= suite && CU_basic_run_suite(suite) == CUE_SUCCESS && !CU_get_number_of_failures();
    }
    CU_cleanup_registry();
    return passes ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* What the unit tests share. Each file is one suite; `tests/unit/run NAME...` runs only those. */
#ifndef UNIT_H
#define UNIT_H

#include <CUnit/CUnit.h>

#include "base/problem.h"
#include "record/shape.h"

/* Each is an array NAME_tests that ends with CU_TEST_INFO_NULL. */
#define EACH_SUITE(X)                                                                              \
    X(clock)                                                                                       \
    X(cluster)                                                                                     \
    X(field)                                                                                       \
    X(json)                                                                                        \
    X(labels)                                                                                      \
    X(mapping)                                                                                     \
    X(memory)                                                                                      \
    X(number)                                                                                      \
    X(pack)                                                                                        \
    X(queue)                                                                                       \
    X(reconcile)                                                                                   \
    X(table)                                                                                       \
    X(text)                                                                                        \
    X(time)

#define DECLARE_SUITE(name) extern CU_TestInfo name##_tests[];
EACH_SUITE(DECLARE_SUITE)

#define TEST(function)                                                                             \
    { #function, function }

/* Fresh for each test. */
extern struct arena arena;
extern struct shaper shaper;
extern struct problem problem;

/* The same sequence in each test. */
uint64_t random_bits(void);

static inline size_t random_below(size_t limit) {
    return (size_t)(random_bits() % limit);
}

/* Fails the test with a message unless `holds`, and gives `holds`, so that a loop can stop at its
 * first fault. */
#define CHECK(holds, ...) ((holds) ? passed() : failed(__FILE__, __LINE__, __VA_ARGS__))
bool passed(void);
__attribute__((format(printf, 3, 4))) bool failed(const char *file, unsigned line,
                                                  const char *format, ...);

#define CHECK_TEXT(got, wanted) check_text(__FILE__, __LINE__, got, wanted)
bool check_text(const char *file, unsigned line, const char *got, const char *wanted);

/* That a call gave false or NULL, with a problem that holds these words. */
#define CHECK_REFUSED(call, words)                                                                 \
    CHECK(!(call) && strstr(problem.text, words), "wanted a refusal with \"%s\", not \"%s\"",      \
          words, problem.text)

/* JSON in which ' stands for ". It must be valid. */
weir_value value_from(const char *json);
/* The other way round; "absent" for WEIR_ABSENT. */
const char *value_shown(weir_value value);

static inline const weir_record *record_from(const char *json) {
    return value_from(json).record;
}

static inline const char *record_shown(const weir_record *record) {
    return record ? value_shown(weir_nested(record)) : problem.text;
}

#endif

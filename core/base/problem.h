/* Why something failed, in words for the user. */
#ifndef BASE_PROBLEM_H
#define BASE_PROBLEM_H

#include <stdarg.h>
#include <stdbool.h>

struct problem {
    char text[1024];
};

__attribute__((format(printf, 2, 0))) void problem_vset(struct problem *problem, const char *format,
                                                        va_list arguments);
/* The arguments may include the problem's own text. */
__attribute__((format(printf, 2, 3))) void problem_set(struct problem *problem, const char *format,
                                                       ...);

/* Sets the problem and gives false, for `return FAIL(problem, ...)`. */
#define FAIL(...) (problem_set(__VA_ARGS__), false)

#endif

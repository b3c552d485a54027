#include "base/problem.h"

#include <stdio.h>

void problem_vset(struct problem *problem, const char *format, va_list arguments) {
    struct problem fresh;
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    *problem = fresh;
}

void problem_set(struct problem *problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    problem_vset(problem, format, arguments);
    va_end(arguments);
}

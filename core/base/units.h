/* Durations and sizes as people write them. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <weir/value.h>

#include "base/problem.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* "250ms", "1.5h" or "1h30m", in milliseconds. */
bool duration_parse(weir_text text, int64_t *duration, struct problem *problem);
/* "64MB", in bytes. A KB is 1024 of them. */
bool size_parse(weir_text text, int64_t *size, struct problem *problem);

struct quantity {
    char text[32];
};

/* In the largest unit that loses nothing. */
struct quantity duration_text(int64_t duration);
struct quantity size_text(int64_t size);

struct figure {
    char text[32];
};

/* 1,234,567 */
struct figure figure(uint64_t number);

#endif

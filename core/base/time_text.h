/* Reading and writing times, which are milliseconds since 1970 UTC. */
#ifndef BASE_TIME_TEXT_H
#define BASE_TIME_TEXT_H

#include <weir/value.h>

#include "base/problem.h"
#include "base/zone.h"

enum time_unit {
    UNIT_BY_SIZE,
    UNIT_SECONDS,
    UNIT_MILLIS,
    UNIT_MICROS,
    UNIT_NANOS
};

/* How a source spells its times. Zeroed, it is ISO 8601 in UTC, or a number told by its size. */
struct time_style {
    enum time_unit unit;
    const char *format; /* for strptime(), with %f for a second's fraction */
    const struct zone *zone;
};

bool time_parse(const struct time_style *style, weir_value value, int64_t *time,
                struct problem *problem);

struct time_text {
    char text[32];
    size_t size;
};

/* 2024-05-01T08:00:00.000Z */
struct time_text time_text(int64_t time);

#endif

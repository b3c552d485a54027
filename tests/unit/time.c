/* Times, zones, durations and sizes. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/time_text.h"
#include "base/units.h"
#include "unit.h"

#define EIGHT "2024-05-01T08:00:00.000Z"

/* A time as JSON, and how weir writes it or a part of why it refuses it. */
struct reading {
    const char *json, *wanted;
};

static void check_readings(struct time_style style, const struct reading *readings) {
    for (; readings->json; readings++) {
        int64_t time;
        struct problem got;
        if (time_parse(&style, value_from(readings->json), &time, &got))
            problem_set(&got, "%s", time_text(time).text);
        CHECK(strstr(got.text, readings->wanted), "%s gave %s", readings->json, got.text);
    }
}

#define READINGS(...) ((const struct reading[]){__VA_ARGS__, {0}})

static void times_are_written_as_in_libc_and_read_back(void) {
    for (int i = 0; i < 200000; i++) {
        int64_t seconds = -62135596800 + (int64_t)random_below(315537897600), back = 0;
        int milli = (int)random_below(1000);
        struct tm at;
        gmtime_r(&(time_t){seconds}, &at);
        char wanted[96];
        snprintf(wanted, sizeof wanted, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", at.tm_year + 1900,
                 at.tm_mon + 1, at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec, milli);
        time_parse(&(struct time_style){0}, weir_string(weir_str(wanted)), &back, &problem);
        if (!CHECK_TEXT(time_text(seconds * 1000 + milli).text, wanted) ||
            !CHECK(back == seconds * 1000 + milli, "read %s as %" PRId64, wanted, back))
            return;
    }
    CHECK_TEXT(time_text(WEIR_TIME_START).text, "0001-01-01T00:00:00.000Z");
    CHECK_TEXT(time_text(WEIR_TIME_END).text, "9999-12-31T23:59:59.999Z");
}

static void iso_times_are_read_in_every_spelling(void) {
    check_readings(
        (struct time_style){0},
        READINGS({"'2024-05-01T08:00:00Z'", EIGHT}, {"' 2024-05-01 08:00 '", EIGHT},
                 {"'20240501T080000Z'", EIGHT}, {"'2024/5/1 8:00:00'", EIGHT},
                 {"'2024-05-01T10:00:00+02:00'", EIGHT}, {"'2024-05-01 02:30:00 -0530'", EIGHT},
                 {"'2024-05-01 09:00:00+01'", EIGHT}, {"'2024-05-01 08:00:00 UTC'", EIGHT},
                 {"'2024-05-01'", "2024-05-01T00:00:00.000Z"},
                 {"'2024-05-01T08:00:00,5'", "08:00:00.500Z"},
                 {"'2024-05-01T08:00:00.123999999Z'", "08:00:00.123Z"},
                 {"'2024-02-29T24:00:00'", "2024-03-01T00:00:00.000Z"},
                 {"'2016-12-31T23:59:60Z'", "2017-01-01T00:00:00.000Z"}));
}

static void impossible_and_doubtful_times_are_refused(void) {
    check_readings((struct time_style){0},
                   READINGS({"'2023-02-29'", "no such time"}, {"'1900-02-29'", "no such time"},
                            {"'2024-12-32'", "no such time"}, {"'2024-13-01'", "no such time"},
                            {"'2024-05-01T24:00:01'", "no such time"},
                            {"'2024-05-01T08:60'", "no such time"}, {"'01/02/2024'", "time_format"},
                            {"'2024-05-01 08:00 PM'", "time_format"},
                            {"'2024-05-01 08:00:00 CET'", "time_format"}, {"''", "time_format"},
                            {"true", "text or a number"}, {"[1]", "text or a number"}));
}

static void times_outside_the_years_1_to_9999_are_refused(void) {
    check_readings((struct time_style){0},
                   READINGS({"'0000-12-31'", "no such time"},
                            {"'0001-01-01T00:00:00+01:00'", "no such time"},
                            {"'9999-12-31T24:00:00'", "no such time"},
                            {"'9999-12-31T23:59:59.999'", "9999-12-31T23:59:59.999Z"}));
    check_readings((struct time_style){.format = "%s"},
                   READINGS({"1714550400", EIGHT}, {"253402300800", "no such time"},
                            {"1714550400000", "does not match"},
                            {"67768036191676799", "does not match"},
                            {"'479577771430747957777'", "does not match"}));
}

static void a_numbers_unit_is_told_from_its_size(void) {
    check_readings((struct time_style){0},
                   READINGS({"1714550400", EIGHT}, {"1714550400000", EIGHT},
                            {"1714550400000999", EIGHT}, {"1714550400000999999", EIGHT},
                            {"'1714550400'", EIGHT}, {"1.7145504e9", EIGHT},
                            {"1714550400.123", "08:00:00.123Z"}, {"86400", "set time_unit"},
                            {"-1714550400", "set time_unit"}, {"1e30", "years 1 to 9999"}));
    check_readings((struct time_style){UNIT_SECONDS},
                   READINGS({"-1", "1969-12-31T23:59:59.000Z"}, {"1714550400000", "1 to 9999"}));
    check_readings((struct time_style){UNIT_MICROS}, READINGS({"-1", "1969-12-31T23:59:59.999Z"}));
}

static void fractions_of_a_second_keep_their_millisecond(void) {
    for (int i = 0; i < 200000; i++) {
        int64_t wanted = 100000000000 + (int64_t)random_below(4000000000000), got = 0;
        time_parse(&(struct time_style){0}, weir_float((double)wanted / 1000), &got, &problem);
        if (!CHECK(got == wanted, "%" PRId64 " ms came out as %" PRId64, wanted, got))
            return;
    }
}

static void a_format_is_followed_exactly(void) {
    check_readings((struct time_style){.format = "%d.%m.%Y %H:%M"},
                   READINGS({"'01.05.2024 08:00'", EIGHT}, {"'31.04.2024 08:00'", "no such time"},
                            {"'01.05.2024 08:00:30'", "does not match"}));
    check_readings((struct time_style){.format = "%Y%m%d%H"}, READINGS({"2024050108", EIGHT}));
    check_readings((struct time_style){.format = "%F %T.%f %z"},
                   READINGS({"'2024-05-01 10:00:00.25 +0200'", "08:00:00.250Z"}));
    check_readings((struct time_style){.format = "%m/%d/%Y %I:%M %p"},
                   READINGS({"'5/1/2024 8:00 PM'", "2024-05-01T20:00"}));
    check_readings((struct time_style){.format = "%m/%d/%Y %I:%M:%S.%f %p"},
                   READINGS({"'5/1/2024 8:00:01.25 PM'", "2024-05-01T20:00:01.250Z"},
                            {"'5/1/2024 12:00:01.2500 AM'", "2024-05-01T00:00:01.250Z"},
                            {"'5/1/2024 8:00:01. PM'", "does not match"}));
}

static void seconds_since_1970_in_a_format_ignore_the_zone(void) {
    check_readings((struct time_style){.format = "%s", .zone = zone_named("+02:00", &problem)},
                   READINGS({"1714550400", EIGHT}));
}

static void zones_follow_daylight_saving(void) {
    const struct zone *berlin = zone_named("Europe/Berlin", &problem);
    const struct zone *chicago = zone_named("America/Chicago", &problem);
    if (!CHECK(berlin && chicago, "%s", problem.text))
        return;
    check_readings((struct time_style){.zone = berlin},
                   READINGS({"'2024-05-01 10:00'", EIGHT}, {"'2024-05-01 08:00Z'", EIGHT},
                            {"1714550400", EIGHT}, {"'2024-01-01 10:00'", "T09:00"},
                            {"'2024-03-31 02:30'", "T01:30"}, {"'2024-03-31 03:00'", "T01:00"},
                            {"'2024-10-27 02:30'", "T00:30"}, {"'2024-10-27 03:00'", "T02:00"}));
    check_readings((struct time_style){.zone = chicago},
                   READINGS({"'2015-03-08 01:59'", "T07:59"}, {"'2015-03-08 03:00'", "T08:00"}));
    check_readings((struct time_style){.zone = zone_named("-03:30", &problem)},
                   READINGS({"'2024-05-01 04:30'", EIGHT}));
}

static void unknown_zones_are_refused(void) {
    static const char *const names[] = {"Europe/Berln", "Europe", "",
                                        "zone.tab",     "+25:00", "leapseconds"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK_REFUSED(zone_named(names[i], &problem), names[i]);
}

static const char *duration_of(const char *text) {
    int64_t duration;
    return duration_parse(weir_str(text), &duration, &problem)
               ? arena_printf(&arena, "%" PRId64 " %s", duration, duration_text(duration).text)
               : NULL;
}

static void durations_are_read_and_written(void) {
    static const char *const cases[][2] = {{"250ms", "250 250ms"},    {"10s", "10000 10s"},
                                           {"5 min", "300000 5m"},    {"1.5h", "5400000 90m"},
                                           {"1h 30m", "5400000 90m"}, {"24h", "86400000 1d"},
                                           {"1.1s", "1100 1100ms"},   {"0", "0 0ms"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *got = duration_of(cases[i][0]);
        CHECK_TEXT(got ? got : problem.text, cases[i][1]);
    }
    static const char *const wrong[] = {"", "10", "s", "-1s", "1M", "1h-5m", "1s;"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK_REFUSED(duration_of(wrong[i]), "not a duration");
    CHECK_REFUSED(duration_of("0.5ms"), "whole number");
    CHECK_REFUSED(duration_of("1e999d"), "too long");
}

static void sizes_are_read_and_written(void) {
    int64_t size;
    CU_ASSERT(size_parse(weir_str("64MB"), &size, &problem) && size == 64 << 20);
    CU_ASSERT(size_parse(weir_str("1.5 kib"), &size, &problem) && size == 1536);
    CU_ASSERT(size_parse(weir_str("5000000000"), &size, &problem) && size == 5000000000);
    CHECK_REFUSED(size_parse(weir_str("-1"), &size, &problem), "not a size");
    CHECK_REFUSED(size_parse(weir_str("64M"), &size, &problem), "not a size");
    CHECK_REFUSED(size_parse(weir_str("9999999TB"), &size, &problem), "too large");
    CHECK_TEXT(size_text(INT64_C(3) << 30).text, "3GB");
    CHECK_TEXT(size_text(1536).text, "1536B");
}

CU_TestInfo time_tests[] = {
    TEST(times_are_written_as_in_libc_and_read_back),
    TEST(iso_times_are_read_in_every_spelling),
    TEST(impossible_and_doubtful_times_are_refused),
    TEST(times_outside_the_years_1_to_9999_are_refused),
    TEST(a_numbers_unit_is_told_from_its_size),
    TEST(fractions_of_a_second_keep_their_millisecond),
    TEST(a_format_is_followed_exactly),
    TEST(seconds_since_1970_in_a_format_ignore_the_zone),
    TEST(zones_follow_daylight_saving),
    TEST(unknown_zones_are_refused),
    TEST(durations_are_read_and_written),
    TEST(sizes_are_read_and_written),
    CU_TEST_INFO_NULL,
};

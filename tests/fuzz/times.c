/* Times, durations and sizes. The input is a text, and maybe a time_format on a second line. What
 * is read must be written as text that reads back the same. */
#include "base/number.h"
#include "base/time_text.h"
#include "base/units.h"
#include "fuzz.h"

static const struct zone *berlin;

static void check_time(struct time_style style, weir_value value) {
    struct problem problem;
    int64_t time, again;
    if (!time_parse(&style, value, &time, &problem))
        return;
    struct time_text written = time_text(time);
    REQUIRE(
        time_parse(&(struct time_style){0}, weir_string(weir_str(written.text)), &again, &problem));
    REQUIRE(again == time);
}

static void check_quantity(weir_text text, bool (*parse)(weir_text, int64_t *, struct problem *),
                           struct quantity (*write)(int64_t)) {
    struct problem problem;
    int64_t amount, again;
    if (!parse(text, &amount, &problem))
        return;
    struct quantity written = write(amount);
    REQUIRE(amount >= 0 && parse(weir_str(written.text), &again, &problem) && again == amount);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    berlin = zone_named("Europe/Berlin", &(struct problem){0});
    REQUIRE(berlin);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *start = (const char *)data, *newline = memchr(start, '\n', size);
    weir_text text = {start, newline ? (size_t)(newline - start) : size};
    char *format = newline ? allocated(strndup(newline + 1, size - text.size - 1)) : NULL;
    for (enum time_unit unit = UNIT_BY_SIZE; unit <= UNIT_NANOS; unit++) {
        struct time_style style = {unit, format, unit % 2 ? berlin : NULL};
        check_time(style, weir_string(text));
        if (is_number(text))
            check_time(style, number_parse(text));
    }
    check_quantity(text, duration_parse, duration_text);
    check_quantity(text, size_parse, size_text);
    free(format);
    return 0;
}

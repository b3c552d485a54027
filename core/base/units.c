#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"

struct unit {
    const char *name;
    int64_t worth;
};

/* Largest first. Of equal units the first is the one that weir writes. */
static const struct unit time_units[] = {
    {"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"min", MINUTE}, {"s", SECOND}, {"ms", 1}, {0}};
static const struct unit size_units[] = {
    {"TB", INT64_C(1) << 40}, {"GB", 1 << 30},  {"GiB", 1 << 30},
    {"MB", 1 << 20},          {"MiB", 1 << 20}, {"KB", 1 << 10},
    {"KiB", 1 << 10},         {"B", 1},         {0}};

/* Far enough from overflow that such a quantity can be added to any time. */
static const double greatest = 1e15;

typedef int compare_names(const char *, const char *, size_t);

/* Adds up terms such as "1h" and "30 m". */
static bool add_terms(weir_text text, const struct unit *units, compare_names *compare,
                      double *total) {
    const char *at = text.data, *end = at + text.size;
    *total = 0;
    if (text_is(text, "0"))
        return true;
    do {
        const char *name = at < end && *at != '-' ? number_end(at, end) : at;
        if (name == at)
            return false;
        double amount = weir_real(number_parse((weir_text){at, (size_t)(name - at)}));
        name += name < end && *name == ' ';
        for (at = name; at < end && isalpha((unsigned char)*at);)
            at++;
        size_t length = (size_t)(at - name);
        const struct unit *unit = units;
        while (unit->name && (strlen(unit->name) != length || compare(unit->name, name, length)))
            unit++;
        if (!unit->name)
            return false;
        *total += amount * (double)unit->worth;
        at += at < end && *at == ' ';
    } while (at < end);
    return true;
}

bool duration_parse(weir_text text, int64_t *duration, struct problem *problem) {
    double total;
    /* Case matters here, since "1M" may well mean a month. */
    if (!add_terms(text, time_units, strncmp, &total))
        return FAIL(
            problem,
            "\"%.*s\" is not a duration such as \"250ms\", \"10s\", \"5m\", \"6h\" or \"1d\"",
            SHOWN(text));
    if (total > greatest)
        return FAIL(problem, "\"%.*s\" is too long a duration", SHOWN(text));
    if (fabs(total - round(total)) > 1e-4)
        return FAIL(problem, "\"%.*s\" is not a whole number of milliseconds", SHOWN(text));
    *duration = llround(total);
    return true;
}

bool size_parse(weir_text text, int64_t *size, struct problem *problem) {
    double total;
    if (is_number(text) && text.data[0] != '-')
        total = weir_real(number_parse(text));
    else if (!add_terms(text, size_units, strncasecmp, &total))
        return FAIL(problem, "\"%.*s\" is not a size such as \"512KB\" or \"64MB\"", SHOWN(text));
    if (total > greatest)
        return FAIL(problem, "\"%.*s\" is too large a size", SHOWN(text));
    *size = llround(total);
    return true;
}

static struct quantity in_units(int64_t amount, const struct unit *unit) {
    while (unit->worth > 1 && (amount == 0 || amount % unit->worth))
        unit++;
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%" PRId64 "%s", amount / unit->worth,
             unit->name);
    return quantity;
}

struct quantity duration_text(int64_t duration) {
    return in_units(duration, time_units);
}

struct quantity size_text(int64_t size) {
    return in_units(size, size_units);
}

struct figure figure(uint64_t number) {
    struct figure figure = {""};
    char *end = figure.text + sizeof figure.text - 1, *at = end;
    for (unsigned digits = 0; number || !digits; number /= 10, digits++) {
        if (digits && digits % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + number % 10);
    }
    memmove(figure.text, at, (size_t)(end - at) + 1);
    return figure;
}

#include "trial/compare.h"

#include <math.h>

#include "base/text.h"
#include "record/json_write.h"
#include "record/shape.h"
#include "record/value.h"

enum {
    MOST_SHOWN = 10 /* records */
};

/* The way from a record down to one of its values. */
struct path {
    const struct path *outer;
    weir_text name; /* with no data for an item of an array */
    size_t index;
};

struct comparison {
    struct leeway leeway;
    weir_buffer *report; /* NULL just to ask */
    size_t faults;       /* records that are wrong */
};

static void write_path(weir_buffer *report, const struct path *path) {
    if (path->outer)
        write_path(report, path->outer);
    if (!path->name.data) {
        buffer_printf(report, "[%zu]", path->index + 1);
        return;
    }
    if (path->outer)
        buffer_add_byte(report, '.');
    buffer_add(report, path->name);
}

static void write_value(weir_buffer *report, const char *before, weir_value value) {
    buffer_add(report, weir_str(before));
    if (value.type == WEIR_ABSENT)
        buffer_add(report, weir_str("no such field"));
    else
        json_write(report, value);
}

static bool numbers_agree(weir_value expected, weir_value got, double tolerance) {
    if (expected.type == WEIR_INT && got.type == WEIR_INT && tolerance == 0)
        return expected.integer == got.integer;
    return fabs(weir_real(expected) - weir_real(got)) <= tolerance;
}

static bool scalars_agree(weir_value expected, weir_value got, double tolerance) {
    if (expected.type != got.type || got.type > WEIR_TEXT)
        return false;
    if (got.type < WEIR_DIGITS)
        return got.type != WEIR_BOOL || expected.integer == got.integer;
    return weir_text_equal(weir_bytes(expected), weir_bytes(got)) ||
           (got.type == WEIR_DIGITS &&
            numbers_agree(value_number(expected), value_number(got), tolerance));
}

static bool values_agree(const struct comparison *comparison, const struct path *path,
                         weir_value expected, weir_value got);

static bool records_agree(const struct comparison *comparison, const struct path *outer,
                          const weir_record *expected, const weir_record *got) {
    bool agree = true;
    for (size_t i = 0; i < expected->shape->count && (agree || comparison->report); i++) {
        struct path path = {outer, expected->shape->names[i]};
        int32_t slot = shape_find(got->shape, path.name);
        agree &= values_agree(comparison, &path, expected->values[i],
                              slot < 0 ? weir_absent() : got->values[slot]);
    }
    for (size_t i = 0; i < got->shape->count && !comparison->leeway.partial; i++) {
        struct path path = {outer, got->shape->names[i]};
        if (shape_find(expected->shape, path.name) < 0)
            agree &= values_agree(comparison, &path, weir_absent(), got->values[i]);
    }
    return agree;
}

static bool values_agree(const struct comparison *comparison, const struct path *path,
                         weir_value expected, weir_value got) {
    if (expected.type == WEIR_RECORD && got.type == WEIR_RECORD)
        return records_agree(comparison, path, expected.record, got.record);
    if (expected.type == WEIR_ARRAY && got.type == WEIR_ARRAY && expected.size == got.size) {
        bool agree = true;
        for (size_t i = 0; i < got.size; i++)
            agree &= values_agree(comparison, &(struct path){path, .index = i}, expected.items[i],
                                  got.items[i]);
        return agree;
    }
    bool agree = scalars_agree(expected, got, comparison->leeway.tolerance);
    if (!agree && comparison->report) {
        buffer_add(comparison->report, weir_str("    "));
        write_path(comparison->report, path);
        write_value(comparison->report, ": expected ", expected);
        write_value(comparison->report, ", got ", got);
        buffer_add_byte(comparison->report, '\n');
    }
    return agree;
}

static bool fits(struct leeway leeway, const struct sample *expected, const struct sample *got) {
    return records_agree(&(struct comparison){leeway}, NULL, expected->record.record,
                         got->record.record);
}

/* Either may be NULL. */
static void report_fault(struct comparison *comparison, const struct sample *expected,
                         const struct sample *got) {
    weir_buffer *report = comparison->report;
    if (++comparison->faults > MOST_SHOWN)
        return;
    if (expected)
        buffer_printf(report, "  %s: ", expected->where);
    if (got)
        write_value(report, expected ? "got " : "  not expected: ", got->record);
    else if (expected)
        write_value(report, "never came: ", expected->record);
    buffer_add_byte(report, '\n');
    if (expected && got)
        records_agree(comparison, NULL, expected->record.record, got->record.record);
}

/* What is left of a list. */
struct span {
    const struct sample *next;
    size_t count;
};

static const struct sample *take(struct span *span) {
    span->count--;
    return span->next++;
}

/* Where one side has more records, its next is one too many if the other's next fits further on. */
static bool is_surplus(struct leeway leeway, struct span expected, struct span got) {
    size_t surplus = GREATER(expected.count, got.count) - LESSER(expected.count, got.count);
    for (size_t i = 1; i <= surplus; i++)
        if (got.count > expected.count ? fits(leeway, expected.next, got.next + i)
                                       : fits(leeway, expected.next + i, got.next))
            return true;
    return false;
}

static void compare_in_order(struct comparison *comparison, struct span expected, struct span got) {
    while ((expected.count || got.count) && comparison->faults <= MOST_SHOWN) {
        bool both = expected.count && got.count;
        if (both && fits(comparison->leeway, expected.next, got.next)) {
            take(&expected);
            take(&got);
        } else if (both && !is_surplus(comparison->leeway, expected, got)) {
            report_fault(comparison, take(&expected), take(&got));
        } else if (got.count > expected.count) {
            report_fault(comparison, NULL, take(&got));
        } else {
            report_fault(comparison, take(&expected), NULL);
        }
    }
    if (comparison->faults > MOST_SHOWN)
        buffer_add(comparison->report, weir_str("  and more\n"));
}

/* For each record that came. */
struct claim {
    const struct sample *by;
    const struct sample *searched_for;
};

struct pairing {
    struct leeway leeway;
    const sample_list *got;
    struct claim *claims;
    const struct sample *newcomer;
};

/* With leeway a record may fit several expectations, so an earlier one may have to make room. */
static bool find_partner(const struct pairing *pairing, const struct sample *expected) {
    for (int displaces = 0; displaces <= 1; displaces++) {
        for (size_t i = 0; i < pairing->got->count; i++) {
            struct claim *claim = &pairing->claims[i];
            if (!!claim->by != displaces || claim->searched_for == pairing->newcomer ||
                !fits(pairing->leeway, expected, &pairing->got->items[i]))
                continue;
            claim->searched_for = pairing->newcomer;
            if (!claim->by || find_partner(pairing, claim->by)) {
                claim->by = expected;
                return true;
            }
        }
    }
    return false;
}

static struct span span_of(const sample_list *samples) {
    return (struct span){samples->items, samples->count};
}

static void compare_in_any_order(struct comparison *comparison, const sample_list *expected,
                                 const sample_list *got) {
    struct pairing pairing = {comparison->leeway, got, NEW_ARRAY(struct claim, got->count)};
    sample_list unmet = {0}, unclaimed = {0};
    for (size_t i = 0; i < expected->count; i++)
        if (!find_partner(&pairing, pairing.newcomer = &expected->items[i]))
            VECTOR_PUSH(unmet) = expected->items[i];
    for (size_t i = 0; i < got->count; i++)
        if (!pairing.claims[i].by)
            VECTOR_PUSH(unclaimed) = got->items[i];
    compare_in_order(comparison, span_of(&unmet), span_of(&unclaimed));
    free(unmet.items);
    free(unclaimed.items);
    free(pairing.claims);
}

bool compare_samples(const sample_list *expected, const sample_list *got, struct leeway leeway,
                     weir_buffer *report) {
    struct comparison comparison = {leeway, report};
    if (leeway.any_order)
        compare_in_any_order(&comparison, expected, got);
    else
        compare_in_order(&comparison, span_of(expected), span_of(got));
    return !comparison.faults;
}

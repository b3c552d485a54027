/* The aggregate functions whose memory does not grow with the window. */
#include <math.h>

#include "function.h"
#include "list.h"

static void count_add(weir_host *host, void *cell, const struct sample *sample) {
    ++*(int64_t *)cell;
}

static void count_merge(weir_host *host, void *into, const void *from) {
    *(int64_t *)into += *(const int64_t *)from;
}

static void count_save(struct tape_writer *tape, const void *cell) {
    tape_put_int(tape, *(const int64_t *)cell);
}

static void count_load(struct tape_reader *tape, void *cell) {
    *(int64_t *)cell = tape_get_int(tape);
}

static weir_value count_result(weir_host *host, void *cell, const struct firing *firing) {
    return weir_int(*(int64_t *)cell);
}

static const struct cell_type count_cell = {sizeof(int64_t), count_add, count_merge, count_save,
                                            count_load};
const struct function count_function = {"count", TAKES_ANY, &count_cell, count_result};

/* Integers add up exactly, to wraps * 2^64 + whole. Doubles add up beside them, with the rounding
 * error carried along (Neumaier's summation). */
struct sum {
    int64_t whole, wraps;
    int64_t count, reals;
    double real, error;
};

static void add_whole(struct sum *sum, int64_t whole) {
    if (__builtin_add_overflow(sum->whole, whole, &sum->whole))
        sum->wraps += whole < 0 ? -1 : 1;
}

static void add_real(struct sum *sum, double real) {
    double total = sum->real + real;
    sum->error +=
        fabs(sum->real) >= fabs(real) ? sum->real - total + real : real - total + sum->real;
    sum->real = total;
}

static void sum_add(weir_host *host, void *cell, const struct sample *sample) {
    struct sum *sum = cell;
    sum->count++;
    if (sample->number.type == WEIR_INT) {
        add_whole(sum, sample->number.integer);
    } else {
        sum->reals++;
        add_real(sum, sample->number.real);
    }
}

static void sum_merge(weir_host *host, void *into, const void *from) {
    struct sum *sum = into;
    const struct sum *other = from;
    add_whole(sum, other->whole);
    add_real(sum, other->real);
    sum->wraps += other->wraps;
    sum->count += other->count;
    sum->reals += other->reals;
    sum->error += other->error;
}

static void sum_save(struct tape_writer *tape, const void *cell) {
    const struct sum *sum = cell;
    tape_put_int(tape, sum->whole);
    tape_put_int(tape, sum->wraps);
    tape_put_int(tape, sum->count);
    tape_put_int(tape, sum->reals);
    if (sum->reals) {
        tape_put(tape, weir_float(sum->real));
        tape_put(tape, weir_float(sum->error));
    }
}

static void sum_load(struct tape_reader *tape, void *cell) {
    struct sum *sum = cell;
    sum->whole = tape_get_int(tape);
    sum->wraps = tape_get_int(tape);
    sum->count = tape_get_int(tape);
    sum->reals = tape_get_int(tape);
    if (sum->reals) {
        sum->real = tape_get(tape).real;
        sum->error = tape_get(tape).real;
    }
}

static double sum_as_real(struct sum sum) {
    int64_t low = sum.whole % 2048; /* without these bits, a double holds the rest exactly */
    add_real(&sum, (double)sum.wraps * 0x1p64);
    add_real(&sum, (double)(sum.whole - low));
    add_real(&sum, (double)low);
    return sum.real + sum.error;
}

static weir_value sum_result(weir_host *host, void *cell, const struct firing *firing) {
    const struct sum *sum = cell;
    return sum->reals || sum->wraps ? weir_float(sum_as_real(*sum)) : weir_int(sum->whole);
}

static weir_value avg_result(weir_host *host, void *cell, const struct firing *firing) {
    const struct sum *sum = cell;
    return sum->count ? weir_float(sum_as_real(*sum) / (double)sum->count) : weir_null();
}

static const struct cell_type sum_cell = {sizeof(struct sum), sum_add, sum_merge, sum_save,
                                          sum_load};
const struct function sum_function = {"sum", TAKES_NUMBER, &sum_cell, sum_result};
const struct function avg_function = {"avg", TAKES_NUMBER, &sum_cell, avg_result};

/* The one sample that min, max, first or last has chosen so far. Short text lies in the cell. */
struct choice {
    struct sample sample;
    char text[16];
};

static void choice_drop(weir_host *host, void *cell) {
    struct choice *choice = cell;
    if (choice->sample.value.text != choice->text)
        weir_discard(host, choice->sample.value);
}

static void choose(weir_host *host, struct choice *choice, const struct sample *sample) {
    weir_value value = sample->value;
    choice_drop(host, choice);
    choice->sample = *sample;
    if ((value.type == WEIR_DIGITS || value.type == WEIR_TEXT) &&
        value.size <= sizeof choice->text) {
        for (size_t i = 0; i < value.size; i++)
            choice->text[i] = value.text[i];
        choice->sample.value.text = choice->text;
    } else {
        choice->sample.value = weir_keep(host, value);
    }
}

static void choice_save(struct tape_writer *tape, const void *cell) {
    const struct sample *sample = cell;
    tape_put(tape, weir_is_null(sample->value) ? weir_null() : sample->value);
    tape_put_int(tape, sample->time);
}

static void choice_load(struct tape_reader *tape, void *cell) {
    struct sample sample = {.value = tape_get(tape)};
    sample.number = weir_number(tape->host, sample.value);
    sample.time = tape_get_int(tape);
    choose(tape->host, cell, &sample);
}

static weir_value choice_result(weir_host *host, void *cell, const struct firing *firing) {
    const struct sample *sample = cell;
    return weir_is_null(sample->value) ? weir_null() : weir_copy(host, sample->value);
}

/* Exact, though a double cannot hold every integer. */
static int compare_mixed(int64_t whole, double real) {
    if ((double)whole != real)
        return COMPARE((double)whole, real);
    return real >= 0x1p63 ? -1 : COMPARE(whole, (int64_t)real);
}

static inline int compare_numbers(weir_value a, weir_value b) {
    if (a.type == b.type)
        return a.type == WEIR_INT ? COMPARE(a.integer, b.integer) : COMPARE(a.real, b.real);
    return a.type == WEIR_INT ? compare_mixed(a.integer, b.real)
                              : -compare_mixed(b.integer, a.real);
}

static int compare_text(weir_value a, weir_value b) {
    int order = a.size && b.size ? memcmp(a.text, b.text, a.size < b.size ? a.size : b.size) : 0;
    return order ? COMPARE(order, 0) : COMPARE(a.size, b.size);
}

/* `direction` is 1 for the greatest and -1 for the least. Any number beats any other text, so that
 * an "n/a" among the speeds is not the top speed. */
static inline bool beats(const struct sample *sample, const struct sample *best, int direction) {
    bool is_number = sample->number.type != WEIR_ABSENT;
    if (is_number != (best->number.type != WEIR_ABSENT))
        return is_number;
    return direction == (is_number ? compare_numbers(sample->number, best->number)
                                   : compare_text(sample->value, best->value));
}

/* A function that keeps `sample` in place of `best` where `wins` holds. */
#define CHOOSER(name, argument, wins)                                                              \
    static void name##_add(weir_host *host, void *cell, const struct sample *sample) {             \
        const struct sample *best = cell;                                                          \
        if (weir_is_null(best->value) || (wins))                                                   \
            choose(host, cell, sample);                                                            \
    }                                                                                              \
    static void name##_merge(weir_host *host, void *into, const void *from) {                      \
        const struct sample *sample = from;                                                        \
        if (!weir_is_null(sample->value))                                                          \
            name##_add(host, into, sample);                                                        \
    }                                                                                              \
    static const struct cell_type name##_cell = {sizeof(struct choice), name##_add,  name##_merge, \
                                                 choice_save,           choice_load, choice_drop}; \
    const struct function name##_function = {#name, argument, &name##_cell, choice_result}

CHOOSER(min, TAKES_ORDERED, beats(sample, best, -1));
CHOOSER(max, TAKES_ORDERED, beats(sample, best, 1));
CHOOSER(first, TAKES_ANY, sample->time < best->time);
CHOOSER(last, TAKES_ANY, sample->time >= best->time);

static weir_value rows_result(weir_host *host, void *cell, const struct firing *firing) {
    return weir_int(firing->window->count);
}

static weir_value start_result(weir_host *host, void *cell, const struct firing *firing) {
    return weir_time_text(host, firing->window->first);
}

static weir_value end_result(weir_host *host, void *cell, const struct firing *firing) {
    return weir_time_text(host, firing->window->last);
}

static weir_value duration_result(weir_host *host, void *cell, const struct firing *firing) {
    int64_t span = firing->window->last - firing->window->first;
    return span % 1000 ? weir_float((double)span / 1000) : weir_int(span / 1000);
}

static weir_value place_result(weir_host *host, void *cell, const struct firing *firing) {
    return weir_copy(host, firing->place);
}

static weir_value fired_by_result(weir_host *host, void *cell, const struct firing *firing) {
    return weir_copy(host, weir_string(weir_str(firing->reason)));
}

const struct function count_rows_function = {"count", .result = rows_result};
const struct function start_function = {"start", .result = start_result};
const struct function end_function = {"end", .result = end_result};
const struct function duration_function = {"duration", .result = duration_result};
const struct function place_function = {"place", .result = place_result};
const struct function fired_by_function = {"fired_by", .result = fired_by_result};

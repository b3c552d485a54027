/* The `aggregate` option: which functions a window computes, and over which fields. */
#ifndef WINDOW_AGGREGATE_H
#define WINDOW_AGGREGATE_H

#include <math.h>

#include "function.h"

/* A field that functions read, with its value in the row at hand. */
struct input {
    weir_field *field;
    const struct function *strictest;
    struct sample sample;
};

struct aggregate {
    const struct function *function;
    double parameter;
    size_t offset; /* of its cell in a window's states */
};

/* A cell in each window. Functions that keep the same of the same field share one. */
struct cell {
    const struct cell_type *type;
    const struct sample *sample;
    size_t offset;
};

struct aggregates {
    struct aggregate *items;
    struct input *inputs;
    struct cell *cells;
    size_t count, input_count, cell_count;
    size_t size; /* of all cells */
    bool grow;   /* one of them does */
};

weir_status aggregates_parse(struct aggregates *aggregates, weir_host *host, weir_list written);

/* Rejects a row because this input's value does not suit its function. */
void aggregates_refuse(weir_host *host, const struct input *input, const weir_row *row);

/* Reads a row into the inputs, or rejects it. With `checking` it skips what cannot fail. */
static inline bool aggregates_read(const struct aggregates *aggregates, weir_host *host,
                                   const weir_row *row, bool checking) {
    for (size_t i = 0; i < aggregates->input_count; i++) {
        struct input *input = &aggregates->inputs[i];
        struct sample *sample = &input->sample;
        weir_value value = weir_get(host, input->field, row->record);
        if (checking && value.type == WEIR_DIGITS)
            continue;
        sample->value = value.type == WEIR_FLOAT && isnan(value.real) ? weir_null() : value;
        sample->time = row->time;
        if (input->strictest->argument < TAKES_ORDERED || weir_is_null(value))
            continue;
        sample->number = weir_number(host, value);
        if (sample->number.type == WEIR_ABSENT &&
            (value.type != WEIR_TEXT || input->strictest->argument == TAKES_NUMBER)) {
            aggregates_refuse(host, input, row);
            return false;
        }
    }
    return true;
}

/* Counts in the row that was read last. */
static inline void aggregates_add(const struct aggregates *aggregates, weir_host *host,
                                  char *states) {
    for (size_t i = 0; i < aggregates->cell_count; i++) {
        const struct cell *cell = &aggregates->cells[i];
        if (!weir_is_null(cell->sample->value))
            cell->type->add(host, states + cell->offset, cell->sample);
    }
}

/* Adds `from` to `into`. If `from` is `spent` it may be left with anything that can be dropped. */
void aggregates_merge(const struct aggregates *aggregates, weir_host *host, char *into, char *from,
                      bool spent);

/* Frees what the cells own, and empties them. */
void aggregates_clear(const struct aggregates *aggregates, weir_host *host, char *states);

#endif

/* The functions that `aggregate` can name. */
#ifndef WINDOW_FUNCTION_H
#define WINDOW_FUNCTION_H

#include "tape.h"
#include "timeline.h"

/* What a function takes, each stricter than the one before. */
enum argument {
    TAKES_NOTHING,
    TAKES_ANY,
    TAKES_ORDERED, /* a number or text */
    TAKES_NUMBER,
};

/* One row's value of a field. */
struct sample {
    weir_value value;
    weir_value number; /* for TAKES_ORDERED and TAKES_NUMBER; WEIR_ABSENT if it is other text */
    int64_t time;
};

/* What a function may know besides its cell when the window fires. */
struct firing {
    const struct window *window;
    const char *reason;
    weir_value place;
    double parameter;
};

/* What a function keeps in each window: a cell of `size` bytes, empty when zeroed. */
struct cell_type {
    size_t size;
    /* Never sees a null. */
    void (*add)(weir_host *host, void *cell, const struct sample *sample);
    /* Leaves `from` as it is. */
    void (*merge)(weir_host *host, void *into, const void *from);
    void (*save)(struct tape_writer *tape, const void *cell);
    void (*load)(struct tape_reader *tape, void *cell);
    /* NULL if the cell owns no memory. */
    void (*drop)(weir_host *host, void *cell);
    /* The cell is a struct list, and merging costs as much as `from` has items. */
    bool grows;
};

struct function {
    const char *name;
    enum argument argument;
    const struct cell_type *cell; /* may be NULL */
    /* In scratch memory. */
    weir_value (*result)(weir_host *host, void *cell, const struct firing *firing);
};

/* scalars.c */
extern const struct function count_rows_function, count_function, sum_function, avg_function,
    min_function, max_function, first_function, last_function, start_function, end_function,
    duration_function, place_function, fired_by_function;

/* collections.c */
extern const struct function distinct_function, collect_function, percentile_function;

#endif

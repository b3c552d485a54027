/* Batches: what steps hand each other.
 *
 * The sequencer cuts the input into waves, and every step passes each wave on as one batch, or as
 * some partial batches and then a last one. Within a wave, rows and marks have positions, which
 * they pass on to whatever they cause. Sorting by those is what makes results independent of
 * threads and batch sizes. Position 0 is before the first row, and rows precede marks at the same
 * position.
 */
#ifndef ENGINE_BATCH_H
#define ENGINE_BATCH_H

#include <stdatomic.h>

#include "state/store.h"

/* A step that would pass this many rows hands on a partial batch. */
enum {
    FULL_BATCH = 2048
};

#define ANY_WORKER SIZE_MAX

/* For an inlet that takes every row as it is. */
#define ANY_PORT UINT32_MAX

struct mark {
    int64_t watermark;
    uint32_t position;
    bool idle; /* until the next mark, this stream is not to hold others back */
};

static inline bool mark_equal(struct mark a, struct mark b) {
    return a.watermark == b.watermark && a.idle == b.idle;
}

/* The mark of several streams together. Those that have ended do not count. Nor do idle ones,
 * unless all are. */
struct least_mark {
    int64_t least_active, greatest_idle;
    bool any_idle;
};

static inline struct least_mark least_mark_of_none(void) {
    return (struct least_mark){WEIR_TIME_END, WEIR_TIME_START};
}

static inline void least_mark_add(struct least_mark *least, struct mark mark) {
    least->any_idle |= mark.idle;
    if (mark.idle)
        least->greatest_idle = GREATER(least->greatest_idle, mark.watermark);
    else
        least->least_active = LESSER(least->least_active, mark.watermark);
}

/* It never goes back behind the one that has `passed`. */
static inline struct mark least_mark_after(struct least_mark least, struct mark passed) {
    bool idle = least.any_idle && least.least_active == WEIR_TIME_END;
    int64_t watermark = idle ? least.greatest_idle : least.least_active;
    return (struct mark){GREATER(watermark, passed.watermark), .idle = idle};
}

struct wave {
    int64_t wall, quiet;     /* the clocks */
    int64_t horizon;         /* the greatest event time so far, of the sources upstream */
    struct barrier *barrier; /* a checkpoint falls after this wave */
    uint32_t size;           /* how many rows the sources put in it */
    bool ended;              /* this stream has nothing more to come */
    bool draining;           /* and it ends by request */
    int64_t born;            /* in nanoseconds */
};

/* When in its lane a row was made, which orders the rows of several lanes at one position. */
struct moment {
    uint64_t event;
    int64_t time;
    uint64_t sequence;
    weir_text key;
};

static inline int moment_compare(const struct moment *a, const struct moment *b) {
    if (a->event != b->event)
        return ORDER_OF(a->event, b->event);
    if (a->time != b->time)
        return ORDER_OF(a->time, b->time);
    if (a->sequence != b->sequence)
        return ORDER_OF(a->sequence, b->sequence);
    return text_compare(a->key, b->key);
}

typedef VECTOR(weir_row) row_list;
typedef VECTOR(uint32_t) partition_list;

/* From weir_message(). */
struct letter {
    weir_text body;
    uint64_t origin;
    const weir_record *extra;
};

/* What a source did in one read(), on the way to the sequencer. */
struct reading {
    uint32_t partition; /* of the rows */
    partition_list opened;
    bool closed, done, stands_aside;
    bool parsed; /* the rows have been through `parse` in an earlier run */
    weir_chunk chunk;
    size_t line_count;
    VECTOR(struct letter) letters; /* instead of a chunk */
    const struct letter *letter;   /* the one being decoded */
};

/* Rows as bytes, on the way to a formatted sink. */
struct encoding {
    weir_layout layout;
    uint64_t layout_version;
    row_list rows;
    VECTOR(size_t) ends;
    const weir_row *shown, *whole; /* the rows as the format sees them, and as the sink does */
};

/* It does not change once it has been handed on, unless it has just one owner. */
struct batch {
    atomic_uint owners;
    size_t home; /* the worker in whose cache it is */
    bool partial;
    bool has_side_rows; /* some are not on the main port */
    size_t error_count;
    size_t rows_taken; /* by the stage that made it, for its counts */
    struct wave wave;
    /* A vector with no capacity points into a parent. */
    row_list rows;
    VECTOR(struct mark) marks;
    const struct share *shares;            /* for each lane, from the keying step */
    VECTOR(const struct moment *) moments; /* for each row, from one of several lanes */
    struct reading reading;
    struct encoding encoding;
    weir_buffer bytes;
    struct arena arena;
    VECTOR(struct batch *) parents; /* which its records may point into */
    VECTOR(struct table_pin) pins;
    struct batch *next; /* in a source's feed */
};

struct table_pin {
    const weir_table *table;
    struct table_version *version;
};

struct batch *batch_new(void);
void batch_release(struct batch *batch);

static inline struct batch *batch_retain(struct batch *batch) {
    atomic_fetch_add_explicit(&batch->owners, 1, memory_order_relaxed);
    return batch;
}

/* Keeps `parent` for as long as `batch`. */
void batch_depend(struct batch *batch, struct batch *parent);
/* A batch with no rows yet, in the place of `parent` and with its marks. Takes over the parent. */
struct batch *batch_after(struct batch *parent);
/* The same, but with the parent's rows. */
struct batch *batch_view(struct batch *parent);
/* The rows of one port, as those of the main port. Takes over the batch. */
struct batch *batch_port(struct batch *batch, uint32_t port);

static inline void batch_add(struct batch *batch, weir_row row) {
    VECTOR_PUSH(batch->rows) = row;
    if (row.port) {
        batch->has_side_rows = true;
        batch->error_count += row.port == ERRORS_PORT;
    }
}

/* One of the rows that a format is encoding, with the fields that it was not shown. Any other row
 * is given back as it is. */
static inline const weir_row *encoding_whole_row(const struct batch *out, const weir_row *row) {
    size_t index = ((uintptr_t)row - (uintptr_t)out->encoding.shown) / sizeof *row;
    return out->encoding.shown && index < out->rows_taken ? &out->encoding.whole[index] : row;
}

/* Takes the rows out of a batch that has one owner, so that they can be put back changed. The
 * caller frees their items. */
row_list batch_take_rows(struct batch *batch);

/* A row as a value for a checkpoint's notes, and back. */
weir_value row_to_value(struct arena *arena, const weir_row *row);
weir_row row_from_value(struct arena *arena, weir_value value);

#endif

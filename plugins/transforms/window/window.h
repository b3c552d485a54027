/* What the parts of the window transform share.
 *
 *     window.c    the callbacks that the host makes
 *     setup.c     what follows from the options
 *     assign.c    which windows a row belongs to, and whether it is late
 *     verdict.c   asking the triggers, and firing or cutting as they say
 *     contents.c  one window's totals, and its result
 *     expiry.c    firing and dropping windows as the watermark passes
 *     panes.c     sliding windows that share their rows' totals
 *     quiet.c     firing windows that receive nothing, and ordering the backlog
 *     saved.c     checkpoints
 *     describe.c  what a key's windows are waiting for, in words
 */
#ifndef WINDOW_WINDOW_H
#define WINDOW_WINDOW_H

#include "aggregate.h"
#include "list.h"

enum kind {
    FIXED, /* tumbling or sliding */
    PANES, /* sliding, where a row goes into one pane and a result is merged from several */
    SESSION,
    UNBOUNDED,
};

struct trigger {
    const weir_child *child;
    size_t offset;       /* of its state in a window's states, if it has one */
    weir_verdict answer; /* if it has none: to the row at hand */
};

/* An instance of the transform. */
struct stage {
    int64_t size, slide, offset, gap, allowed_lateness;
    bool accumulate;
    weir_list aggregate, triggers;
    const weir_child *reduce;

    enum kind kind;
    bool ordered; /* the host holds rows for ordering, and calls admit() */
    bool plain;   /* with no trigger or ordering, a row only has to be added to a fixed span */
    bool warned_of_merge;
    int64_t patience;        /* 0 without a trigger like hybrid */
    const char *patient_use; /* that trigger */
    struct aggregates aggregates;
    struct trigger *askers; /* the triggers with on_record() */
    size_t asker_count;
    const struct trigger *placer; /* gives place(); may be NULL */
    weir_list key;
    const weir_shape *shape; /* of a result, less a reducer's fields */
    size_t window_size;
    uint32_t late_port;
};

/* A key has one timer on each clock that counts. Any other is left over, and is ignored. */
struct __attribute__((packed)) alarm {
    int64_t time;
    bool set;
};

/* What a stage with patience does with rows that would be late. */
struct backlog {
    struct timeline windows; /* opened anew; the watermark does not fire them */
    struct list rows;        /* of struct backlog_row, on their way to those */
    uint64_t arrivals;
};

struct backlog_row {
    weir_held held;
    int64_t watermark; /* when it arrived, which tells for which of its windows it was late */
    uint64_t arrival;
};

/* A key's state. */
struct key {
    struct timeline live;
    bool open;
    struct alarm event, quiet;
    weir_value *fields; /* as its first row had them; NULL if the host's text of them will do */
    struct backlog *backlog; /* see key_backlog() */
    struct halves *halves;   /* see panes.c */
};

/* The rows at the end of a window that may yet start the next one. They are not in its totals. */
struct doubts {
    struct list rows; /* of weir_row */
    size_t runs[];    /* for each asker, how many of the last rows it doubts */
};

/* One callback's work on a key. */
struct turn {
    struct stage *stage;
    weir_host *host;
    struct key *key;
    struct timeline *line; /* the key's live windows or its backlog */
    weir_row cause;        /* of what is emitted */
    int64_t watermark;     /* by which the row at hand is judged */
    int64_t arrived;       /* the row's, if the stage has patience */
    bool on_time;          /* the watermark is firing windows at their end */
};

static inline int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* The least multiple of `step`, plus `phase`, that is greater than `time`. */
static inline int64_t step_after(int64_t step, int64_t phase, int64_t time) {
    int64_t past = (time - phase) % step;
    return time - past + (past < 0 ? 0 : step);
}

/* The first start, and the first end, of a fixed window after `time`. */
static inline int64_t start_after(const struct stage *stage, int64_t time) {
    return step_after(stage->slide, stage->offset, time);
}

static inline int64_t end_after(const struct stage *stage, int64_t time) {
    return step_after(stage->slide, stage->offset + stage->size, time);
}

static inline bool is_live(const struct turn *turn) {
    return turn->line == &turn->key->live;
}

/* Whether a window with this end takes no more rows. */
static inline bool is_expired(const struct turn *turn, int64_t end) {
    return end - 1 + turn->stage->allowed_lateness <= turn->watermark;
}

/* Has the key's timer on a clock go off at `time`, unless it does so earlier. */
static inline void alarm_by(weir_host *host, struct alarm *alarm, weir_clock clock, int64_t time) {
    if (alarm->set && alarm->time <= time)
        return;
    *alarm = (struct alarm){time, true};
    weir_timer_set(host, clock, time, 0);
}

static inline void wake_by(struct turn *turn, int64_t watermark) {
    if (turn->stage->kind == UNBOUNDED) /* see WEIR_ENDS_KEYS */
        turn->key->event = (struct alarm){watermark, true};
    else
        alarm_by(turn->host, &turn->key->event, WEIR_EVENT_CLOCK, watermark);
}

static inline weir_row row_keep(weir_host *host, weir_row row) {
    row.record = weir_keep(host, weir_nested(row.record)).record;
    return row;
}

static inline void row_discard(weir_host *host, const weir_row *row) {
    weir_discard(host, weir_nested(row->record));
}

/* A kept row as part of this turn. It is copied if a plugin may go on to refer to it. */
static inline weir_row row_revive(const struct turn *turn, weir_row row) {
    row.position = turn->cause.position;
    if (turn->stage->reduce)
        row.record = weir_copy(turn->host, weir_nested(row.record)).record;
    return row;
}

/* setup.c */

weir_status stage_configure(void *self, weir_host *host, weir_setup *setup);

/* assign.c */

/* Takes a row that aggregates_read() has just accepted. */
void assign_row(struct turn *turn, const weir_row *row);
/* The same for a row that was set aside for the backlog. */
void assign_backlog_row(struct turn *turn, const weir_row *row);

/* verdict.c */

/* Asks the triggers that have no state in windows. False if one has rejected the row. */
bool verdict_ask_once(struct turn *turn, const weir_row *row);
/* Gives a window the row that was just read and asked about. False if it was rejected. */
bool verdict_feed(struct turn *turn, struct window *window, const weir_row *row);

/* contents.c */

struct window *window_new(struct turn *turn, int64_t start, int64_t end);
void window_free(struct turn *turn, struct window *window);
/* The same for a window in the turn's timeline. */
struct window *window_open(struct turn *turn, int64_t start, int64_t end);
void window_close(struct turn *turn, struct window *window);

/* Notes in a window's header that a row was added to its totals. */
static inline void window_count(struct window *window, int64_t time) {
    if (!window->count++)
        window->first = window->last = time;
    window->first = lesser(window->first, time);
    window->last = greater(window->last, time);
    window->fresh = true;
}

/* Adds the row that was read last. False if the reducer has rejected it. */
static inline bool window_add(struct turn *turn, struct window *window, const weir_row *row) {
    const weir_child *reducer = turn->stage->reduce;
    if (reducer && !reducer->plugin->add(reducer->self, reducer->host, window->states, row))
        return false;
    aggregates_add(&turn->stage->aggregates, turn->host, window->states);
    window_count(window, row->time);
    return true;
}

struct doubts *window_doubts(struct turn *turn, struct window *window);
/* Takes the doubted rows away, for the caller to discard. */
struct list window_take_doubted(struct turn *turn, struct window *window);
/* Adds all but the last `spared` doubted rows to the totals. Changes what was read last. */
void window_settle(struct turn *turn, struct window *window, size_t spared);
/* Adds the totals of `from`, which comes later. If it is `spent`, it can only be closed after. */
void window_merge(struct turn *turn, struct window *into, struct window *from, bool spent);
/* Emits the totals if they count anything new, and starts the next result. Doubted rows must have
 * been settled or taken. */
void window_emit(struct turn *turn, struct window *window, const char *reason);
void window_clear_totals(struct turn *turn, struct window *window);
/* Settles and emits. */
void window_fire(struct turn *turn, struct window *window, const char *reason);

/* expiry.c */

/* Sees to it that a live window, which has just been opened or changed, fires and expires. */
void expiry_watch(struct turn *turn, struct window *window);
void expiry_on_timer(struct turn *turn, int64_t time);

/* panes.c */

/* Adds the row that was read last. */
void panes_add(struct turn *turn, const weir_row *row);
/* Fires the window that ends just after the turn's watermark. */
void panes_pass(struct turn *turn, const char *reason);
void panes_drop_halves(struct turn *turn);

/* quiet.c */

/* Holds a row for the backlog until it can be put in order. */
void quiet_hold(struct turn *turn, const weir_row *row);
weir_status quiet_on_timer(struct turn *turn, const weir_timer *timer);

/* describe.c */

weir_value key_describe(void *self, weir_host *host, const void *state);

/* saved.c */

/* Prepares a key's zeroed state for its first record. */
void key_open(const struct turn *turn, const weir_record *record);
/* Made when it is first needed. */
struct backlog *key_backlog(const struct turn *turn);
weir_value key_save(void *self, weir_host *host, void *state);
weir_status key_load(void *self, weir_host *host, void *state, weir_value saved);
void key_drop(void *self, weir_host *host, void *state);

#endif

/* Totals records by key and time. */
#include "window.h"

/* Keeps every sum of times and durations well inside 64 bits. */
#define LONGEST 1e15

enum {
    CACHE_LINE = 64
};

static const weir_option options[] = {
    WEIR_OPTION(struct stage, size, DURATION, .flags = WEIR_DEFINES_STATE, .min = 1, .max = LONGEST,
                .help = "The length of a tumbling or sliding window"),
    WEIR_OPTION(struct stage, slide, DURATION, .flags = WEIR_DEFINES_STATE, .min = 1,
                .max = LONGEST, .help = "How often a sliding window starts"),
    WEIR_OPTION(struct stage, offset, DURATION, .flags = WEIR_DEFINES_STATE, .max = LONGEST,
                .help = "Shifts the windows' starts, which are otherwise counted from 1970 UTC"),
    WEIR_OPTION(struct stage, gap, DURATION, .flags = WEIR_DEFINES_STATE, .min = 1, .max = LONGEST,
                .help = "The pause that ends a session"),
    WEIR_OPTION(struct stage, aggregate, TEXT, .flags = WEIR_GROUP | WEIR_DEFINES_STATE,
                .help = "The result's fields, such as { boarded = \"sum(boarded)\"; }"),
    WEIR_OPTION(struct stage, reduce, REDUCER, .flags = WEIR_DEFINES_STATE,
                .help = "A plugin that aggregates instead"),
    WEIR_OPTION(struct stage, triggers, TRIGGER, .flags = WEIR_LIST | WEIR_DEFINES_STATE,
                .help = "Reasons to fire before the window's end"),
    WEIR_OPTION(struct stage, accumulate, BOOL, .flags = WEIR_DEFINES_STATE, .fallback = "false",
                .help = "Give running totals, instead of counting each record in one firing"),
    WEIR_OPTION(struct stage, allowed_lateness, DURATION, .flags = WEIR_DEFINES_STATE,
                .max = LONGEST, .fallback = "0s",
                .help = "For how long after its end a record still fires a window again"),
    {0},
};

static inline void turn_begin(struct turn *turn, struct stage *stage, weir_host *host) {
    struct key *key = weir_state(host);
    *turn = (struct turn){stage, host, key, &key->live};
}

static inline void turn_begin_row(struct turn *turn, struct stage *stage, weir_host *host,
                                  const weir_row *row) {
    turn_begin(turn, stage, host);
    if (!turn->key->open)
        key_open(turn, row->record);
    if (stage->patience) {
        turn->arrived = weir_arrived(host);
        alarm_by(host, &turn->key->quiet, WEIR_QUIET_CLOCK, turn->arrived + stage->patience);
    }
}

/* Whether the key has anything left to fire. */
static inline bool is_busy(const struct turn *turn) {
    const struct key *key = turn->key;
    const struct window *first = key->live.first;
    return (first && (turn->stage->kind != UNBOUNDED || first->count || first->doubts)) ||
           key->quiet.set;
}

static inline void turn_end(const struct turn *turn) {
    if (!is_busy(turn))
        weir_forget(turn->host);
}

/* The common case: the row is on time, and its tumbling window or its pane is open. */
static inline bool add_plainly(struct turn *turn, const weir_row *row) {
    int64_t time = row->time;
    struct window *window = turn->line->last;
    if (window && window->start > time)
        window = timeline_after(turn->host, turn->line, time);
    if (!window || window->start > time || window->end <= time ||
        window->end - 1 <= turn->watermark)
        return false;
    window_add(turn, window, row);
    return true;
}

/* The newest window most likely takes the row, and can come into the cache while that is read. */
static inline void prefetch(const struct turn *turn) {
    const char *window = (const char *)turn->line->last;
    size_t size = window ? turn->stage->window_size : 0;
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch(window + at, 1);
}

static inline void take(struct turn *turn, const weir_row *row) {
    const struct stage *stage = turn->stage;
    prefetch(turn);
    if (!aggregates_read(&stage->aggregates, turn->host, row, false) ||
        (stage->plain && add_plainly(turn, row)))
        return;
    if (stage->ordered) /* admit() lets only rows that are on time pass */
        turn->watermark = row->time - 1;
    turn->cause = *row;
    assign_row(turn, row);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct stage *stage = self;
    /* A key is forgotten as soon as it is idle, so that nothing depends on how rows are batched. */
    for (const weir_row *row = rows, *end = rows + count; row < end;) {
        struct turn turn;
        turn_begin_row(&turn, stage, host, row);
        if (!stage->ordered)
            turn.watermark = weir_now(host, WEIR_EVENT_CLOCK);
        do
            take(&turn, row++);
        while (row < end && is_busy(&turn));
        turn_end(&turn);
    }
    return WEIR_OK;
}

/* Whatever may set a row aside is decided here, where it is still whole. A row that is behind the
 * watermark has nothing to wait for. */
static bool admit(void *self, weir_host *host, const weir_row *row) {
    struct stage *stage = self;
    if (!stage->ordered)
        return true;
    int64_t watermark = weir_now(host, WEIR_EVENT_CLOCK);
    bool on_time = row->time > watermark;
    if (!aggregates_read(&stage->aggregates, host, row, on_time))
        return false;
    if (on_time && !stage->patience)
        return true;
    struct turn turn;
    turn_begin_row(&turn, stage, host, row);
    if (on_time)
        return true;
    turn.watermark = watermark;
    turn.cause = *row;
    assign_row(&turn, row);
    turn_end(&turn);
    return false;
}

static void fire_all(struct turn *turn, struct timeline *line, const char *reason) {
    for (struct window *window = line->first; window; window = window->later)
        if (window->fresh || window->doubts)
            window_fire(turn, window, reason);
}

static void on_alarm(struct stage *stage, weir_host *host, const weir_timer *timer) {
    const weir_child *child = timer->child;
    if (!child->plugin->on_alarm ||
        child->plugin->on_alarm(child->self, child->host, timer) != WEIR_FIRE)
        return;
    struct turn turn;
    turn_begin(&turn, stage, host);
    const char *reason = timer->past_end ? "end" : child->use;
    if (turn.key->backlog)
        fire_all(&turn, &turn.key->backlog->windows, reason);
    fire_all(&turn, turn.line, reason);
    turn_end(&turn);
}

static weir_status on_timer(void *self, weir_host *host, const weir_timer *timer) {
    if (timer->child) {
        on_alarm(self, host, timer);
        return WEIR_OK;
    }
    struct turn turn;
    turn_begin(&turn, self, host);
    weir_status status = WEIR_OK;
    if (timer->clock == WEIR_EVENT_CLOCK)
        expiry_on_timer(&turn, timer->time);
    else
        status = quiet_on_timer(&turn, timer);
    turn_end(&turn);
    return status;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_KEYED | WEIR_SUMMARIZES,
    .name = "window",
    .summary = "Totals records in tumbling, sliding, session or unbounded windows",
    .options = options,
    .self_size = sizeof(struct stage),
    .configure = stage_configure,
    .state = {sizeof(struct key), key_save, key_load, key_drop},
    .process = process,
    .admit = admit,
    .on_timer = on_timer,
    .describe = key_describe,
};

WEIR_EXPORT(&plugin)

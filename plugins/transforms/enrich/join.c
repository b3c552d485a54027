/* Pairs the records of two inputs that share a key and lie close in event time.
 *
 * A pair goes out as soon as its second record comes, with the left record's time. So the stage
 * holds the watermark behind the earliest left record that is still waiting.
 */
#include "holds.h"
#include "merge.h"
#include "timeline.h"

enum side {
    LEFT,
    RIGHT,
    SIDES
};

enum mark {
    MATCHED = 1 << 0,
    LATE = 1 << 1 /* it came behind the watermark, so its partners may have gone by then */
};

/* The values that one waiting record is saved as. */
enum {
    SAVED_TIME,
    SAVED_ORIGIN,
    SAVED_MARKS,
    SAVED_RECORD,
    SAVED_SIZE
};

struct waiting {
    struct moment moment;
    const weir_record *record;
    uint64_t origin;
    uint32_t marks;
};

/* One key's state. */
struct sides {
    struct timeline records[SIDES];
    size_t hold; /* its place among the stage's holds */
};

struct join {
    int64_t within;
    struct merge merge;
    bool outer, outer_right;

    uint32_t late_port;
    uint64_t last_rank;
    struct holds holds;
};

static const weir_option options[] = {
    WEIR_OPTION(struct join, within, DURATION,
                .help = "How far apart in event time a pair may be; no limit in a run that ends"),
    MERGE_OPTIONS(struct join, "the right record"),
    WEIR_OPTION(struct join, outer, BOOL, .help = "A left record with no partner goes on alone"),
    WEIR_OPTION(struct join, outer_right, BOOL,
                .help = "A right record with no partner goes on alone"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct join *join = self;
    const weir_facts *facts = weir_about(host);
    if (facts->input_count != SIDES)
        return weir_mistake(host, "from", "a join needs two inputs: from = [left, right]");
    if (!facts->key.count)
        return weir_mistake(host, "key", "a join needs a \"key\"");
    if (weir_given(host, "ttl"))
        return weir_mistake(host, "ttl", "a join takes no \"ttl\": \"within\" bounds its state");
    if (!weir_given(host, "within")) {
        if (facts->endless)
            return weir_mistake(host, "within", "a join in an endless run needs \"within\"");
        join->within = WEIR_TIME_END;
    }
    join->late_port = (uint32_t)weir_port(host, "late");
    return merge_configure(&join->merge, host);
}

static struct waiting *waiting_at(struct moment *moment) {
    return OWNER_OF(moment, struct waiting, moment);
}

static int64_t earliest(const struct sides *sides, bool with_right) {
    int64_t left = timeline_start(&sides->records[LEFT]);
    int64_t right = with_right ? timeline_start(&sides->records[RIGHT]) : WEIR_TIME_END;
    return left < right ? left : right;
}

/* Keeps the watermark behind each of the key's records whose time a result may yet have. */
static void update_hold(struct join *join, weir_host *host, struct sides *sides) {
    holds_set(host, &join->holds, &sides->hold, earliest(sides, join->outer_right));
    weir_hold(host, holds_earliest(&join->holds));
}

static void add(struct join *join, weir_host *host, struct timeline *line, const weir_row *row,
                uint32_t marks) {
    struct waiting *waiting = weir_allocate(host, sizeof *waiting);
    *waiting = (struct waiting){{row->time, ++join->last_rank},
                                weir_keep(host, weir_nested(row->record)).record,
                                row->origin,
                                marks};
    timeline_add(line, &waiting->moment);
}

static void discard(weir_host *host, struct timeline *line, struct waiting *waiting) {
    timeline_remove(line, &waiting->moment);
    weir_discard(host, weir_nested(waiting->record));
    weir_free(host, waiting, sizeof *waiting);
}

/* `cause` lends the row its place among the results. */
static weir_row row_of(weir_host *host, const struct waiting *waiting, weir_row cause) {
    cause.record = weir_copy(host, weir_nested(waiting->record)).record;
    cause.time = waiting->moment.time;
    cause.origin = waiting->origin;
    return cause;
}

static bool pair_up(const struct join *join, weir_host *host, const struct timeline *others,
                    const weir_row *row) {
    bool matched = false;
    int64_t last = time_plus(row->time, join->within);
    for (struct moment *at = timeline_from(others, time_plus(row->time, -join->within), 0);
         at && at->time <= last; at = timeline_next(others, at)) {
        weir_row other = row_of(host, waiting_at(at), *row);
        const weir_row *left = row->port == LEFT ? row : &other;
        const weir_row *right = row->port == LEFT ? &other : row;
        weir_emit(host, left, merged(&join->merge, host, left->record, right->record));
        waiting_at(at)->marks |= MATCHED;
        matched = true;
    }
    return matched;
}

static bool goes_alone(const struct join *join, uint32_t side) {
    return side == LEFT ? join->outer : join->outer_right;
}

static bool key_has_null(weir_host *host) {
    for (size_t i = weir_about(host)->key.count; i-- > 0;)
        if (weir_is_null(weir_key(host, i)))
            return true;
    return false;
}

static void set_timer(const struct join *join, weir_host *host, int64_t first) {
    weir_timer_set(host, WEIR_EVENT_CLOCK, time_plus(first, join->within), 0);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct join *join = self;
    if (key_has_null(host)) {
        for (const weir_row *row = rows; row < rows + count; row++)
            if (goes_alone(join, row->port))
                weir_emit(host, row, row->record);
        return WEIR_OK;
    }
    struct sides *sides = weir_state(host);
    int64_t first = earliest(sides, true), watermark = weir_now(host, WEIR_EVENT_CLOCK);
    for (const weir_row *row = rows; row < rows + count; row++) {
        bool matched = pair_up(join, host, &sides->records[!row->port], row);
        add(join, host, &sides->records[row->port], row,
            (matched ? MATCHED : 0) | (row->time <= watermark ? LATE : 0));
    }
    if (earliest(sides, true) < first)
        set_timer(join, host, earliest(sides, true));
    update_hold(join, host, sides);
    return WEIR_OK;
}

static void expire(const struct join *join, weir_host *host, struct sides *sides, uint32_t side,
                   int64_t now) {
    struct timeline *line = &sides->records[side];
    for (struct moment *at;
         (at = timeline_first(line)) && time_plus(at->time, join->within) <= now;) {
        struct waiting *waiting = waiting_at(at);
        bool alone = goes_alone(join, side);
        if (!(waiting->marks & MATCHED) && (alone || waiting->marks & LATE)) {
            weir_row row = row_of(host, waiting, (weir_row){0});
            weir_emit_to(host, alone ? WEIR_MAIN_PORT : join->late_port, &row, row.record);
        }
        discard(host, line, waiting);
    }
}

static weir_status on_timer(void *self, weir_host *host, const weir_timer *timer) {
    struct join *join = self;
    struct sides *sides = weir_state(host);
    expire(join, host, sides, LEFT, timer->time);
    expire(join, host, sides, RIGHT, timer->time);
    update_hold(join, host, sides);
    int64_t first = earliest(sides, true);
    if (first == WEIR_TIME_END)
        weir_forget(host);
    else
        set_timer(join, host, first);
    return WEIR_OK;
}

static weir_value save_side(weir_host *host, const struct timeline *line) {
    size_t count = timeline_count(line) * SAVED_SIZE;
    weir_value *items = weir_scratch(host, count * sizeof *items), *item = items;
    for (struct moment *at = timeline_first(line); at; at = timeline_next(line, at)) {
        const struct waiting *waiting = waiting_at(at);
        item[SAVED_TIME] = weir_int(at->time);
        item[SAVED_ORIGIN] = weir_int((int64_t)waiting->origin);
        item[SAVED_MARKS] = weir_int(waiting->marks);
        item[SAVED_RECORD] = weir_nested(waiting->record);
        item += SAVED_SIZE;
    }
    return weir_array(items, count);
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct sides *sides = state;
    weir_value *items = weir_scratch(host, SIDES * sizeof *items);
    for (size_t side = 0; side < SIDES; side++)
        items[side] = save_side(host, &sides->records[side]);
    return weir_array(items, SIDES);
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct sides *sides = state;
    for (size_t side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < saved.items[side].size; i += SAVED_SIZE) {
            const weir_value *item = saved.items[side].items + i;
            weir_row row = {item[SAVED_RECORD].record, item[SAVED_TIME].integer,
                            (uint64_t)item[SAVED_ORIGIN].integer};
            add(self, host, &sides->records[side], &row, (uint32_t)item[SAVED_MARKS].integer);
        }
    }
    update_hold(self, host, sides);
    return WEIR_OK;
}

static void drop(void *self, weir_host *host, void *state) {
    struct sides *sides = state;
    for (struct timeline *line = sides->records; line < sides->records + SIDES; line++)
        while (line->root)
            discard(host, line, waiting_at(line->root));
    update_hold(self, host, sides);
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_KEYED | WEIR_SINGLE,
    .name = "join",
    .summary = "Pairs the records of two inputs that share a key and lie close in event time",
    .options = options,
    .self_size = sizeof(struct join),
    .configure = configure,
    .state = {sizeof(struct sides), save, load, drop},
    .process = process,
    .on_timer = on_timer,
};

WEIR_EXPORT(&plugin)

/* Holds each record until a time on the wall clock.
 *
 * A record's values are held as JSON, which is a third of their size in memory. Records that came
 * together make a parcel, which is a key of the state, so a checkpoint writes only what changed.
 */
#include "timeline.h"

enum {
    PARCEL_SIZE = 64,
    MOST_AT_ONCE = 4096 /* released by one timer, so that a flood falling due takes little memory */
};

/* The values that one record is saved as. */
enum {
    SAVED_DUE,
    SAVED_TIME,
    SAVED_ORIGIN,
    SAVED_RECORD,
    SAVED_SIZE
};

struct held {
    int64_t due, time;
    uint64_t origin;
    const weir_shape *shape; /* NULL if it does not last: `json` is then an object, not an array */
    uint32_t size;
    char json[];
};

/* The rank of both moments is the parcel's number, which is also its key. */
struct parcel {
    struct moment due;  /* of the next record */
    struct moment hold; /* the least event time */
    size_t count;
    struct held *records[PARCEL_SIZE]; /* the next one due is last */
};

struct delay {
    int64_t by, after_event;

    bool from_event;
    uint64_t filling; /* the number of the parcel that takes new records */
    struct timeline dues, holds;
};

static const weir_option options[] = {
    WEIR_OPTION(struct delay, by, DURATION, .help = "How long after its arrival a record goes on"),
    WEIR_OPTION(struct delay, after_event, DURATION,
                .help = "How long after its event time a record goes on"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct delay *delay = self;
    delay->from_event = weir_given(host, "after_event");
    if (delay->from_event == weir_given(host, "by"))
        return weir_mistake(host, "by", "a delay needs one of \"by\" and \"after_event\"");
    setup->wall_time = "it releases records by the wall clock";
    return WEIR_OK;
}

static struct parcel *select_parcel(weir_host *host, uint64_t number) {
    char key[sizeof number];
    for (size_t i = 0; i < sizeof key; i++)
        key[i] = (char)(number >> 8 * i);
    weir_select(host, (weir_text){key, sizeof key});
    struct parcel *parcel = weir_state(host);
    parcel->due.rank = parcel->hold.rank = number;
    return parcel;
}

static size_t held_size(size_t json_size) {
    return offsetof(struct held, json) + json_size;
}

static void put(weir_host *host, struct parcel *parcel, int64_t due, const weir_row *row) {
    const weir_shape *shape = row->record->shape;
    weir_text json =
        weir_to_text(host, shape->lasting ? weir_array(row->record->values, shape->count)
                                          : weir_nested(row->record));
    struct held *held = weir_resize(host, NULL, 0, held_size(json.size));
    held->due = due;
    held->time = row->time;
    held->origin = row->origin;
    held->shape = shape->lasting ? shape : NULL;
    held->size = (uint32_t)json.size;
    memcpy(held->json, json.data, json.size);
    size_t at = parcel->count++;
    for (; at && parcel->records[at - 1]->due <= due; at--)
        parcel->records[at] = parcel->records[at - 1];
    parcel->records[at] = held;
}

/* The record, in scratch memory. */
static weir_value unfold(weir_host *host, const struct held *held) {
    weir_text json = {memcpy(weir_scratch(host, held->size), held->json, held->size), held->size};
    weir_value value;
    if (!weir_json_parse(host, json, &value)) {
        weir_fail(host, "a held record cannot be read: %s", weir_error(host));
        return weir_null();
    }
    if (!held->shape)
        return value;
    weir_record *record = weir_record_new(host, held->shape);
    for (size_t i = 0; i < value.size; i++)
        record->values[i] = value.items[i];
    return weir_nested(record);
}

static void discard_next(weir_host *host, struct parcel *parcel) {
    struct held *held = parcel->records[--parcel->count];
    weir_free(host, held, held_size(held->size));
}

static int64_t next_due(const struct parcel *parcel) {
    return parcel->records[parcel->count - 1]->due;
}

/* Gives a parcel that is not empty its places on both timelines. */
static void schedule(struct delay *delay, struct parcel *parcel) {
    int64_t least = WEIR_TIME_END;
    for (size_t i = 0; i < parcel->count; i++)
        if (parcel->records[i]->time < least)
            least = parcel->records[i]->time;
    timeline_move(&delay->dues, &parcel->due, next_due(parcel));
    timeline_move(&delay->holds, &parcel->hold, least);
}

static void set_timer(const struct delay *delay, weir_host *host) {
    weir_select(host, weir_str("timer"));
    weir_timer_set(host, WEIR_WALL_CLOCK, timeline_start(&delay->dues), 0);
}

static void take(struct delay *delay, weir_host *host, const weir_row *row, int64_t due) {
    struct parcel *parcel = select_parcel(host, delay->filling);
    put(host, parcel, due, row);
    if (parcel->count == PARCEL_SIZE)
        delay->filling++;
    if (parcel->count > 1 && due >= parcel->due.time && row->time >= parcel->hold.time)
        return;
    bool soonest = due < timeline_start(&delay->dues);
    schedule(delay, parcel);
    weir_hold(host, timeline_start(&delay->holds));
    if (soonest)
        set_timer(delay, host);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct delay *delay = self;
    int64_t now = weir_now(host, WEIR_WALL_CLOCK);
    for (const weir_row *row = rows; row < rows + count; row++) {
        int64_t due = delay->from_event ? time_plus(row->time, delay->after_event)
                                        : time_plus(now, delay->by);
        if (due <= now)
            weir_emit(host, row, row->record);
        else
            take(delay, host, row, due);
    }
    return WEIR_OK;
}

static void release_next(weir_host *host, struct parcel *parcel) {
    const struct held *held = parcel->records[parcel->count - 1];
    weir_value record = unfold(host, held);
    if (record.type == WEIR_RECORD)
        weir_emit(host, &(weir_row){record.record, held->time, held->origin}, record.record);
    discard_next(host, parcel);
}

/* Releases the first parcel's records until another parcel's turn comes, and says how many. */
static size_t release_run(struct delay *delay, weir_host *host, int64_t now) {
    struct parcel *parcel = select_parcel(host, timeline_first(&delay->dues)->rank);
    const struct moment *rival = timeline_next(&delay->dues, &parcel->due);
    int64_t until = now;
    if (rival && rival->time <= now)
        until = rival->time - (rival->rank < parcel->due.rank);
    size_t released = 0;
    for (; parcel->count && next_due(parcel) <= until; released++)
        release_next(host, parcel);
    if (parcel->count)
        schedule(delay, parcel);
    else
        weir_forget(host);
    return released;
}

static weir_status on_timer(void *self, weir_host *host, const weir_timer *timer) {
    struct delay *delay = self;
    /* Timers fire early only if the host has overruled the hold, and then nothing may stay. */
    int64_t now = weir_ending(host) ? WEIR_TIME_END - 1 : weir_now(host, WEIR_WALL_CLOCK);
    for (size_t released = 0; released < MOST_AT_ONCE && timeline_start(&delay->dues) <= now;)
        released += release_run(delay, host, now);
    if (delay->dues.root)
        set_timer(delay, host);
    weir_hold(host, timeline_start(&delay->holds));
    return WEIR_OK;
}

/* The records in the order of their release, and then the parcel's number. */
static weir_value save(void *self, weir_host *host, void *state) {
    const struct parcel *parcel = state;
    size_t count = parcel->count * SAVED_SIZE + 1;
    weir_value *items = weir_scratch(host, count * sizeof *items), *item = items;
    for (size_t i = parcel->count; i-- > 0; item += SAVED_SIZE) {
        const struct held *held = parcel->records[i];
        item[SAVED_DUE] = weir_int(held->due);
        item[SAVED_TIME] = weir_int(held->time);
        item[SAVED_ORIGIN] = weir_int((int64_t)held->origin);
        item[SAVED_RECORD] = unfold(host, held);
    }
    *item = weir_int((int64_t)parcel->due.rank);
    return weir_array(items, count);
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct delay *delay = self;
    struct parcel *parcel = state;
    const weir_value *last = saved.items + saved.size - 1;
    for (const weir_value *item = saved.items; item < last; item += SAVED_SIZE) {
        weir_row row = {item[SAVED_RECORD].record, item[SAVED_TIME].integer,
                        (uint64_t)item[SAVED_ORIGIN].integer};
        put(host, parcel, item[SAVED_DUE].integer, &row);
    }
    parcel->due.rank = parcel->hold.rank = (uint64_t)last->integer;
    if (delay->filling <= parcel->due.rank)
        delay->filling = parcel->due.rank + 1;
    schedule(delay, parcel);
    weir_hold(host, timeline_start(&delay->holds));
    return WEIR_OK;
}

static void drop(void *self, weir_host *host, void *state) {
    struct delay *delay = self;
    struct parcel *parcel = state;
    timeline_remove(&delay->dues, &parcel->due);
    timeline_remove(&delay->holds, &parcel->hold);
    while (parcel->count)
        discard_next(host, parcel);
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_SINGLE,
    .name = "delay",
    .summary = "Holds each record until a time on the wall clock, holding up no other",
    .options = options,
    .self_size = sizeof(struct delay),
    .configure = configure,
    .state = {sizeof(struct parcel), save, load, drop},
    .process = process,
    .on_timer = on_timer,
};

WEIR_EXPORT(&plugin)

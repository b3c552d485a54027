/* What passes between an isolated stage's stand-in, which runs in weir, and its guest: a process in
 * which the plugin runs. Each frame is a 32-bit size, then lists as record/pack.h writes them.
 *
 * The stand-in sends a setup once, and then calls, each with the state that it may use. The guest
 * answers a call with one frame of effects, and keeps no state. So a call that kills the guest has
 * had no effect, and can be made again in another. Before its effects the guest may send questions,
 * each in a frame of its own; they change nothing.
 */
#ifndef ISOLATE_WIRE_H
#define ISOLATE_WIRE_H

#include "record/pack.h"

/* weir's first argument when it is to be a guest. */
#define GUEST_FLAG "--isolated"

enum setup_item {
    SETUP_STAGE,
    SETUP_USE,
    SETUP_LIBRARY,
    SETUP_SETTINGS,
    SETUP_FACTS,
    SETUP_KEY,
    SETUP_PORTS,
    SETUP_MODELS,
    SETUP_TABLES,
};

/* A frame that makes a call has this list, and then one for each row. */
enum call_item {
    CALL_KIND,
    CALL_CLOCKS, /* by weir_clock */
    CALL_ARRIVED,
    CALL_ENDING,
    CALL_RESUMED,
    CALL_KEY,
    CALL_STATE, /* as the plugin saved it; absent if there is none */
    CALL_TIMER, /* time, clock, tag, past_end */
};

enum call_kind {
    CALL_OPEN,
    CALL_PROCESS,
    CALL_ON_TIMER,
};

/* The first item of each list that a guest sends. */
enum word {
    EFFECT_EMIT,   /* port, cause, record or the number of the row that has it */
    EFFECT_REJECT, /* row, raw, error */
    EFFECT_SELECT, /* key */
    EFFECT_STATE,  /* saved, or absent to forget it */
    EFFECT_TIMER,  /* clock, time, tag */
    EFFECT_FIELD,  /* index, found, misses, nearest name */
    EFFECT_FAIL,   /* status, text */

    ASK_STATE,         /* key: saved */
    ASK_TABLE_GET,     /* table, keys: rows */
    ASK_TABLE_NEAREST, /* table, latitude, longitude, meters: row, meters */
    ASK_TABLE_ROWS,    /* table: rows */
};

#define LIST(...) weir_array((weir_value[]){__VA_ARGS__}, COUNT_OF(((weir_value[]){__VA_ARGS__})))

/* WEIR_ABSENT if there is no such item. */
static inline weir_value item_of(weir_value list, size_t index) {
    return list.type == WEIR_ARRAY && index < list.size ? list.items[index] : weir_absent();
}

static inline int64_t number_at(weir_value list, size_t index) {
    return item_of(list, index).integer;
}

static inline weir_value record_or_null(const weir_record *record) {
    return record ? weir_nested(record) : weir_null();
}

static inline const weir_record *record_in(weir_value value) {
    return value.type == WEIR_RECORD ? value.record : NULL;
}

#define ROW_LIST(row, with_record)                                                                 \
    LIST(record_or_null((with_record) ? (row)->record : NULL), weir_int((row)->time),              \
         weir_int((int64_t)(row)->origin), weir_int((row)->position), weir_int((row)->port))

static inline weir_row row_of_list(weir_value list) {
    return (weir_row){record_in(item_of(list, 0)), number_at(list, 1), (uint64_t)number_at(list, 2),
                      (uint32_t)number_at(list, 3), (uint32_t)number_at(list, 4)};
}

static inline void frame_begin(struct packer *packer) {
    *packer = (struct packer){packer->out};
    packer->out.size = 0;
    buffer_add(&packer->out, (weir_text){"size", sizeof(uint32_t)});
}

static inline weir_text frame_end(struct packer *packer) {
    uint32_t size = (uint32_t)(packer->out.size - sizeof size);
    memcpy(packer->out.data, &size, sizeof size);
    return buffer_text(&packer->out);
}

#endif

/* One window's totals, and its result. */
#include "window.h"

struct window *window_new(struct turn *turn, int64_t start, int64_t end) {
    struct window *window = weir_allocate(turn->host, turn->stage->window_size);
    window->start = start;
    window->end = end;
    window->heard = WEIR_TIME_START;
    return window;
}

struct window *window_open(struct turn *turn, int64_t start, int64_t end) {
    struct window *window = window_new(turn, start, end);
    timeline_insert(turn->host, turn->line, window);
    return window;
}

static void clear_child(const weir_child *child, void *state) {
    const weir_state_type *type = &child->plugin->window_state;
    if (type->drop)
        type->drop(child->self, child->host, state);
    memset(state, 0, type->size);
}

static void clear_triggers(const struct stage *stage, struct window *window) {
    for (size_t i = 0; i < stage->asker_count; i++)
        if (stage->askers[i].child->plugin->window_state.size)
            clear_child(stage->askers[i].child, window->states + stage->askers[i].offset);
}

void window_clear_totals(struct turn *turn, struct window *window) {
    if (turn->stage->reduce)
        clear_child(turn->stage->reduce, window->states);
    else if (window->count)
        aggregates_clear(&turn->stage->aggregates, turn->host, window->states);
    window->count = 0;
}

void window_free(struct turn *turn, struct window *window) {
    struct list doubted = window_take_doubted(turn, window);
    for (size_t i = 0; i < doubted.count; i++)
        row_discard(turn->host, (weir_row *)doubted.items + i);
    list_free(turn->host, &doubted, sizeof(weir_row));
    window_clear_totals(turn, window);
    clear_triggers(turn->stage, window);
    weir_free(turn->host, window, turn->stage->window_size);
}

void window_close(struct turn *turn, struct window *window) {
    timeline_remove(turn->host, turn->line, window);
    window_free(turn, window);
}

static size_t doubts_size(const struct stage *stage) {
    return sizeof(struct doubts) + stage->asker_count * sizeof(size_t);
}

struct doubts *window_doubts(struct turn *turn, struct window *window) {
    if (!window->doubts)
        window->doubts = weir_allocate(turn->host, doubts_size(turn->stage));
    return window->doubts;
}

struct list window_take_doubted(struct turn *turn, struct window *window) {
    if (!window->doubts)
        return (struct list){0};
    struct list rows = window->doubts->rows;
    weir_free(turn->host, window->doubts, doubts_size(turn->stage));
    window->doubts = NULL;
    return rows;
}

void window_settle(struct turn *turn, struct window *window, size_t spared) {
    if (!window->doubts || (spared && window->doubts->rows.count <= spared))
        return;
    weir_row *rows = window->doubts->rows.items;
    size_t settled = window->doubts->rows.count - spared;
    for (size_t i = 0; i < settled; i++) {
        weir_row row = row_revive(turn, rows[i]);
        if (aggregates_read(&turn->stage->aggregates, turn->host, &row, false))
            window_add(turn, window, &row);
        row_discard(turn->host, &rows[i]);
    }
    if (spared) {
        memmove(rows, rows + settled, spared * sizeof *rows);
        window->doubts->rows.count = spared;
    } else {
        struct list none = window_take_doubted(turn, window);
        list_free(turn->host, &none, sizeof *rows);
    }
}

void window_merge(struct turn *turn, struct window *into, struct window *from, bool spent) {
    const weir_child *reducer = turn->stage->reduce;
    if (!from->count)
        return;
    if (reducer)
        reducer->plugin->merge(reducer->self, reducer->host, into->states, from->states);
    aggregates_merge(&turn->stage->aggregates, turn->host, into->states, from->states, spent);
    into->first = into->count ? lesser(into->first, from->first) : from->first;
    into->last = into->count ? greater(into->last, from->last) : from->last;
    into->count += from->count;
    into->fresh |= from->fresh;
}

/* A record with the key and the bounds filled in. */
static weir_record *result_head(const struct turn *turn, const struct window *window) {
    const struct stage *stage = turn->stage;
    weir_record *record = weir_record_new(turn->host, stage->shape);
    weir_value *value = record->values;
    const weir_value *fields = turn->key->fields;
    for (size_t i = 0; i < stage->key.count; i++)
        *value++ = weir_copy(turn->host, fields ? fields[i] : weir_key(turn->host, i));
    if (stage->kind != UNBOUNDED) {
        value[0] = weir_time_text(turn->host, window->start);
        value[1] = weir_time_text(turn->host, window->end);
    }
    return record;
}

static const weir_record *aggregated(const struct turn *turn, struct window *window,
                                     const char *reason) {
    const struct stage *stage = turn->stage;
    struct firing firing = {window, reason};
    if (stage->placer) {
        const weir_child *child = stage->placer->child;
        const void *state =
            child->plugin->window_state.size ? window->states + stage->placer->offset : NULL;
        firing.place = child->plugin->place(child->self, child->host, state);
        if (firing.place.type == WEIR_ABSENT)
            firing.place = weir_null();
    }
    weir_record *record = result_head(turn, window);
    weir_value *values = record->values + stage->shape->count - stage->aggregates.count;
    for (size_t i = 0; i < stage->aggregates.count; i++) {
        const struct aggregate *aggregate = &stage->aggregates.items[i];
        firing.parameter = aggregate->parameter;
        values[i] =
            aggregate->function->result(turn->host, window->states + aggregate->offset, &firing);
    }
    return record;
}

/* A reducer's field that is named like a key field or a bound takes its place. */
static const weir_record *reduced(const struct turn *turn, const struct window *window,
                                  const weir_record *fields) {
    const weir_record *head = result_head(turn, window);
    size_t most = head->shape->count + fields->shape->count;
    weir_record *record = weir_scratch(turn->host, sizeof *record + most * sizeof(weir_value));
    record->shape = head->shape;
    memcpy(record->values, head->values, head->shape->count * sizeof(weir_value));
    for (size_t i = 0; i < fields->shape->count; i++) {
        int32_t slot = weir_shape_find(turn->host, head->shape, fields->shape->names[i]);
        if (slot < 0) {
            slot = (int32_t)record->shape->count;
            record->shape = weir_shape_with(turn->host, record->shape, fields->shape->names[i]);
        }
        record->values[slot] = fields->values[i];
    }
    return record;
}

/* A window's last instant, unless later stages would find that late. */
static int64_t result_time(const struct turn *turn, const struct window *window) {
    int64_t time = turn->stage->kind == UNBOUNDED ? window->last : window->end - 1;
    if (turn->on_time)
        return time;
    int64_t watermark = weir_now(turn->host, WEIR_EVENT_CLOCK);
    return watermark < WEIR_TIME_END - 1 ? greater(time, watermark + 1) : time;
}

struct reduction {
    weir_firing firing;
    const struct turn *turn;
    const struct window *window;
};

static void give(const weir_firing *firing, uint32_t port, const weir_record *fields) {
    const struct reduction *reduction = (const struct reduction *)firing;
    weir_emit_to(reduction->turn->host, port, &firing->cause,
                 reduced(reduction->turn, reduction->window, fields));
}

static void emit_reduced(const struct turn *turn, struct window *window, weir_row cause) {
    const weir_child *reducer = turn->stage->reduce;
    bool bounded = turn->stage->kind != UNBOUNDED;
    cause.record = NULL;
    struct reduction reduction = {{sizeof(weir_firing), bounded ? window->start : window->first,
                                   bounded ? window->end : window->last + 1, cause, give},
                                  turn,
                                  window};
    if (reducer->plugin->fire) {
        reducer->plugin->fire(reducer->self, reducer->host, window->states, &reduction.firing);
        return;
    }
    const weir_record *fields =
        reducer->plugin->result(reducer->self, reducer->host, window->states);
    if (fields)
        give(&reduction.firing, WEIR_MAIN_PORT, fields);
}

void window_emit(struct turn *turn, struct window *window, const char *reason) {
    if (window->fresh) {
        weir_row cause = turn->cause;
        cause.time = result_time(turn, window);
        if (turn->stage->reduce)
            emit_reduced(turn, window, cause);
        else
            weir_emit(turn->host, &cause, aggregated(turn, window, reason));
        window->fresh = false;
    }
    if (!turn->stage->accumulate)
        window_clear_totals(turn, window);
    clear_triggers(turn->stage, window);
}

void window_fire(struct turn *turn, struct window *window, const char *reason) {
    window_settle(turn, window, 0);
    window_emit(turn, window, reason);
}

/* Saves, loads and drops a key's state. */
#include "window.h"

enum {
    TAPE_VERSION = 1,
    FRESH = 1,
    OPENED_BY_CUT = 2,
    SEALED = 4,
};

static size_t fields_size(const struct stage *stage) {
    return stage->key.count * sizeof(weir_value);
}

static bool key_is_text(const struct turn *turn, const weir_record *record) {
    for (size_t i = 0; i < turn->stage->key.count; i++)
        if (weir_get(turn->host, turn->stage->key.items[i].field, record).type != WEIR_TEXT)
            return false;
    return true;
}

void key_open(const struct turn *turn, const weir_record *record) {
    const struct stage *stage = turn->stage;
    turn->key->open = true;
    if (key_is_text(turn, record))
        return;
    turn->key->fields = weir_allocate(turn->host, fields_size(stage));
    for (size_t i = 0; i < stage->key.count; i++) {
        weir_value value = weir_get(turn->host, stage->key.items[i].field, record);
        turn->key->fields[i] = weir_is_null(value) ? weir_null() : weir_keep(turn->host, value);
    }
}

struct backlog *key_backlog(const struct turn *turn) {
    if (!turn->key->backlog)
        turn->key->backlog = weir_allocate(turn->host, sizeof(struct backlog));
    return turn->key->backlog;
}

static void save_child(struct tape_writer *tape, const weir_child *child, char *state) {
    const weir_state_type *type = &child->plugin->window_state;
    tape_put(tape, type->save ? type->save(child->self, child->host, state)
                              : weir_string((weir_text){state, type->size}));
}

static weir_status load_child(struct tape_reader *tape, const weir_child *child, char *state) {
    const weir_state_type *type = &child->plugin->window_state;
    weir_value saved = tape_get(tape);
    if (type->load)
        return type->load(child->self, child->host, state, saved);
    if (saved.type != WEIR_TEXT || saved.size != type->size)
        return weir_fail(tape->host, "the state of %s was saved in another form", child->use);
    memcpy(state, saved.text, saved.size);
    return WEIR_OK;
}

static void save_row(struct tape_writer *tape, const weir_row *row) {
    tape_put(tape, weir_nested(row->record));
    tape_put_int(tape, row->time);
    tape_put_int(tape, (int64_t)row->origin);
}

static bool load_row(struct tape_reader *tape, weir_row *row) {
    weir_value record = tape_get(tape);
    if (!tape_expect(tape, record.type == WEIR_RECORD))
        return false;
    *row = row_keep(tape->host, (weir_row){record.record});
    row->time = tape_get_int(tape);
    row->origin = (uint64_t)tape_get_int(tape);
    return true;
}

static void save_doubts(struct tape_writer *tape, const struct stage *stage,
                        const struct doubts *doubts) {
    size_t count = doubts ? doubts->rows.count : 0;
    tape_put_int(tape, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        save_row(tape, (const weir_row *)doubts->rows.items + i);
    for (size_t i = 0; count && i < stage->asker_count; i++)
        tape_put_int(tape, (int64_t)doubts->runs[i]);
}

static void load_doubts(struct tape_reader *tape, struct turn *turn, struct window *window) {
    size_t count = tape_get_count(tape);
    if (!count)
        return;
    struct doubts *doubts = window_doubts(turn, window);
    for (weir_row row; count-- && load_row(tape, &row);)
        *(weir_row *)list_add(tape->host, &doubts->rows, sizeof row) = row;
    for (size_t i = 0; i < turn->stage->asker_count; i++)
        doubts->runs[i] = (size_t)tape_get_int(tape);
}

static void save_window(struct tape_writer *tape, const struct stage *stage,
                        struct window *window) {
    tape_put_int(tape, window->start);
    tape_put_int(tape, window->end);
    tape_put_int(tape, window->count);
    tape_put_int(tape, window->first);
    tape_put_int(tape, window->last);
    tape_put_int(tape, window->heard);
    tape_put_int(tape, (window->fresh ? FRESH : 0) | (window->sealed ? SEALED : 0) |
                           (window->opened_by_cut ? OPENED_BY_CUT : 0));
    for (size_t i = 0; window->count && i < stage->aggregates.cell_count; i++) {
        const struct cell *cell = &stage->aggregates.cells[i];
        cell->type->save(tape, window->states + cell->offset);
    }
    save_doubts(tape, stage, window->doubts);
    for (size_t i = 0; i < stage->asker_count; i++)
        save_child(tape, stage->askers[i].child, window->states + stage->askers[i].offset);
    if (stage->reduce)
        save_child(tape, stage->reduce, window->states);
}

static weir_status load_window(struct tape_reader *tape, struct turn *turn) {
    const struct stage *stage = turn->stage;
    int64_t start = tape_get_int(tape);
    struct window *window = window_open(turn, start, tape_get_int(tape));
    window->count = tape_get_int(tape);
    window->first = tape_get_int(tape);
    window->last = tape_get_int(tape);
    window->heard = tape_get_int(tape);
    int64_t flags = tape_get_int(tape);
    window->fresh = flags & FRESH;
    window->sealed = flags & SEALED;
    window->opened_by_cut = flags & OPENED_BY_CUT;
    for (size_t i = 0; window->count && i < stage->aggregates.cell_count; i++) {
        const struct cell *cell = &stage->aggregates.cells[i];
        cell->type->load(tape, window->states + cell->offset);
    }
    load_doubts(tape, turn, window);
    for (size_t i = 0; i < stage->asker_count; i++)
        if (load_child(tape, stage->askers[i].child, window->states + stage->askers[i].offset))
            return WEIR_FATAL;
    return stage->reduce ? load_child(tape, stage->reduce, window->states) : WEIR_OK;
}

static void save_alarm(struct tape_writer *tape, struct alarm alarm) {
    tape_put(tape, alarm.set ? weir_int(alarm.time) : weir_null());
}

static struct alarm load_alarm(struct tape_reader *tape) {
    weir_value time = tape_get(tape);
    return (struct alarm){time.integer, time.type == WEIR_INT};
}

static void save_timeline(struct tape_writer *tape, const struct stage *stage,
                          const struct timeline *line) {
    for (struct window *window = line->first; window; window = window->later) {
        tape_put(tape, weir_bool(true));
        save_window(tape, stage, window);
    }
    tape_put(tape, weir_bool(false));
}

static weir_status load_timeline(struct tape_reader *tape, struct turn *turn) {
    while (weir_is_true(tape_get(tape)))
        if (load_window(tape, turn) != WEIR_OK)
            return WEIR_FATAL;
    return WEIR_OK;
}

static void save_backlog(struct tape_writer *tape, const struct stage *stage,
                         const struct backlog *backlog) {
    const struct backlog_row *rows = backlog->rows.items;
    tape_put_int(tape, (int64_t)backlog->rows.count);
    for (size_t i = 0; i < backlog->rows.count; i++) {
        save_row(tape, &rows[i].held.row);
        tape_put_int(tape, rows[i].held.arrived);
        tape_put_int(tape, rows[i].watermark);
    }
    save_timeline(tape, stage, &backlog->windows);
}

static weir_status load_backlog(struct tape_reader *tape, struct turn *turn) {
    struct backlog *backlog = key_backlog(turn);
    weir_row loaded;
    for (size_t left = tape_get_count(tape); left > 0 && load_row(tape, &loaded); left--) {
        struct backlog_row *row = list_add(tape->host, &backlog->rows, sizeof *row);
        row->held.row = loaded;
        row->held.arrived = tape_get_int(tape);
        row->watermark = tape_get_int(tape);
        row->arrival = backlog->arrivals++;
    }
    turn->line = &backlog->windows;
    return load_timeline(tape, turn);
}

weir_value key_save(void *self, weir_host *host, void *state) {
    const struct stage *stage = self;
    const struct key *key = state;
    struct tape_writer tape = {host};
    if (!key->open)
        return weir_null();
    tape_put_int(&tape, TAPE_VERSION);
    tape_put(&tape, weir_bool(key->fields));
    for (size_t i = 0; key->fields && i < stage->key.count; i++)
        tape_put(&tape, key->fields[i]);
    save_alarm(&tape, key->event);
    save_alarm(&tape, key->quiet);
    save_timeline(&tape, stage, &key->live);
    tape_put(&tape, weir_bool(key->backlog));
    if (key->backlog)
        save_backlog(&tape, stage, key->backlog);
    return weir_array(tape.items, tape.count);
}

weir_status key_load(void *self, weir_host *host, void *state, weir_value saved) {
    const struct stage *stage = self;
    struct key *key = state;
    if (saved.type != WEIR_ARRAY)
        return WEIR_OK;
    struct tape_reader tape = {host, saved.items, saved.items + saved.size};
    if (tape_get_int(&tape) != TAPE_VERSION)
        return weir_fail(host, "its windows were saved by another version of weir");
    key->open = true;
    if (weir_is_true(tape_get(&tape)) && tape_expect(&tape, stage->key.count))
        key->fields = weir_allocate(host, fields_size(stage));
    for (size_t i = 0; key->fields && i < stage->key.count; i++)
        key->fields[i] = weir_keep(host, tape_get(&tape));
    key->event = load_alarm(&tape);
    key->quiet = load_alarm(&tape);
    struct turn turn = {self, host, key, &key->live};
    if (load_timeline(&tape, &turn) != WEIR_OK ||
        (weir_is_true(tape_get(&tape)) && load_backlog(&tape, &turn) != WEIR_OK))
        return WEIR_FATAL;
    return tape.damaged ? weir_fail(host, "its windows cannot be read") : WEIR_OK;
}

static void close_all(struct turn turn) {
    while (turn.line->first)
        window_close(&turn, turn.line->first);
}

void key_drop(void *self, weir_host *host, void *state) {
    const struct stage *stage = self;
    struct key *key = state;
    panes_drop_halves(&(struct turn){self, host, key});
    close_all((struct turn){self, host, key, &key->live});
    if (key->fields) {
        for (size_t i = 0; i < stage->key.count; i++)
            weir_discard(host, key->fields[i]);
        weir_free(host, key->fields, fields_size(stage));
    }
    if (key->backlog) {
        struct backlog_row *rows = key->backlog->rows.items;
        for (size_t i = 0; i < key->backlog->rows.count; i++)
            row_discard(host, &rows[i].held.row);
        list_free(host, &key->backlog->rows, sizeof *rows);
        close_all((struct turn){self, host, key, &key->backlog->windows});
        weir_free(host, key->backlog, sizeof *key->backlog);
    }
}

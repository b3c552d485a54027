#include "source.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cell.h"

enum {
    BLOCK_SIZE = 256 * 1024
};

weir_status sql_source_configure(const struct sql_source *source, weir_host *host) {
    if (!source->table == !source->query)
        return weir_mistake(host, "query", "give either `table` or `query`");
    if (!*(source->table ? source->table : source->query))
        return weir_mistake(host, source->table ? "table" : "query", "it is empty");
    if (weir_about(host)->endless)
        return weir_mistake(host, "follow",
                            "a database cannot be followed; under `tables`, `refresh` reads it "
                            "again");
    return WEIR_OK;
}

weir_status sql_source_open(struct sql_source *source, weir_host *host, const char *server,
                            void (*session)(void *self)) {
    if (link_open(&source->link, host, server) != WEIR_OK)
        return WEIR_FATAL;
    pthread_mutex_init(&source->lock, NULL);
    pthread_cond_init(&source->room_came, NULL);
    source->after_block = source->given = *(const struct progress *)weir_state(host);
    if (!source->given.ended)
        link_start(&source->link, session, source);
    return WEIR_OK;
}

void sql_source_close(void *self, weir_host *host) {
    struct sql_source *source = self;
    if (!source->link.host)
        return;
    link_interrupt(&source->link);
    pthread_mutex_lock(&source->lock);
    pthread_cond_signal(&source->room_came);
    pthread_mutex_unlock(&source->lock);
    link_close(&source->link);
    pthread_cond_destroy(&source->room_came);
    pthread_mutex_destroy(&source->lock);
    bytes_free(&source->sql);
    bytes_free(&source->filling);
    bytes_free(&source->names);
    bytes_free(&source->block);
}

static bool has_changed(struct sql_source *source) {
    return link_fail(&source->link,
                     "the rows that were read before the interruption have changed, so the rest "
                     "cannot be told from them; run with --fresh to start over");
}

static bool check_names(struct sql_source *source, weir_text rest) {
    while (rest.size) {
        weir_text name = bytes_take_sized(&rest);
        if (!weir_is_utf8(source->link.host, name))
            return link_fail(&source->link, "the name of a column is not UTF-8");
        for (weir_text later = rest; later.size;)
            if (weir_text_equal(name, bytes_take_sized(&later)))
                return link_fail(&source->link,
                                 "two columns are called \"%.*s\"; rename one with AS",
                                 (int)name.size, name.data);
    }
    return true;
}

bool source_begin(struct sql_source *source, weir_text names) {
    if (!names.size)
        return link_fail(&source->link, "the query gives no columns");
    if (!check_names(source, names))
        return false;
    source->filling.size = source->row_start = 0;
    source->reached = (struct progress){0, XXH3_64bits(names.data, names.size)};
    pthread_mutex_lock(&source->lock);
    /* Rows that have been handed over keep their names. Other names would give another hash. */
    if (!source->names.size || !source->given.rows)
        bytes_string(&source->names, names);
    pthread_mutex_unlock(&source->lock);
    link_up(&source->link);
    return true;
}

static bool hand_over(struct sql_source *source) {
    pthread_mutex_lock(&source->lock);
    while (source->block.size && !source->link.closing)
        pthread_cond_wait(&source->room_came, &source->lock);
    bool has_room = !source->block.size;
    if (has_room) {
        weir_buffer spare = source->block;
        source->block = source->filling;
        source->filling = spare;
        source->after_block = source->given = source->reached;
    }
    pthread_mutex_unlock(&source->lock);
    source->row_start = 0;
    weir_wake(source->link.host);
    return has_room && !source->link.closing;
}

bool source_end_row(struct sql_source *source) {
    weir_buffer *filling = &source->filling;
    struct progress *reached = &source->reached;
    reached->hash = XXH3_64bits_withSeed(filling->data + source->row_start,
                                         filling->size - source->row_start, reached->hash);
    if (++reached->rows <= source->given.rows) {
        filling->size = 0;
        return reached->rows < source->given.rows || reached->hash == source->given.hash ||
               has_changed(source);
    }
    source->row_start = filling->size;
    return filling->size < BLOCK_SIZE || hand_over(source);
}

void source_end(struct sql_source *source) {
    source->reached.ended = true;
    if (source->reached.rows < source->given.rows)
        has_changed(source);
    else
        hand_over(source);
    link_interrupt(&source->link);
}

static const weir_shape *shape_of(struct sql_source *source, weir_host *host) {
    if (source->shape)
        return source->shape;
    const weir_shape *shape = shape_of_names(host, bytes_text(&source->names));
    source->shape = shape->lasting ? shape : NULL;
    return shape;
}

/* Takes a row off the front of a block in scratch memory. */
static void emit_row(weir_host *host, const weir_shape *shape, weir_text *rest) {
    weir_record *record = weir_record_new(host, shape);
    const weir_text *unreadable = NULL;
    const char *at = rest->data;
    for (size_t i = 0; i < shape->count; i++) {
        weir_value *value = memcpy(&record->values[i], at, sizeof *value);
        at += sizeof *value;
        if (value->type < WEIR_DIGITS)
            continue;
        value->text = at;
        at += value->size;
        if (value->type != WEIR_DIGITS && !weir_is_utf8(host, weir_bytes(*value))) {
            unreadable = &shape->names[i];
            *value = weir_null();
        } else if (value->type == WEIR_RECORD) {
            *value = json_or_text(host, weir_bytes(*value));
        }
    }
    *rest = (weir_text){at, rest->size - (size_t)(at - rest->data)};
    if (unreadable)
        weir_reject(host, &(weir_row){.record = record},
                    "column \"%.*s\" is not UTF-8, and is shown as null", (int)unreadable->size,
                    unreadable->data);
    else
        weir_emit(host, NULL, record);
}

weir_status sql_source_read(void *self, weir_host *host) {
    struct sql_source *source = self;
    const weir_shape *shape = NULL;
    weir_text rows = {0};
    pthread_mutex_lock(&source->lock);
    struct progress progress = *(struct progress *)weir_state(host) = source->after_block;
    if (source->block.size) {
        shape = shape_of(source, host);
        rows.size = source->block.size;
        rows.data = memcpy(weir_scratch(host, rows.size), source->block.data, rows.size);
        source->block.size = 0;
        pthread_cond_signal(&source->room_came);
    }
    pthread_mutex_unlock(&source->lock);
    while (rows.size)
        emit_row(host, shape, &rows);
    return progress.ended ? WEIR_DONE : shape ? WEIR_OK : WEIR_WAIT;
}

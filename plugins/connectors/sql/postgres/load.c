/* Rows go in by COPY. That cannot update, so for an upsert they go as one array for each column. */
#include "load.h"

#include <endian.h>
#include <stdlib.h>

enum {
    PIECE_SIZE = 64 * 1024, /* of COPY data, which the server works on while the next is made */
    PARTS = 4,              /* into which rows are split when one of them is refused */
    TEXT_OID = 25,
};

/* COPY's text format. The server refuses a NUL, as it would in any text. */
static char *put_escaped(char *at, weir_text text) {
    static const char escapes[256] = {
        ['\0'] = '0', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    for (size_t i = 0; i < text.size; i++) {
        char escape = escapes[(uint8_t)text.data[i]];
        if (!escape)
            *at++ = text.data[i];
        else if (escape == '0')
            at = mempcpy(at, "\\000", 4);
        else
            *at++ = '\\', *at++ = escape;
    }
    return at;
}

static void add_line(weir_buffer *data, const struct run *run, size_t body_size) {
    char *at = bytes_room(data, 4 * body_size + 3 * run->width);
    for (size_t i = 0; i < run->width; i++) {
        struct cell cell = run->cells[run->columns[i]];
        at = cell.kind == KIND_NULL ? mempcpy(at, "\\N", 2) : put_escaped(at, cell.text);
        *at++ = i + 1 < run->width ? '\t' : '\n';
    }
    data->size = (size_t)(at - data->data);
}

static bool send_lines(struct postgres_sink *postgres, const struct run *run) {
    struct server *server = &postgres->server;
    weir_buffer data = {0};
    bool sound = true;
    for (size_t i = 0; sound && i < run->count; i++) {
        const struct parcel *parcel = &run->parcels[i];
        if (!parcel->refused) {
            table_spread(&postgres->sink.table, &parcel->message, run->cells);
            add_line(&data, run, parcel->message.body.size);
        }
        if (data.size >= PIECE_SIZE || i + 1 == run->count) {
            sound =
                server_flush(server, PQputCopyData(server->connection, data.data, (int)data.size));
            data.size = 0;
        }
    }
    bytes_free(&data);
    return sound;
}

static enum answer copy(struct postgres_sink *postgres, const struct run *run) {
    struct sql_sink *sink = &postgres->sink;
    struct server *server = &postgres->server;
    SQL_BEGIN(&sink->sql, "COPY %s (", sink->target.data);
    sql_add_columns(sink, run);
    if (!server_execute(server, sql_add(&sink->sql, ") FROM STDIN")) || !send_lines(postgres, run))
        return ANSWER_NONE;
    return server_await(server, PQputCopyEnd(server->connection, NULL));
}

static void add_word(weir_buffer *array, uint32_t word) {
    word = htobe32(word);
    bytes_add(array, (weir_text){(const char *)&word, sizeof word});
}

/* text[] in the binary format: dimensions, flags, type, length, lower bound, and sized items. */
static void fill_arrays(struct sql_sink *sink, const struct run *run, weir_buffer *arrays) {
    uint32_t header[] = {1, 0, TEXT_OID, 0, 1};
    for (size_t row = 0; row < run->count; row++)
        header[3] += !run->parcels[row].refused;
    for (size_t i = 0; i < run->width; i++) {
        arrays[i] = (weir_buffer){0};
        for (size_t word = 0; word < sizeof header / sizeof *header; word++)
            add_word(&arrays[i], header[word]);
    }
    for (size_t row = 0; row < run->count; row++) {
        if (run->parcels[row].refused)
            continue;
        table_spread(&sink->table, &run->parcels[row].message, run->cells);
        for (size_t i = 0; i < run->width; i++) {
            struct cell cell = run->cells[run->columns[i]];
            add_word(&arrays[i], cell.kind == KIND_NULL ? UINT32_MAX : (uint32_t)cell.text.size);
            bytes_add(&arrays[i], cell.text);
        }
    }
}

/* Appends the run's values, or just those of the key, each with its column's type. */
static void add_values(struct sql_sink *sink, const struct run *run, bool only_key) {
    for (size_t i = 0, count = 0; i < run->width; i++) {
        const struct column *column = &sink->table.columns[run->columns[i]];
        if (column->is_key || !only_key)
            sql_add(&sink->sql, "%sgiven.v%zu::%s", sql_comma(count++), i + 1, column->type.data);
    }
}

/* One statement may not update a row twice, so of each key's rows it takes the last. */
static const char *write_insert(struct sql_sink *sink, const struct run *run) {
    weir_buffer *sql = &sink->sql;
    SQL_BEGIN(sql, "INSERT INTO %s AS target (", sink->target.data);
    sql_add_columns(sink, run);
    sql_add(sql, ") OVERRIDING SYSTEM VALUE SELECT ");
    if (sink->key.count) {
        sql_add(sql, "DISTINCT ON (");
        add_values(sink, run, true);
        sql_add(sql, ") ");
    }
    add_values(sink, run, false);
    for (size_t i = 0; i < run->width; i++)
        sql_add(sql, "%s$%zu::text[]", i ? ", " : " FROM unnest(", i + 1);
    for (size_t i = 0; i < run->width; i++)
        sql_add(sql, "%sv%zu, ", i ? "" : ") WITH ORDINALITY AS given (", i + 1);
    sql_add(sql, "n)");
    if (sink->key.count) {
        sql_add(sql, " ORDER BY ");
        add_values(sink, run, true);
        sql_add(sql, ", given.n DESC");
        sql_add_upsert(sink, run);
    }
    return sql->data;
}

static enum answer insert(struct postgres_sink *postgres, const struct run *run) {
    size_t width = run->width;
    weir_buffer *arrays = reallocate(NULL, width * sizeof *arrays);
    const char **values = reallocate(NULL, width * sizeof *values);
    int *sizes = reallocate(NULL, 2 * width * sizeof *sizes), *binary = sizes + width;
    fill_arrays(&postgres->sink, run, arrays);
    for (size_t i = 0; i < width; i++) {
        values[i] = arrays[i].data;
        sizes[i] = (int)arrays[i].size;
        binary[i] = true;
    }
    int sent = PQsendQueryParams(postgres->server.connection, write_insert(&postgres->sink, run),
                                 (int)width, NULL, values, sizes, binary, 0);
    for (size_t i = 0; i < width; i++)
        bytes_free(&arrays[i]);
    free(arrays);
    free(values);
    free(sizes);
    return server_await(&postgres->server, sent);
}

/* Whether an error is that of the statement, a right or the server, whatever the rows. */
static bool spares_rows(const char *state) {
    static const char *const classes[] = {"0A", "25", "28", "3D", "3F", "42", "55", "XX"};
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (strncmp(state, classes[i], 2) == 0)
            return true;
    return false;
}

static bool is_rows_fault(const struct server *server) {
    /* Row security has the state of a missing right. */
    const char *function = PQresultErrorField(server->result, PG_DIAG_SOURCE_FUNCTION);
    return !spares_rows(server_state(server)) ||
           (function && strcmp(function, "ExecWithCheckOptions") == 0);
}

/* The server names no row when it refuses one, so the run is split until that stands alone. The
 * savepoint `rows` moves on with each part that is written. */
static bool load_part(struct postgres_sink *postgres, const struct run *run) {
    struct sql_sink *sink = &postgres->sink;
    struct server *server = &postgres->server;
    enum answer answer =
        postgres->can_copy && !sink->key.count ? copy(postgres, run) : insert(postgres, run);
    if (answer == ANSWER_YES)
        return server_execute(server, "RELEASE rows; SAVEPOINT rows");
    if (answer == ANSWER_NO && strcmp(server_state(server), "42P10") == 0)
        return sql_lacks_index(sink);
    if (answer == ANSWER_NONE || !is_rows_fault(server))
        return server_insist(server, answer);
    if (run->count == 1 && !run->parcels->refused)
        outbox_refuse(&sink->outbox, run->parcels, "%s", server_cause(server));
    if (!server_execute(server, "ROLLBACK TO rows"))
        return false;
    size_t share = (run->count + PARTS - 1) / PARTS;
    for (size_t done = 0; run->count > 1 && done < run->count; done += share) {
        struct run part = *run;
        part.parcels += done;
        part.count = share < run->count - done ? share : run->count - done;
        if (!load_part(postgres, &part))
            return false;
    }
    return true;
}

bool load_rows(void *self, const struct run *run) {
    struct postgres_sink *postgres = self;
    if (!postgres->has_savepoint && !server_execute(&postgres->server, "SAVEPOINT rows"))
        return false;
    postgres->has_savepoint = true;
    return load_part(postgres, run);
}

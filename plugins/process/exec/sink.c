/* A pipe does not say what a program has done with its input. So the sink holds on to rows for a
 * while, and if the program fails it sends them again, to processes that must each exit well. */
#include <limits.h>

#include "exec.h"
#include "shared/bytes.h"
#include "shared/process/inquest.h"

enum {
    /* Of what a program has read, this much may still be in its buffers. */
    TAIL_SIZE = 64 << 10,
    MOST_HELD = 32 << 20,
    STOP_GRACE = 2000,
};

enum delivered {
    WHEN_READ,
    ON_EXIT,
};

struct sink {
    struct program program;
    struct inquest inquest;
    int64_t delivered;
    weir_list success;

    weir_host *host;
    struct child child;
    struct held *held; /* the state */
    size_t sent;       /* of its rows, to the present child */
    bool has_run;
    bool has_quit; /* with status 0, before the end of the rows that are being sent again */
};

struct held_row {
    size_t end;
    uint64_t origin;
};

struct held {
    weir_buffer bytes;
    weir_buffer rows; /* of struct held_row */
};

static const weir_option options[] = {
    PROGRAM_OPTIONS(offsetof(struct sink, program), WEIR_REQUIRED),
    TIMEOUT_OPTION(offsetof(struct sink, program)),
    INQUEST_OPTIONS(offsetof(struct sink, inquest)),
    WEIR_OPTION(struct sink, delivered, CHOICE, .choices = "read|exit", .fallback = "read",
                .help = "When records count as delivered: once the program has read them, or once "
                        "it has exited well, for which it is started anew at each checkpoint"),
    SUCCESS_OPTION(struct sink),
    {0},
};

static size_t count_of(const struct held *held) {
    return held->rows.size / sizeof(struct held_row);
}

static struct held_row *rows_of(const struct held *held) {
    return (struct held_row *)held->rows.data;
}

static size_t start_of(const struct held *held, size_t index) {
    return index ? rows_of(held)[index - 1].end : 0;
}

static weir_text bytes_of(const struct held *held, size_t first, size_t end) {
    size_t start = start_of(held, first);
    return (weir_text){held->bytes.data + start, start_of(held, end) - start};
}

static void add_row(struct held *held, size_t end, uint64_t origin) {
    struct held_row row = {end, origin};
    bytes_add(&held->rows, (weir_text){(const char *)&row, sizeof row});
}

/* Lets go of all rows but those that reach into the last `size` bytes. */
static void keep_tail(struct held *held, size_t size) {
    size_t count = count_of(held), first = count;
    while (first && held->bytes.size - start_of(held, first) < size)
        first--;
    if (!first)
        return;
    size_t start = start_of(held, first);
    memmove(held->bytes.data, held->bytes.data + start, held->bytes.size -= start);
    struct held_row *rows = rows_of(held);
    for (size_t i = first; i < count; i++)
        rows[i - first] = (struct held_row){rows[i].end - start, rows[i].origin};
    held->rows.size = (count - first) * sizeof *rows;
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct held *held = state;
    weir_value *rows = weir_scratch(host, count_of(held) * sizeof *rows);
    for (size_t i = 0; i < count_of(held); i++)
        rows[i] = weir_string(bytes_of(held, i, i + 1));
    return weir_array(rows, count_of(held));
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct held *held = state;
    for (size_t i = 0; i < saved.size; i++) {
        bytes_add(&held->bytes, weir_bytes(saved.items[i]));
        add_row(held, held->bytes.size, 0);
    }
    return WEIR_OK;
}

static void drop(void *self, weir_host *host, void *state) {
    struct held *held = state;
    bytes_free(&held->bytes);
    bytes_free(&held->rows);
}

/* A write of up to PIPE_BUF bytes is all or nothing, so if weir dies the program gets no torn row.
 */
static bool send_rows(struct sink *sink, size_t first, size_t end) {
    struct child *child = &sink->child;
    if (!child->running) {
        sink->has_run = true;
        if (!child_start(child, &sink->program, &(struct launch){.input = true, .is_sink = true}) ||
            !child_send(child, weir_format_header(sink->host)))
            return false;
    }
    for (size_t next; first < end; first = next) {
        for (next = first + 1;
             next < end && bytes_of(sink->held, first, next + 1).size <= PIPE_BUF;)
            next++;
        if (!child_send(child, bytes_of(sink->held, first, next)))
            return false;
    }
    return true;
}

static bool await_exit(struct sink *sink) {
    child_close_input(&sink->child);
    return child_await(&sink->child, NULL, 0) == CHILD_ENDED &&
           exec_collect(&sink->child, sink->success);
}

static bool await_reading(struct child *child) {
    return child_await_reading(child, NULL, 0) == CHILD_READY && !child_has_ended(child);
}

static void stop_failed(struct child *child) {
    child_blame(child, "exited before the end of its input");
    child_stop(child, 0);
}

/* A program that reads ahead may quit with rows in its buffer, but then leaves the last unread. */
static bool send_warily(struct sink *sink, size_t first, size_t end) {
    struct child *child = &sink->child;
    return send_rows(sink, first, end - 1) && await_reading(child) &&
           send_rows(sink, end - 1, end) &&
           (end - first == 1 || (await_reading(child) && !exec_quits(child)));
}

static struct attempt attempt(void *data, size_t first, size_t count) {
    struct sink *sink = data;
    if ((sink->has_quit ? send_warily : send_rows)(sink, first, first + count) && await_exit(sink))
        return (struct attempt){count};
    stop_failed(&sink->child);
    return (struct attempt){0, &sink->child, child_unread(&sink->child) == sink->child.written};
}

static void reject(void *data, size_t index, const char *reason) {
    const struct sink *sink = data;
    weir_text row = bytes_of(sink->held, index, index + 1);
    row.size -= row.size && row.data[row.size - 1] == '\n';
    weir_reject_raw(sink->host, rows_of(sink->held)[index].origin, row, "%s", reason);
}

static weir_status recover(struct sink *sink) {
    stop_failed(&sink->child);
    sink->has_quit = !sink->child.status;
    size_t count = count_of(sink->held);
    if (!count || weir_abandoned(sink->host))
        return weir_fail(sink->host, "%s", sink->child.fate);
    weir_log(sink->host, WEIR_WARNING, "%s; restarting it for the last %zu record%s",
             sink->child.fate, count, count == 1 ? "" : "s");
    struct hearing hearing = {&sink->inquest, &sink->program, sink->host, attempt, reject, sink};
    if (!inquest_hold(&hearing, count))
        return WEIR_FATAL;
    keep_tail(sink->held, 0);
    sink->sent = 0;
    return WEIR_OK;
}

static bool send_new_rows(struct sink *sink) {
    size_t first = sink->sent;
    sink->sent = count_of(sink->held);
    return send_rows(sink, first, sink->sent);
}

/* Waits until all rows count as delivered. */
static weir_status settle(struct sink *sink, bool by_exit) {
    if (!send_new_rows(sink) || !(by_exit ? await_exit(sink) : await_reading(&sink->child)))
        return recover(sink);
    program_works(&sink->program);
    keep_tail(sink->held, by_exit ? 0 : TAIL_SIZE);
    sink->sent = count_of(sink->held);
    return WEIR_OK;
}

static weir_status write_rows(void *self, weir_host *host, const weir_encoded *encoded) {
    struct sink *sink = self;
    struct held *held = sink->held = weir_state(host);
    for (size_t i = 0; i < encoded->count; i++)
        add_row(held, held->bytes.size + encoded->ends[i], encoded->rows[i].origin);
    bytes_add(&held->bytes, (weir_text){encoded->data, encoded->ends[encoded->count - 1]});
    if (held->bytes.size > MOST_HELD)
        return settle(sink, sink->delivered == ON_EXIT);
    return send_new_rows(sink) ? WEIR_OK : recover(sink);
}

static weir_status prepare(void *self, weir_host *host, bool last, weir_value *token) {
    struct sink *sink = self;
    sink->held = weir_state(host);
    /* As in a shell's pipeline, the program runs even if there is no input. */
    bool is_owed_a_run = last && !sink->has_run && !weir_about(host)->resumed;
    if (!count_of(sink->held) && !is_owed_a_run)
        return WEIR_OK;
    return settle(sink, sink->delivered == ON_EXIT || last || weir_stopping(host));
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct sink *sink = self;
    setup->traits |= WEIR_BLOCKS;
    setup->caveat = sink->delivered == ON_EXIT
                        ? "what its program was given since it last exited well is sent again "
                          "after a failure"
                        : "records count as delivered once its program has read them, and a "
                          "failure repeats the last 64 KB too; a program that holds more unwritten "
                          "needs delivered = \"exit\"";
    return program_configure(&sink->program, host);
}

static void ask_for_checkpoint(void *host) {
    weir_wake(host);
}

static weir_status open_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    sink->host = host;
    program_open(&sink->program, host);
    /* prepare() sends what an earlier run or a dead child may not have finished. */
    if (count_of(weir_state(host)))
        weir_wake(host);
    if (sink->delivered == WHEN_READ) {
        sink->program.on_end = ask_for_checkpoint;
        sink->program.listener = host;
    }
    return WEIR_OK;
}

static void close_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    child_stop(&sink->child, STOP_GRACE);
    inquest_close(&sink->inquest, &sink->program, host);
    program_close(&sink->program);
}

const weir_plugin exec_sink = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SINK,
    .traits = WEIR_FORMATTED | WEIR_APPENDS,
    .name = "exec",
    .summary = "Writes records to a program's standard input",
    .options = options,
    .self_size = sizeof(struct sink),
    .configure = configure,
    .open = open_sink,
    .close = close_sink,
    .state = {sizeof(struct held), save, load, drop},
    .write = write_rows,
    .prepare = prepare,
};

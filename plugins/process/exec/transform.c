/* Only the end of its input makes an arbitrary program give all its results, and only its exit says
 * that it has. So each batch gets a process of its own, unless the stage promises an answer for
 * each record. */
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "exec.h"
#include "shared/bytes.h"
#include "shared/process/pool.h"
#include "trace.h"

enum {
    MOST_OUTPUT = 256 << 20, /* for one batch */
    TIME_TO_FLUSH = 1000,
    STOP_GRACE = 2000,
    /* A program that flushes each answer would cost a wake-up for each, so they may gather. */
    FEW_ANSWERS = 32,
    GATHERING_NANOSECONDS = 500000,
};

enum answers {
    ANSWERS_ANY,
    ANSWERS_EACH,
};

struct transform {
    struct pool pool;
    int64_t answers;
    const char *trace;
    weir_list success;

    weir_field *mark;
    bool has_quit; /* with status 0, before the end of the present batch */
    /* In the first instance, for all: results have been seen that could not be traced. */
    atomic_bool one_time_at_once;
};

/* A replica's data. */
struct pipes {
    weir_buffer header; /* that its child was sent */
    weir_buffer output; /* not yet decoded */
    bool output_ended;
};

/* Rows on their way to a child. */
struct parcel {
    const weir_document *document;
    weir_text header, body; /* what is still to be written */
    weir_row *rows;         /* those that the format took */
    size_t count;
    weir_text last_line; /* taken off the body until all before it has been read */
    bool is_wary;        /* the program may quit on that line too */
};

static const weir_option options[] = {
    POOL_OPTIONS(offsetof(struct transform, pool), WEIR_REQUIRED),
    WEIR_OPTION(struct transform, answers, CHOICE, .choices = "any|each", .fallback = "any",
                .help = "\"each\" promises one result for each record, in order and flushed, so "
                        "the program need not be started anew for each batch"),
    WEIR_OPTION(struct transform, trace, TEXT,
                .help = "A field that the program leaves as it is, by which a result gets its "
                        "record's event time (default: the source's `time`)"),
    SUCCESS_OPTION(struct transform),
    {0},
};

static bool start(void *self, struct program *program, struct replica *replica) {
    return child_start(&replica->child, program, &(struct launch){.input = true, .output = true});
}

static void stop(void *self, struct replica *replica) {
    struct pipes *pipes = replica->data;
    bytes_free(&pipes->header);
    bytes_free(&pipes->output);
    pipes->output_ended = false;
}

static bool start_again(struct replica *replica) {
    child_stop(&replica->child, STOP_GRACE);
    stop(NULL, replica);
    replica->untouched = !start(NULL, replica->child.program, replica);
    return !replica->untouched;
}

static struct parcel pack(weir_host *host, const weir_row *rows, size_t count) {
    const weir_document *document = weir_encode(host, rows, count);
    struct parcel parcel = {document, document->header, document->body,
                            weir_scratch(host, count * sizeof *rows)};
    for (size_t i = 0; i < count; i++)
        if (!document->refusals[i])
            parcel.rows[parcel.count++] = rows[i];
    return parcel;
}

/* Rejects the rows that the format refused, up to the first that was sent and not answered. Gives
 * the number of those before that one. */
static size_t settle(weir_host *host, const struct parcel *parcel, const weir_row *rows,
                     size_t count, size_t answered) {
    size_t done = 0;
    for (; done < count && (parcel->document->refusals[done] || answered--); done++)
        if (parcel->document->refusals[done])
            weir_reject(host, &rows[done], "%s", parcel->document->refusals[done]);
    return done;
}

/* Writes what there is room for, and then waits to read, or for more room. */
static enum child_event pump(struct replica *replica, struct parcel *parcel, bool then_close) {
    struct child *child = &replica->child;
    struct pipes *pipes = replica->data;
    if (parcel->last_line.size && !parcel->body.size && !child_unread(child)) {
        parcel->body = parcel->last_line;
        parcel->last_line.size = 0;
    }
    weir_text *rest = parcel->header.size ? &parcel->header : &parcel->body;
    size_t size = rest->size ? child_write(child, *rest) : 0;
    *rest = (weir_text){rest->data + size, rest->size - size};
    bool has_more = parcel->header.size || parcel->body.size;
    bool holds_back =
        !has_more && (parcel->last_line.size || (parcel->is_wary && child_unread(child)));
    if (then_close && !has_more && !holds_back && child->input >= 0 &&
        !(parcel->is_wary && exec_quits(child)))
        child_close_input(child);
    struct pollfd watched[] = {{pipes->output_ended ? -1 : child->output, POLLIN},
                               {has_more ? child->input : -1, POLLOUT}};
    enum child_event event = (holds_back ? child_await_reading : child_await)(child, watched, 2);
    if (event == CHILD_READY && watched[0].revents)
        pipes->output_ended = !child_read(child, &pipes->output);
    if (pipes->output.size <= MOST_OUTPUT)
        return event;
    child_blame(child, "wrote over %d MB for one batch", MOST_OUTPUT >> 20);
    return CHILD_LATE;
}

/* Where `line`, which has its line end, stands in `text`, or NULL. */
static const char *find_line(weir_text text, weir_text line) {
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), line.data, line.size));
         at++)
        if (at == text.data || at[-1] == '\n')
            return at;
    return NULL;
}

/* grep drops a header and sort moves it. A row that was sent must not be taken for one. */
static void restore_header(const weir_document *sent, weir_buffer *output) {
    const char *newline =
        sent->header.size && output->size ? memchr(output->data, '\n', output->size) : NULL;
    if (!newline ||
        !find_line(sent->body, (weir_text){output->data, (size_t)(newline + 1 - output->data)}))
        return;
    const char *moved = find_line(bytes_text(output), sent->header);
    size_t before = moved ? (size_t)(moved - output->data) : output->size;
    if (!moved)
        bytes_add(output, sent->header);
    memmove(output->data + sent->header.size, output->data, before);
    memcpy(output->data, sent->header.data, sent->header.size);
}

/* False if the results cannot be given their times, and nothing has been emitted. */
static bool emit_all(struct transform *self, weir_host *host, const struct parcel *parcel,
                     weir_buffer *output) {
    struct trace trace = {parcel->rows, parcel->count};
    restore_header(parcel->document, output);
    trace.results = weir_decode(host, output, true, &trace.result_count);
    trace.causes = weir_scratch(host, trace.result_count * sizeof *trace.causes);
    bool traced = trace_by_field(&trace, host, self->mark);
    if (!traced && trace.result_count == trace.row_count)
        trace_by_place(&trace);
    else
        for (size_t i = 1; !traced && weir_about(host)->time_matters && i < parcel->count; i++)
            if (parcel->rows[i].time != parcel->rows->time)
                return false;
    for (size_t i = 0; i < trace.result_count; i++)
        trace_emit(host, &trace.causes[i], &trace.results[i]);
    return true;
}

/* A program that reads ahead and then quits with status 0 would seem to have dropped the rest on
 * purpose. If it must come back for the last line, it leaves that unread. */
static void hold_back_last_line(struct parcel *parcel) {
    weir_text *body = &parcel->body;
    const char *newline = body->size ? memrchr(body->data, '\n', body->size - 1) : NULL;
    if (!newline)
        return;
    size_t size = (size_t)(newline + 1 - body->data);
    parcel->last_line = (weir_text){newline + 1, body->size - size};
    body->size = size;
}

static bool run_to_end(struct transform *self, struct replica *replica, struct parcel *parcel) {
    struct child *child = &replica->child;
    if (!child->running && !start_again(replica))
        return false;
    hold_back_last_line(parcel);
    parcel->is_wary = self->has_quit;
    enum child_event event;
    while ((event = pump(replica, parcel, true)) == CHILD_READY)
        continue;
    replica->untouched = child_unread(child) == child->written;
    if (event != CHILD_ENDED)
        return false;
    /* One that has answered its only record need not wait for the end. */
    if (parcel->count == 1 && !parcel->body.size && !parcel->last_line.size &&
        ((struct pipes *)replica->data)->output.size)
        child_close_input(child);
    bool succeeded = exec_collect(child, self->success);
    self->has_quit |= !succeeded && !child->status;
    return succeeded;
}

static size_t count_of_same_time(const weir_row *rows, size_t count) {
    size_t same = 1;
    while (same < count && rows[same].time == rows->time)
        same++;
    return same;
}

static size_t exchange_any(void *instance, weir_host *host, struct replica *replica,
                           const weir_row *rows, size_t count) {
    struct transform *self = instance, *first = self->pool.first->self;
    size_t done = 0;
    while (done < count) {
        size_t size =
            first->one_time_at_once ? count_of_same_time(rows + done, count - done) : count - done;
        struct parcel parcel = pack(host, rows + done, size);
        if (parcel.count && !run_to_end(self, replica, &parcel))
            break;
        if (!parcel.count ||
            emit_all(self, host, &parcel, &((struct pipes *)replica->data)->output))
            done += settle(host, &parcel, rows + done, size, parcel.count);
        else if (!atomic_exchange(&first->one_time_at_once, true))
            weir_log(host, WEIR_WARNING,
                     "results cannot be traced to their records, so the program now runs once for "
                     "each event time, which is slow; have it keep %s%s, or name another field in "
                     "`trace`",
                     self->mark ? "the field " : "a field", self->mark ? self->mark->name : "");
    }
    return done;
}

/* Emits the answers that have come whole, and counts them. False if there are too many. */
static bool take_answers(weir_host *host, struct pipes *pipes, const struct parcel *parcel,
                         size_t *answered) {
    size_t count;
    const weir_decoded *results = weir_decode(host, &pipes->output, false, &count);
    if (count > parcel->count - *answered) {
        weir_halt(host, "the program gave more results than it got records, which "
                        "answers = \"each\" rules out");
        return false;
    }
    for (size_t i = 0; i < count; i++)
        trace_emit(host, &parcel->rows[(*answered)++], &results[i]);
    if (count && count < FEW_ANSWERS && parcel->count - *answered > FEW_ANSWERS)
        nanosleep(&(struct timespec){.tv_nsec = GATHERING_NANOSECONDS}, NULL);
    return true;
}

/* A program that seems to hang may only be breaking its promise, which the end of its input shows.
 */
static void examine_silence(weir_host *host, struct replica *replica, const struct parcel *parcel,
                            size_t *answered) {
    struct child *child = &replica->child;
    struct pipes *pipes = replica->data;
    child_close_input(child);
    struct pollfd output = {child->output, POLLIN};
    enum child_event event;
    while ((event = child_wait(child, &output, 1, TIME_TO_FLUSH)) == CHILD_READY &&
           pipes->output.size <= MOST_OUTPUT)
        output.fd = child_read(child, &pipes->output) ? output.fd : -1;
    if (event != CHILD_ENDED || !exec_collect(child, (weir_list){0}) ||
        !take_answers(host, pipes, parcel, answered))
        return;
    if (*answered < parcel->count)
        weir_halt(host, "the program gave fewer results than it got records, which "
                        "answers = \"each\" rules out");
    else
        weir_log(host, WEIR_WARNING,
                 "the program answered only once its input had ended, after `timeout`; with "
                 "answers = \"each\" it must flush its output");
}

static size_t exchange_each(void *self, weir_host *host, struct replica *replica,
                            const weir_row *rows, size_t count) {
    struct child *child = &replica->child;
    struct pipes *pipes = replica->data;
    struct parcel parcel = pack(host, rows, count);
    if (child->written && weir_text_equal(parcel.header, bytes_text(&pipes->header)))
        parcel.header.size = 0;
    else if (child->written && !start_again(replica))
        return 0;
    else
        bytes_add(&pipes->header, parcel.header);

    size_t answered = 0, written_before = child->written;
    enum child_event event = CHILD_READY;
    while (answered < parcel.count && (event = pump(replica, &parcel, false)) == CHILD_READY)
        if (!take_answers(host, pipes, &parcel, &answered))
            return 0;
    if (event == CHILD_LATE && !parcel.body.size)
        examine_silence(host, replica, &parcel, &answered);
    if (event == CHILD_ENDED)
        child_blame(child, "exited before the end of its input");
    replica->untouched = answered < parcel.count && !answered &&
                         child_unread(child) >= child->written - written_before;
    return settle(host, &parcel, rows, count, answered);
}

static const struct protocol protocols[] = {
    [ANSWERS_ANY] = {sizeof(struct pipes), start, exchange_any, stop},
    [ANSWERS_EACH] = {sizeof(struct pipes), start, exchange_each, stop},
};

static const char *explain_batches(weir_host *host, const char *trace) {
    static const char batches[] = "its program starts anew for each batch, so it should not carry "
                                  "anything from one record to the next";
    if (!trace)
        return batches;
    size_t size = strlen(trace) + 512;
    char *text = weir_scratch(host, size);
    (void)snprintf(text, size,
                   "%s. A result gets the event time of the record with the same \"%s\". If the "
                   "program does not keep that field and gives as many results as it got records, "
                   "they are paired in order, which is wrong if it has reordered them, or dropped "
                   "some and added others",
                   batches, trace);
    return text;
}

static weir_status configure(void *instance, weir_host *host, weir_setup *setup) {
    struct transform *self = instance;
    const char *trace = self->trace ? self->trace : weir_about(host)->time_field;
    if (self->answers == ANSWERS_EACH && self->trace)
        return weir_mistake(host, "trace", "answers = \"each\" pairs in order, and needs no trace");
    if (self->answers == ANSWERS_ANY)
        setup->wall_time = explain_batches(host, trace);
    if (trace)
        self->mark = weir_field_named(host, trace, self->trace ? WEIR_NEEDED : WEIR_OPTIONAL);
    return pool_configure(&self->pool, host, setup, &protocols[self->answers], self);
}

static weir_status open_transform(void *self, weir_host *host) {
    return pool_open(&((struct transform *)self)->pool, host);
}

static void close_transform(void *self, weir_host *host) {
    pool_close(&((struct transform *)self)->pool);
}

static weir_status process(void *instance, weir_host *host, const weir_row *rows, size_t count) {
    struct transform *self = instance;
    self->has_quit = false;
    return pool_process(&self->pool, host, rows, count);
}

const weir_plugin exec_transform = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_FORMATTED,
    .name = "exec",
    .summary = "Passes records through a program, by its standard input and output",
    .options = options,
    .self_size = sizeof(struct transform),
    .configure = configure,
    .open = open_transform,
    .close = close_transform,
    .process = process,
};

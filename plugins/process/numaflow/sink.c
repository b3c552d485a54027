/* A sink function. It gets what a checkpoint has, from the outbox, with ids that never change.
 *
 * A staged message's topic holds its event time.
 */
#include <stdio.h>
#include <stdlib.h>

#include "datum.h"
#include "function.h"
#include "numaflow.h"
#include "shared/outbox.h"
#include "shared/process/inquest.h"

#define NO_VERDICT "the function gave no answer for it"

enum {
    BATCH = 500,
    /* Milliseconds between tries of what the function has failed. */
    FIRST_PAUSE = 10,
    LONGEST_PAUSE = 5000,
    LONGEST_REASON = 512,
};

/* A parcel that the function has yet to take. */
struct pending {
    struct parcel *parcel;
    bool settled;
};

struct sink {
    struct outbox outbox;
    struct program program;
    struct inquest inquest;
    struct site site;
    struct labels labels;
    int64_t retries;
    weir_buffer stamp;

    /* The link's thread's. */
    struct child child;
    struct function function;
    struct call call;
    struct datum datum;
    struct pending pending[BATCH]; /* by number */
    char reason[LONGEST_REASON];   /* for the last failure */
    bool is_last_try;
};

static const weir_option options[] = {
    PROGRAM_OPTIONS(offsetof(struct sink, program), 0),
    TIMEOUT_OPTION(offsetof(struct sink, program)),
    INQUEST_OPTIONS(offsetof(struct sink, inquest)),
    SITE_OPTIONS(offsetof(struct sink, site)),
    SENDER_OPTIONS(offsetof(struct sink, labels)),
    LABEL_OPTION(offsetof(struct sink, labels), key_field, TEXT,
                 .help = "A field that holds a record's key, or an array of keys"),
    WEIR_OPTION(struct sink, retries, INT, .max = 1e9,
                .help = "A record that it fails again this often goes to errors (default: it is "
                        "tried for ever)"),
    OUTBOX_OPTIONS,
    {0},
};

static bool address(void *self, weir_host *host, const weir_row *row, struct message *message) {
    struct sink *sink = self;
    const char *refusal = labels_read(&sink->labels, host, row, message);
    if (refusal)
        weir_reject(host, row, "%s", refusal);
    sink->stamp.size = 0;
    bytes_add_number(&sink->stamp, (uint64_t)row->time);
    message->topic = bytes_text(&sink->stamp);
    return !refusal;
}

static bool start_function(struct sink *sink) {
    Nf__SinkRequest handshake = NF__SINK_REQUEST__INIT;
    handshake.handshake = &raised_flag;
    return function_start(&sink->function, &sink->site, &sink->program, &sink->child, 0, -1) &&
           function_greet(&sink->function, &sink->call, "/sink.v1.Sink/SinkFn", &handshake.base,
                          &nf__sink_response__descriptor);
}

static void stop_function(struct sink *sink, bool has_failed) {
    function_end(&sink->function, &sink->child, has_failed);
    call_free(&sink->call);
}

static void disconnect(void *self) {
    stop_function(self, false);
}

static void refuse(struct sink *sink, struct pending *pending, const char *reason) {
    outbox_refuse(&sink->outbox, pending->parcel, "%s", reason);
    pending->settled = true;
}

/* What every id begins with: the outbox's, and a hyphen. */
static weir_text id_prefix(const struct sink *sink, char prefix[sizeof sink->outbox.id]) {
    memcpy(prefix, sink->outbox.id, sizeof sink->outbox.id);
    prefix[sizeof sink->outbox.id - 1] = '-';
    return (weir_text){prefix, sizeof sink->outbox.id};
}

/* False if it is too long. */
static bool ask(struct sink *sink, const struct parcel *parcel, weir_text prefix) {
    weir_text stamp = parcel->message.topic;
    const Nf__Datum *datum =
        datum_fill(&sink->datum, &parcel->message, (int64_t)bytes_take_number(&stamp));
    char id[LONGEST_ID];
    Nf__SinkDatum wire = {PROTOBUF_C_MESSAGE_INIT(&nf__sink_datum__descriptor),
                          datum->n_keys,
                          datum->keys,
                          datum->value,
                          datum->event_time,
                          datum->watermark,
                          binary_of(id_write(id, prefix, parcel->number)),
                          datum->n_headers,
                          datum->headers};
    Nf__SinkRequest request = NF__SINK_REQUEST__INIT;
    request.datum = &wire;
    return grpc_send(&sink->call, &request.base);
}

static int compare_with_number(const void *number, const void *pending) {
    uint64_t a = *(const uint64_t *)number, b = ((const struct pending *)pending)->parcel->number;
    return (a > b) - (a < b);
}

static void take_verdict(struct sink *sink, struct pending *pending, const Nf__Verdict *verdict) {
    switch (verdict->status) {
    case NF__VERDICT__STATUS__SUCCESS:
    case NF__VERDICT__STATUS__SERVE:
    case NF__VERDICT__STATUS__ON_SUCCESS:
        pending->settled = true;
        break;
    case NF__VERDICT__STATUS__FALLBACK:
        refuse(sink, pending, "the function answered with fallback");
        break;
    default:
        (void)snprintf(sink->reason, sizeof sink->reason, "the function failed it: %s",
                       *verdict->reason ? verdict->reason : "no reason given");
        if (sink->is_last_try)
            refuse(sink, pending, sink->reason);
    }
}

/* Sends a batch, and takes the verdicts. False if they do not all come. */
static bool exchange(struct sink *sink, struct pending *batch, size_t count) {
    char room[sizeof sink->outbox.id];
    weir_text prefix = id_prefix(sink, room);
    size_t sent = 0;
    for (struct pending *pending = batch; pending < batch + count; pending++)
        if (!pending->settled && ask(sink, pending->parcel, prefix))
            sent++;
        else if (!pending->settled)
            refuse(sink, pending, TOO_LONG);
    Nf__SinkRequest end = NF__SINK_REQUEST__INIT;
    end.end = &raised_flag;
    for (bool ended = !sent || !grpc_send(&sink->call, &end.base); !ended;) {
        Nf__SinkResponse *response =
            grpc_receive(&sink->call, &nf__sink_response__descriptor, NULL);
        if (!response)
            return false;
        for (size_t i = 0; i < response->n_verdicts; i++) {
            uint64_t number = id_read(text_of(response->verdicts[i]->id), prefix);
            struct pending *pending =
                bsearch(&number, batch, count, sizeof *batch, compare_with_number);
            if (pending && !pending->settled)
                take_verdict(sink, pending, response->verdicts[i]);
        }
        ended = response->end && response->end->set;
        grpc_free(response);
    }
    return true;
}

static struct attempt attempt(void *self, size_t first, size_t count) {
    struct sink *sink = self;
    bool is_ready =
        sink->child.running ? grpc_is_alive(&sink->function.grpc) : start_function(sink);
    if (is_ready && exchange(sink, sink->pending + first, count))
        return (struct attempt){count};
    sink->outbox.link.down = true;
    stop_function(sink, true);
    return (struct attempt){0, &sink->child, !is_ready};
}

static void reject(void *self, size_t index, const char *reason) {
    struct sink *sink = self;
    refuse(sink, &sink->pending[index], reason);
}

/* Gives how many are left. */
static size_t drop_settled(struct sink *sink, size_t count) {
    size_t left = 0;
    for (struct pending *pending = sink->pending; pending < sink->pending + count; pending++)
        if (!pending->settled && sink->is_last_try)
            refuse(sink, pending, NO_VERDICT);
        else if (!pending->settled)
            sink->pending[left++] = *pending;
    return left;
}

static bool deliver(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct sink *sink = self;
    struct link *link = &sink->outbox.link;
    struct hearing hearing = {&sink->inquest, &sink->program, link->host, attempt, reject, sink};
    size_t count = delivery->count;
    for (size_t i = 0; i < count; i++)
        sink->pending[i] = (struct pending){&delivery->parcels[i]};
    int pause = FIRST_PAUSE;
    for (int64_t tries = 0;; tries++) {
        sink->is_last_try = tries == sink->retries;
        (void)snprintf(sink->reason, sizeof sink->reason, NO_VERDICT);
        if (!inquest_hold(&hearing, count))
            return false;
        count = drop_settled(sink, count);
        if (!count)
            return true;
        link_lost(link, "%s", sink->reason);
        if (link_wait(link, -1, 0, pause) < 0)
            return false;
        pause = 2 * pause < LONGEST_PAUSE ? 2 * pause : LONGEST_PAUSE;
    }
}

static const struct courier courier = {
    .send = deliver, .disconnect = disconnect, .address = address};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct sink *sink = self;
    setup->caveat = "a record comes again, with the same id, if weir or the function dies before "
                    "its answer is noted";
    sink->outbox.most_messages = BATCH;
    if (!weir_given(host, "retries"))
        sink->retries = -1;
    labels_configure(&sink->labels, host);
    if (outbox_configure(&sink->outbox, host, setup, &courier) ||
        program_configure(&sink->program, host))
        return WEIR_FATAL;
    return site_configure(&sink->site, host, &sink->program, SINKER, 1);
}

static weir_status open_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    program_open(&sink->program, host);
    return outbox_open(&sink->outbox, host, site_name(&sink->site, &sink->program));
}

static void close_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    outbox_close(&sink->outbox);
    program_close(&sink->program);
    labels_close(&sink->labels);
    datum_free(&sink->datum);
    bytes_free(&sink->stamp);
}

const weir_plugin numaflow_sink = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED,
    .name = "numaflow",
    .summary = "Writes to a Numaflow sink function",
    .options = options,
    .self_size = sizeof(struct sink),
    .configure = configure,
    .open = open_sink,
    .close = close_sink,
    .write = outbox_write,
};

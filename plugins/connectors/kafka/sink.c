/* The `kafka` sink. Each delivery of the outbox is one transaction, which includes a marker.
 *
 * After any trouble the producer is replaced, a commit with an unknown outcome included. Its
 * successor has the broker settle that transaction, and the marker then tells which way it went.
 */
#include <stdio.h>

#include "kafka.h"
#include "marker.h"
#include "targets.h"

/* Enough to make a commit's cost small, and little enough for the transaction's timeout. */
enum {
    MOST_MESSAGES = 250000,
    MOST_BYTES = 32 << 20,
};

enum {
    MOST_OFFERS = 256 /* in one call to the producer */
};

/* A partition has one batch in flight, and the library's thread spins while another is overdue. So
 * batches wait to be full, and are flushed whenever the sink has nothing else to do. */
#define LINGER "200"

enum {
    FLUSH_TIME = 1,        /* a flush serves no reports, so it lasts its whole time */
    ABORT_PATIENCE = 1000, /* a transaction that stays open holds up the topic's readers */
    LONGEST_WAIT = 60000,  /* for the start or the commit of a transaction */
};

/* The transaction in hand. */
struct attempt {
    bool open;
    size_t unreported;         /* messages that the producer has */
    rd_kafka_resp_err_t fault; /* the first; it spoils the transaction */
    bool wiser;                /* a refusal has taught something, so the next attempt will differ */
};

struct sink {
    struct outbox outbox;
    struct cluster cluster;
    struct targets targets;
    struct marker marker;

    struct client producer;
    struct attempt attempt;
    size_t batch_size; /* 0 unless the broker has refused a larger batch */
    bool flushes;      /* unless the pipeline says how long batches linger */
};

static const weir_option options[] = {
    {"topic", WEIR_OPTION_TEXT, offsetof(struct sink, targets.topic),
     "The topic to write to, unless the record names one"},
    CLUSTER_OPTIONS(struct sink),
    ENVELOPE_OPTION(offsetof(struct sink, outbox.envelope), "topic_field", topic_field,
                    "A field that names the message's topic"),
    ENVELOPE_OPTION(offsetof(struct sink, outbox.envelope), "key_field", key_field,
                    "A field that holds its key, which chooses the partition"),
    ENVELOPE_OPTION(offsetof(struct sink, outbox.envelope), "headers_field", headers_field,
                    "A field that holds its headers, as a record"),
    {"marker_topic", WEIR_OPTION_TEXT, offsetof(struct sink, marker.topic),
     "A compacted topic for the count of what is delivered; made if it is missing",
     WEIR_DEFINES_STATE, .fallback = "weir-markers"},
    OUTBOX_OPTIONS,
    {0},
};

/* Destroys the error, which may be NULL. */
static bool succeeded(struct sink *sink, rd_kafka_error_t *error, const char *what) {
    rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
    return !code || client_cannot(&sink->producer, code, "%s", what);
}

/* Makes a call that goes on in the background when its time is up, until it is done. */
static bool complete(struct sink *sink, rd_kafka_error_t *(*call)(rd_kafka_t *, int),
                     const char *what) {
    for (int64_t began = steady_time();;) {
        rd_kafka_error_t *error = call(sink->producer.handle, MOMENT);
        int64_t waited = steady_time() - began;
        if (!rd_kafka_error_is_retriable(error) || waited > LONGEST_WAIT ||
            !client_is_wanted(&sink->producer))
            return succeeded(sink, error, what);
        rd_kafka_error_destroy(error);
        if (waited > PATIENCE)
            client_lost(&sink->producer);
    }
}

static bool start_producer(struct sink *sink) {
    rd_kafka_conf_t *settings = cluster_settings(&sink->cluster);
    char batch_size[24];
    snprintf(batch_size, sizeof batch_size, "%zu", sink->batch_size);
    settings_put(settings, "batch.size", sink->batch_size ? batch_size : NULL);
    settings_put(settings, "linger.ms", sink->flushes ? LINGER : NULL);
    settings_put(settings, "transactional.id", sink->marker.key);
    settings_put(settings, "isolation.level", "read_uncommitted");
    if (!client_open(&sink->producer, &sink->outbox.link, RD_KAFKA_PRODUCER, settings))
        return false;
    /* Without a connection, the library would look for the coordinator only half a second later. */
    rd_kafka_topic_t *topic = rd_kafka_topic_new(sink->producer.handle, sink->marker.topic, NULL);
    bool connected = client_describe(&sink->producer, topic, &(struct topic_facts){0});
    rd_kafka_topic_destroy(topic);
    return connected && complete(sink, rd_kafka_init_transactions, "start transactions");
}

/* A spoilt transaction sends no more, but messages may yet come back to be sent again. */
static void drop_unsent(struct sink *sink) {
    rd_kafka_purge(sink->producer.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
}

static void abort_transaction(struct sink *sink) {
    int64_t deadline = steady_time() + ABORT_PATIENCE;
    while (rd_kafka_outq_len(sink->producer.handle) && steady_time() < deadline) {
        drop_unsent(sink);
        rd_kafka_event_t *report = client_poll(&sink->producer, MOMENT);
        if (report)
            rd_kafka_event_destroy(report);
    }
    if (steady_time() < deadline)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(sink->producer.handle, ABORT_PATIENCE));
}

static void stop_producer(void *self) {
    struct sink *sink = self;
    if (sink->attempt.open)
        abort_transaction(sink);
    targets_release(&sink->targets);
    client_close(&sink->producer);
    sink->attempt = (struct attempt){0};
}

static bool connect_cluster(void *self, struct receipt *receipt) {
    struct sink *sink = self;
    snprintf(sink->marker.key, sizeof sink->marker.key, "weir-%s", sink->outbox.id);
    rd_kafka_conf_t *settings = cluster_settings(&sink->cluster);
    settings_put(settings, "allow.auto.create.topics", "false");
    settings_put(settings, "fetch.wait.max.ms", "10");
    struct client reader;
    bool connected = client_open(&reader, &sink->outbox.link, RD_KAFKA_CONSUMER, settings) &&
                     marker_prepare(&sink->marker, &reader) && start_producer(sink) &&
                     marker_read(&sink->marker, &reader, &sink->producer, &receipt->delivered);
    client_close(&reader);
    return connected;
}

/* The broker does not say which of a batch's messages it minds. One without a key is invalid in a
 * compacted topic. Otherwise batches shrink until the culprit travels alone. */
static void find_culprit(struct sink *sink, rd_kafka_event_t *report, struct parcel *first,
                         rd_kafka_resp_err_t code) {
    struct target *target = target_of(&sink->targets, &first->message);
    bool for_size = code != RD_KAFKA_RESP_ERR_INVALID_RECORD;
    size_t count = 0, size = 0;
    for (const struct parcel *parcel = first; parcel; count++) {
        if (!for_size && !parcel->message.key.data) {
            target_learn(target, &parcel->message, false);
            return;
        }
        size += message_size(&parcel->message);
        const rd_kafka_message_t *next = rd_kafka_event_message_next(report);
        parcel = next ? next->_private : NULL;
    }
    if (count > 1)
        sink->batch_size = size / 2 + 1;
    else if (for_size && message_size(&first->message))
        target_learn(target, &first->message, true);
    else
        outbox_refuse(&sink->outbox, first, "%s", rd_kafka_err2str(code));
}

/* A report is of one batch, whose messages all fared alike. */
static void note_report(struct sink *sink, rd_kafka_event_t *report) {
    struct attempt *attempt = &sink->attempt;
    rd_kafka_resp_err_t code = rd_kafka_event_error(report);
    attempt->unreported -= rd_kafka_event_message_count(report);
    if (!attempt->fault)
        attempt->fault = code;
    if (code != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE &&
        code != RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE && code != RD_KAFKA_RESP_ERR_INVALID_RECORD)
        return;
    struct parcel *first = rd_kafka_event_message_next(report)->_private;
    if (first) /* or else it is the marker */
        find_culprit(sink, report, first, code);
    attempt->wiser |= first != NULL;
}

/* The library gives up on a message at the transaction's timeout, so one always comes. */
static bool await_report(struct sink *sink) {
    for (int64_t began = steady_time(); client_is_wanted(&sink->producer);) {
        if (sink->attempt.fault)
            drop_unsent(sink);
        rd_kafka_event_t *report = client_poll(&sink->producer, sink->flushes ? 0 : MOMENT);
        if (report) {
            note_report(sink, report);
            rd_kafka_event_destroy(report);
            return true;
        }
        if (sink->flushes)
            rd_kafka_flush(sink->producer.handle, FLUSH_TIME);
        if (steady_time() - began > PATIENCE)
            client_lost(&sink->producer);
    }
    return false;
}

static rd_kafka_headers_t *unpack_headers(weir_text packed) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(0);
    for (weir_header header; headers_next(&packed, &header);)
        rd_kafka_header_add(headers, header.name.data, (ssize_t)header.name.size, header.value.data,
                            (ssize_t)header.value.size);
    return headers;
}

/* A message with headers can only be queued by itself. */
static rd_kafka_resp_err_t queue_one(struct sink *sink, rd_kafka_topic_t *topic,
                                     struct parcel *parcel) {
    const struct message *message = &parcel->message;
    rd_kafka_headers_t *headers = unpack_headers(message->headers);
    rd_kafka_resp_err_t code =
        rd_kafka_producev(sink->producer.handle, RD_KAFKA_V_RKT(topic),
                          RD_KAFKA_V_VALUE((void *)message->body.data, message->body.size),
                          RD_KAFKA_V_KEY(message->key.data, message->key.size),
                          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(parcel), RD_KAFKA_V_END);
    if (code)
        rd_kafka_headers_destroy(headers);
    return code;
}

/* Offers the producer the first parcel, and those after it that can go in the same call. Gives
 * their count, with each one's `err` in `offers`. The producer borrows the bodies. */
static int offer(struct sink *sink, struct parcel *first, const struct parcel *end,
                 rd_kafka_message_t offers[MOST_OFFERS]) {
    const struct target *target = target_of(&sink->targets, &first->message);
    if (first->message.headers.size) {
        offers->err = queue_one(sink, target->handle, first);
        return 1;
    }
    int count = 0;
    for (struct parcel *parcel = first; parcel < end && count < MOST_OFFERS; parcel++) {
        const struct message *message = &parcel->message;
        if (parcel->refused || message->headers.size ||
            target_of(&sink->targets, message) != target)
            break;
        offers[count++] = (rd_kafka_message_t){.payload = (void *)message->body.data,
                                               .len = message->body.size,
                                               .key = (void *)message->key.data,
                                               .key_len = message->key.size,
                                               ._private = parcel};
    }
    rd_kafka_produce_batch(target->handle, RD_KAFKA_PARTITION_UA, 0, offers, count);
    return count;
}

/* False if the message must be offered again, once a report has made room. */
static bool note_offer(struct sink *sink, struct parcel *parcel, rd_kafka_resp_err_t code) {
    bool is_full = code == RD_KAFKA_RESP_ERR__QUEUE_FULL;
    if (is_full && sink->attempt.unreported)
        return false;
    if (!code)
        sink->attempt.unreported++;
    else if (parcel && (is_full || code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE))
        outbox_refuse(&sink->outbox, parcel,
                      "a message of %zu bytes is too large; see the property message.max.bytes",
                      message_size(&parcel->message));
    else
        sink->attempt.fault = code;
    return true;
}

/* Queues the parcels and then the marker, as far as there is no fault. */
static bool queue_delivery(struct sink *sink, struct delivery *delivery) {
    rd_kafka_message_t offers[MOST_OFFERS];
    for (size_t next = 0; next < delivery->count && !sink->attempt.fault;) {
        struct parcel *first = &delivery->parcels[next];
        if (first->refused) {
            next++;
            continue;
        }
        int count = offer(sink, first, delivery->parcels + delivery->count, offers), taken = 0;
        while (taken < count && note_offer(sink, first + taken, offers[taken].err))
            taken++;
        next += (size_t)taken;
        if (taken < count && !await_report(sink))
            return false;
    }
    while (!sink->attempt.fault &&
           !note_offer(sink, NULL, marker_write(&sink->marker, &sink->producer, delivery->end)))
        if (!await_report(sink))
            return false;
    return true;
}

/* The first fault is often only the echo of another, which any call on the transaction gives. */
static bool report_fault(struct sink *sink) {
    rd_kafka_error_t *error = rd_kafka_begin_transaction(sink->producer.handle);
    rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
    return client_cannot(&sink->producer,
                         code && code != RD_KAFKA_RESP_ERR__STATE ? code : sink->attempt.fault,
                         "write");
}

/* False if the link has been told. Otherwise the attempt says how it went. */
static bool try_delivery(struct sink *sink, struct delivery *delivery) {
    struct attempt *attempt = &sink->attempt;
    if (!targets_screen(&sink->targets, &sink->outbox, &sink->producer, delivery) ||
        !succeeded(sink, rd_kafka_begin_transaction(sink->producer.handle), "begin a transaction"))
        return false;
    *attempt = (struct attempt){.open = true};
    bool wanted = queue_delivery(sink, delivery) && outbox_work_ahead(&sink->outbox);
    while (wanted && attempt->unreported && !attempt->wiser)
        wanted = await_report(sink);
    return wanted && (!attempt->fault || attempt->wiser || report_fault(sink));
}

/* A new producer fences the one before, which may be that of a worker that has taken the stage
 * over. Only the marker tells. */
static bool restart_producer(struct sink *sink, const struct receipt *receipt) {
    stop_producer(sink);
    if (!weir_about(sink->outbox.link.host)->may_move)
        return start_producer(sink);
    struct receipt now = *receipt;
    return connect_cluster(sink, &now) &&
           (now.delivered <= receipt->delivered ||
            link_lost(&sink->outbox.link, "another worker has delivered meanwhile"));
}

static bool send_delivery(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct sink *sink = self;
    targets_thin_out(&sink->targets);
    while (try_delivery(sink, delivery)) {
        if (!sink->attempt.fault)
            return true;
        if (!restart_producer(sink, receipt))
            break;
    }
    return false;
}

static bool confirm_delivery(void *self, const struct delivery *delivery) {
    struct sink *sink = self;
    sink->attempt.open = false;
    return complete(sink, rd_kafka_commit_transaction, "commit a transaction");
}

static bool keep_alive(void *self) {
    struct sink *sink = self;
    client_hear_errors(&sink->producer);
    return client_is_wanted(&sink->producer);
}

static const struct courier courier = {
    .connect = connect_cluster,
    .send = send_delivery,
    .confirm = confirm_delivery,
    .disconnect = stop_producer,
    .keep_alive = keep_alive,
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct sink *sink = self;
    const char *topic = sink->targets.topic;
    if (!topic && !sink->outbox.envelope.topic_field)
        return weir_mistake(host, "topic", "give a topic or a topic_field");
    if (topic && !is_topic_name(weir_str(topic)))
        return weir_mistake(host, "topic", TOPIC_RULE);
    if (!is_topic_name(weir_str(sink->marker.topic)))
        return weir_mistake(host, "marker_topic", TOPIC_RULE);
    if (topic && strcmp(topic, sink->marker.topic) == 0)
        return weir_mistake(host, "topic", "topic and marker_topic must differ");
    sink->flushes = !cluster_has_property(&sink->cluster, "linger.ms") &&
                    !cluster_has_property(&sink->cluster, "queue.buffering.max.ms");
    sink->targets.reserved = sink->marker.topic;
    weir_status status = cluster_configure(&sink->cluster, host);
    return status == WEIR_OK ? outbox_configure(&sink->outbox, host, setup, &courier) : status;
}

static weir_status open_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    sink->outbox.most_messages = MOST_MESSAGES;
    sink->outbox.most_bytes = MOST_BYTES;
    return outbox_open(&sink->outbox, host, sink->cluster.address);
}

static void close_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    outbox_close(&sink->outbox);
    targets_free(&sink->targets);
}

const weir_plugin kafka_sink = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED | WEIR_TRANSACTIONAL,
    .name = "kafka",
    .summary = "Writes to Kafka topics, in transactions",
    .options = options,
    .self_size = sizeof(struct sink),
    .configure = configure,
    .open = open_sink,
    .close = close_sink,
    .write = outbox_write,
};

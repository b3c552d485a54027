/* The sink: a courier that publishes in bursts, and waits for every answer to each.
 *
 * After a crash or a lost connection, the ledger tells which unanswered messages arrived. Those
 * that were still on their way then are caught by the server's duplicate window. The receipt's note
 * is a sequence of the stream, before which it has no message that the receipt does not count.
 */
#include <stdio.h>
#include <stdlib.h>

#include "headers.h"
#include "ledger.h"
#include "plugin.h"
#include "shared/bytes.h"
#include "subject.h"

enum {
    MOST_MESSAGES = 8192,
    MOST_BYTES = 2 * 1024 * 1024,
    PAUSE_WHEN_FULL = 100,    /* milliseconds */
    HEADERS_TOO_LONG = 10097, /* a code that the library has no name for */
};

struct sink {
    struct outbox outbox;
    struct client client;

    bool warned;

    /* These last as long as a connection. */
    struct ledger ledger;
    natsInbox *inbox;
    natsSubscription *answers;
    const char *usual_subject; /* NULL if each record must have its own */
    /* A stream that refuses messages when it is full might take the one after a refused one. So
     * there each but the first of a burst is on condition that it directly follows the last. */
    bool chains;
    size_t burst; /* the most messages in one */

    weir_buffer subject, scratch;
    struct parcel *unsettled[MOST_MESSAGES]; /* of the delivery; NULL once stored or refused */
};

/* What the answers to a burst come to. */
struct tally {
    size_t settled;
    uint64_t last_sequence;
    char obstacle[200]; /* why the stream takes no more for now, or empty */
};

static const weir_option options[] = {
    CLIENT_OPTIONS(offsetof(struct sink, client), 0,
                   "The subject to publish to (default: the stream's name, or its only subject)"),
    ENVELOPE_OPTION(offsetof(struct outbox, envelope), "subject_field", topic_field,
                    "A field that holds each record's subject"),
    ENVELOPE_OPTION(offsetof(struct outbox, envelope), "headers_field", headers_field,
                    "A field that holds each record's headers"),
    OUTBOX_OPTIONS,
    {0},
};

static const char *choose_subject(const struct client *client) {
    const jsStreamConfig *config = client->info->Config;
    const char *subject = client->subject;
    if (!subject)
        subject = config->SubjectsLen == 1 && !stream_takes(client, config->Name)
                      ? config->Subjects[0]
                      : config->Name;
    return !subject_fault(weir_str(subject)) && stream_takes(client, subject) ? subject : NULL;
}

static bool study_stream(struct sink *sink) {
    struct client *client = &sink->client;
    const jsStreamConfig *config = client->info->Config;
    if (config->NoAck || config->Sealed)
        return link_fail(client->link, "the stream %s %s", config->Name,
                         config->Sealed ? "is sealed" : "acknowledges nothing");
    sink->usual_subject = choose_subject(client);
    if (!sink->usual_subject && !sink->outbox.envelope.topic_field)
        return link_fail(client->link, "set subject to one that the stream %s takes", config->Name);
    if (!stream_keeps_messages(client) && !sink->warned) {
        sink->warned = true;
        weir_log(client->link->host, WEIR_WARNING,
                 "the stream %s drops what has been read, so a crash that outlasts its duplicate "
                 "window can repeat records",
                 config->Name);
    }
    sink->chains = config->Discard == js_DiscardNew;
    sink->burst = MOST_MESSAGES;
    return true;
}

static bool settle_doubt(struct sink *sink, struct receipt *receipt) {
    struct client *client = &sink->client;
    const struct outbox *outbox = &sink->outbox;
    uint64_t end = client->info->State.LastSeq + 1;
    if (receipt->note > end) /* the stream has been replaced */
        receipt->note = 0;
    bool may_be_backup = weir_about(outbox->link.host)->resumed && !outbox->has_connected;
    if ((receipt->delivered < outbox->sent_end || may_be_backup) && stream_keeps_messages(client) &&
        !ledger_read(&sink->ledger, client, outbox, receipt->note))
        return false;
    if (ledger_reaches(&sink->ledger, outbox->sent_end))
        receipt->delivered = outbox->sent_end + 1; /* at least, and so the outbox refuses */
    if (!ledger_reaches(&sink->ledger, receipt->delivered))
        receipt->note = end;
    return true;
}

static bool listen_for_answers(struct sink *sink) {
    if (!client_check(&sink->client, natsInbox_Create(&sink->inbox), 0))
        return false;
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s.*", sink->inbox);
    return client_listen(&sink->client, pattern, &sink->answers);
}

static bool connect_sink(void *self, struct receipt *receipt) {
    struct sink *sink = self;
    return client_connect(&sink->client) && study_stream(sink) && settle_doubt(sink, receipt) &&
           listen_for_answers(sink);
}

static void disconnect_sink(void *self) {
    struct sink *sink = self;
    ledger_clear(&sink->ledger);
    natsSubscription_Destroy(sink->answers);
    natsInbox_Destroy(sink->inbox);
    sink->answers = NULL;
    sink->inbox = NULL;
    client_disconnect(&sink->client);
}

static bool keep_alive(void *self) {
    return client_is_well(&((struct sink *)self)->client);
}

static const char *subject_of(struct sink *sink, const struct message *message) {
    return message->topic.data ? bytes_string(&sink->subject, message->topic) : sink->usual_subject;
}

/* Refuses what must not be published, or would wait for ever. */
static void vet(struct sink *sink, struct parcel *parcel) {
    const struct message *message = &parcel->message;
    const jsStreamConfig *config = sink->client.info->Config;
    const char *subject = subject_of(sink, message), *fault;
    struct outbox *outbox = &sink->outbox;
    if (!subject)
        outbox_refuse(outbox, parcel, "it has no subject in \"%s\"", outbox->envelope.topic_field);
    else if (message->topic.data && (fault = subject_fault(message->topic)))
        outbox_refuse(outbox, parcel, "its subject %s", fault);
    else if (message->topic.data && !stream_takes(&sink->client, subject))
        outbox_refuse(outbox, parcel, "the stream %s does not take the subject %s", config->Name,
                      subject);
    else if ((fault = headers_fault(message->headers)))
        outbox_refuse(outbox, parcel, "%s", fault);
    else if (config->MaxBytes > 0 && message->body.size >= (uint64_t)config->MaxBytes)
        outbox_refuse(outbox, parcel, "it is larger than the stream's max_bytes");
}

/* The answer will come to a subject that ends in `place`. */
static natsStatus publish(struct sink *sink, size_t place, const struct parcel *follows) {
    const struct parcel *parcel = sink->unsettled[place];
    const struct message *message = &parcel->message;
    if (message->body.size > INT32_MAX / 2)
        return NATS_MAX_PAYLOAD;
    char reply[64];
    snprintf(reply, sizeof reply, "%s.%zu", sink->inbox, place);
    natsMsg *packet = NULL;
    natsStatus status = natsMsg_Create(&packet, subject_of(sink, message), reply,
                                       message->body.data, (int)message->body.size);
    if (status == NATS_OK)
        status = natsMsgHeader_Set(packet, MESSAGE_ID_HEADER,
                                   message_id(&sink->outbox, parcel->number).text);
    if (status == NATS_OK && follows)
        status = natsMsgHeader_Set(packet, "Nats-Expected-Last-Msg-Id",
                                   message_id(&sink->outbox, follows->number).text);
    if (status == NATS_OK)
        status = headers_write(message->headers, packet, &sink->scratch);
    if (status == NATS_OK)
        status = natsConnection_PublishMsg(sink->client.connection, packet);
    natsMsg_Destroy(packet);
    return status;
}

/* Publishes the first unsettled parcels from `start` up to `end`, and counts them. */
static bool publish_burst(struct sink *sink, size_t start, size_t end, size_t *count) {
    const struct parcel *last = NULL;
    for (size_t place = start; place < end && *count < sink->burst; place++) {
        struct parcel *parcel = sink->unsettled[place];
        if (!parcel)
            continue;
        natsStatus status = publish(sink, place, sink->chains ? last : NULL);
        if (status == NATS_MAX_PAYLOAD) {
            outbox_refuse(&sink->outbox, parcel,
                          "with its headers it is over the server's max_payload of %lld bytes",
                          (long long)natsConnection_GetMaxPayload(sink->client.connection));
            sink->unsettled[place] = NULL;
            continue;
        }
        if (!client_check(&sink->client, status, 0))
            return false;
        last = parcel;
        ++*count;
    }
    return true;
}

/* What follows a key in an answer, which is a small JSON object that has no text of a user's. */
static const char *member(const char *json, const char *key) {
    const char *found = strstr(json, key);
    return found ? found + strlen(key) : "";
}

/* Whether the answer settles its parcel. */
static bool judge(struct sink *sink, struct parcel *parcel, const char *json, struct tally *tally) {
    if (!*member(json, "\"error\":")) {
        uint64_t sequence = strtoull(member(json, "\"seq\":"), NULL, 10);
        if (sequence > tally->last_sequence)
            tally->last_sequence = sequence;
        return true;
    }
    long code = strtol(member(json, "\"err_code\":"), NULL, 10);
    const char *reason = member(json, "\"description\":\"");
    int size = (int)strcspn(reason, "\"");
    if (code == JSStreamMessageExceedsMaximumErr || code == HEADERS_TOO_LONG ||
        (code == JSStreamStoreFailedErr && strstr(reason, "large"))) {
        outbox_refuse(&sink->outbox, parcel, "the stream %s refuses it: %.*s",
                      stream_name(&sink->client), size, reason);
        return true;
    }
    if (code != JSStreamWrongLastMsgIDErr)
        snprintf(tally->obstacle, sizeof tally->obstacle, "%.*s", size, reason);
    return false;
}

static bool await_answers(struct sink *sink, size_t count, struct tally *tally) {
    size_t prefix = strlen(sink->inbox) + 1;
    while (count) {
        natsMsg *answer = NULL;
        if (!client_receive(&sink->client, sink->answers, &answer))
            return false;
        size_t place = strtoul(natsMsg_GetSubject(answer) + prefix, NULL, 10);
        const char *json = natsMsg_GetData(answer);
        /* Any other subscriber to the subject may reply too. */
        if (place < MOST_MESSAGES && sink->unsettled[place] && strstr(json, "\"stream\":") &&
            strstr(json, "\"seq\":")) {
            count--;
            if (judge(sink, sink->unsettled[place], json, tally)) {
                sink->unsettled[place] = NULL;
                tally->settled++;
            }
        }
        natsMsg_Destroy(answer);
    }
    return true;
}

/* Bursts until each of `count` parcels is stored or refused. */
static bool settle_all(struct sink *sink, size_t count, struct tally *tally) {
    struct link *link = &sink->outbox.link;
    for (size_t start = 0;;) {
        while (start < count && !sink->unsettled[start])
            start++;
        if (start == count)
            return true;
        size_t published = 0;
        *tally = (struct tally){.last_sequence = tally->last_sequence};
        if (!publish_burst(sink, start, count, &published) ||
            !await_answers(sink, published, tally))
            return false;
        /* What follows a break in the chain is sent in vain, so try little more than got by. */
        size_t next = 2 * (tally->settled < published ? tally->settled : sink->burst);
        sink->burst = next < 1 ? 1 : next > MOST_MESSAGES ? MOST_MESSAGES : next;
        if (*tally->obstacle) {
            link_lost(link, "the stream %s takes no more: %s", stream_name(&sink->client),
                      tally->obstacle);
            if (link_wait(link, -1, 0, PAUSE_WHEN_FULL) < 0)
                return false;
        } else if (link->down) {
            link_up(link);
        }
    }
}

static bool send_parcels(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct sink *sink = self;
    for (size_t i = 0; i < delivery->count; i++) {
        struct parcel *parcel = &delivery->parcels[i];
        bool stored = ledger_has(&sink->ledger, parcel->number);
        if (!stored)
            vet(sink, parcel);
        sink->unsettled[i] = stored || parcel->refused ? NULL : parcel;
    }
    struct tally tally = {0};
    if (!settle_all(sink, delivery->count, &tally))
        return false;
    if (tally.last_sequence && !ledger_reaches(&sink->ledger, delivery->end))
        receipt->note = tally.last_sequence + 1;
    return true;
}

static const struct courier courier = {
    .connect = connect_sink,
    .send = send_parcels,
    .disconnect = disconnect_sink,
    .keep_alive = keep_alive,
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct sink *sink = self;
    const char *subject = sink->client.subject;
    if (client_configure(&sink->client, host) != WEIR_OK)
        return WEIR_FATAL;
    if (subject && subject_fault(weir_str(subject)) && !sink->outbox.envelope.topic_field)
        return weir_mistake(host, "subject", "a subject with a wildcard needs subject_field");
    return outbox_configure(&sink->outbox, host, setup, &courier);
}

static weir_status open_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    if (client_open(&sink->client, host, &sink->outbox.link) != WEIR_OK)
        return WEIR_FATAL;
    sink->outbox.most_messages = MOST_MESSAGES;
    sink->outbox.most_bytes = MOST_BYTES;
    return outbox_open(&sink->outbox, host, sink->client.url.items[0].text);
}

static void close_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    outbox_close(&sink->outbox);
    client_close(&sink->client);
    bytes_free(&sink->subject);
    bytes_free(&sink->scratch);
}

const weir_plugin nats_sink = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED | WEIR_TRANSACTIONAL,
    .name = "nats",
    .summary = "Publishes to a NATS JetStream stream, exactly once",
    .options = options,
    .self_size = sizeof(struct sink),
    .configure = configure,
    .open = open_sink,
    .close = close_sink,
    .write = outbox_write,
};

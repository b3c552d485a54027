#include "consumer.h"

#include <stdlib.h>

/* Nanoseconds. */
static const int64_t HEARTBEAT = 500 * INT64_C(1000000);
static const int64_t SECOND = 1000 * INT64_C(1000000);

static jsConsumerConfig config_for(struct reading reading, const char *inbox) {
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.DeliverPolicy = js_DeliverAll;
    if (reading.from) {
        config.DeliverPolicy = js_DeliverByStartSequence;
        config.OptStartSeq = reading.from;
    } else if (reading.after) {
        config.DeliverPolicy = js_DeliverByStartTime;
        /* The library drops a fraction's leading zeros, and would ask for .3 in place of .03. */
        config.OptStartTime = reading.after - reading.after % SECOND;
    }
    config.FilterSubject = reading.subject;
    config.HeadersOnly = reading.headers_only;
    config.DeliverSubject = inbox;
    config.AckPolicy = js_AckNone;
    config.FlowControl = true;
    config.Heartbeat = HEARTBEAT;
    config.MemoryStorage = true;
    config.Replicas = 1;
    return config;
}

bool consumer_open(struct consumer *consumer, struct client *client, struct reading reading) {
    *consumer = (struct consumer){.client = client, .after = reading.from ? 0 : reading.after};
    natsInbox *inbox = NULL;
    bool opened = client_check(client, natsInbox_Create(&inbox), 0) &&
                  client_listen(client, inbox, &consumer->subscription);
    if (opened) {
        jsConsumerConfig config = config_for(reading, inbox);
        jsErrCode code = 0;
        natsStatus status =
            js_AddConsumer(NULL, client->jetstream, stream_name(client), &config, NULL, &code);
        opened = client_check(client, status, code);
    }
    natsInbox_Destroy(inbox);
    return opened;
}

/* The server drops the consumer a few seconds after its subscription. */
void consumer_close(struct consumer *consumer) {
    natsSubscription_Destroy(consumer->subscription);
    consumer->subscription = NULL;
}

size_t consumer_waiting(const struct consumer *consumer) {
    int count = 0;
    natsSubscription_GetPending(consumer->subscription, &count, NULL);
    return consumer->after ? 0 : (size_t)count;
}

static bool agree_on_count(const struct consumer *consumer, uint64_t sent) {
    return sent == consumer->received ||
           link_lost(consumer->client->link, "messages went astray on their way from the server");
}

static bool take_message(struct consumer *consumer, natsMsg *message, struct arrival *arrival) {
    jsMsgMetaData *facts = NULL;
    consumer->received++;
    bool taken = client_check(consumer->client, natsMsg_GetMetaData(&facts, message), 0) &&
                 agree_on_count(consumer, facts->Sequence.Consumer);
    if (taken && facts->Timestamp > consumer->after)
        *arrival = (struct arrival){message, facts->Sequence.Stream, facts->Timestamp};
    else
        natsMsg_Destroy(message);
    jsMsgMetaData_Destroy(facts);
    return taken;
}

static const char *header_of(natsMsg *message, const char *name) {
    const char *value;
    return natsMsgHeader_Get(message, name, &value) == NATS_OK ? value : NULL;
}

/* A request of flow control, or a heartbeat, which repeats one that has had no answer. */
static bool take_control(struct consumer *consumer, natsMsg *message, struct arrival *arrival) {
    struct client *client = consumer->client;
    const char *asker = natsMsg_GetReply(message);
    if (!asker)
        asker = header_of(message, "Nats-Consumer-Stalled");
    if (asker)
        return client_check(client, natsConnection_Publish(client->connection, asker, NULL, 0), 0);

    const char *sent = header_of(message, "Nats-Last-Consumer");
    const char *passed = header_of(message, "Nats-Last-Stream");
    if (!sent || !passed)
        return link_lost(client->link, "the server has ended the subscription");
    arrival->sequence = strtoull(passed, NULL, 10) + 1;
    return agree_on_count(consumer, strtoull(sent, NULL, 10));
}

bool consumer_next(struct consumer *consumer, struct arrival *arrival) {
    static const char from_stream[] = "$JS.ACK.";
    for (*arrival = (struct arrival){0}; !arrival->sequence;) {
        natsMsg *message = NULL;
        if (!client_receive(consumer->client, consumer->subscription, &message))
            return false;
        const char *reply = natsMsg_GetReply(message);
        bool is_stored = reply && strncmp(reply, from_stream, sizeof from_stream - 1) == 0;
        bool well = (is_stored ? take_message : take_control)(consumer, message, arrival);
        if (!is_stored)
            natsMsg_Destroy(message);
        if (!well)
            return false;
    }
    consumer->after = 0;
    return true;
}

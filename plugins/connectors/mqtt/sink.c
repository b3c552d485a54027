/* The sink: a courier that keeps as many messages in flight as the broker allows. */
#include <stdio.h>

#include "client.h"
#include "plugin.h"
#include "shared/bytes.h"
#include "shared/outbox.h"

enum {
    MOST_MESSAGES = 1024, /* in a delivery, and so the most that a crash repeats */
    WIDEST_WINDOW = 256,
    MOST_STRIKES = 3,
    SLOW_ANSWER = 3000, /* milliseconds */
};

struct sink {
    struct outbox outbox;
    struct client client;
    const char *topic;
    bool retain;

    /* The parcels from `oldest` up to `next` are in flight. Each has its packet's id in `ids`, or 0
     * once it is settled. */
    struct parcel *parcels;
    size_t oldest, next;
    int ids[MOST_MESSAGES];
    bool is_busy; /* the broker has put one off */

    uint64_t settled_end; /* no message before this number needs sending again */
    /* A broker may refuse a message by hanging up. So after a hang-up those that were in flight go
     * one at a time, and one that causes it again and again is refused. */
    uint64_t suspects_end;
    int strikes;

    weir_buffer name, value;
};

static const weir_option options[] = {
    WEIR_OPTION(struct sink, topic, TEXT, .help = "The topic to publish to"),
    CLIENT_OPTIONS(offsetof(struct sink, client)),
    WEIR_OPTION(struct sink, retain, BOOL,
                .help = "Has the broker keep each topic's last message for new subscribers"),
    ENVELOPE_OPTION(offsetof(struct outbox, envelope), "topic_field", topic_field,
                    "A field that holds each record's topic"),
    ENVELOPE_OPTION(offsetof(struct outbox, envelope), "headers_field", headers_field,
                    "A field that holds each record's user properties"),
    OUTBOX_OPTIONS,
    {0},
};

/* Why nothing can be published there, as the end of a sentence; NULL if it can. */
static const char *topic_fault(weir_text topic) {
    if (!topic.size)
        return "is empty";
    if (!is_mqtt_text(topic))
        return "has a control character, or is over 64 kB long";
    return mosquitto_pub_topic_check2(topic.data, topic.size) ? "has a wildcard" : NULL;
}

static void on_publish(struct mosquitto *handle, void *data, int id, int code,
                       const mosquitto_property *properties) {
    struct sink *sink = ((struct client *)data)->owner;
    size_t place = sink->oldest;
    while (place < sink->next && sink->ids[place] != id)
        place++;
    if (place == sink->next)
        return;
    struct parcel *parcel = &sink->parcels[place];
    if (code == MQTT_RC_QUOTA_EXCEEDED) {
        sink->is_busy = true;
        return;
    }
    if (code == MQTT_RC_NOT_AUTHORIZED && !parcel->message.topic.data) {
        link_fail(&sink->outbox.link, "not authorized to publish to %s", sink->topic);
        return;
    }
    if (code >= MQTT_RC_UNSPECIFIED)
        outbox_refuse(&sink->outbox, parcel, "the broker refuses it: %s",
                      mosquitto_reason_string(code));
    sink->ids[place] = 0;
}

static bool connect_sink(void *self, struct receipt *receipt) {
    struct sink *sink = self;
    struct client *client = &sink->client;
    snprintf(client->own_id, sizeof client->own_id, "weir%.19s", sink->outbox.id);
    if (!client_create(client, false))
        return false;
    mosquitto_publish_v5_callback_set(client->handle, on_publish);
    mosquitto_int_option(client->handle, MOSQ_OPT_SEND_MAXIMUM, WIDEST_WINDOW);
    sink->is_busy = false;
    return client_connect(client, NULL);
}

static void disconnect_sink(void *self) {
    struct sink *sink = self;
    sink->oldest = sink->next = 0;
    client_leave(&sink->client);
    client_destroy(&sink->client);
}

static bool keep_alive(void *self) {
    struct client *client = &((struct sink *)self)->client;
    return client_read(client) && client_write(client);
}

static bool add_properties(struct sink *sink, weir_text headers, mosquitto_property **properties) {
    for (weir_header header; headers_next(&headers, &header);)
        if (header.value.data &&
            (!is_mqtt_text(header.name) || !is_mqtt_text(header.value) ||
             mosquitto_property_add_string_pair(properties, MQTT_PROP_USER_PROPERTY,
                                                bytes_string(&sink->name, header.name),
                                                bytes_string(&sink->value, header.value))))
            return false;
    return true;
}

/* Refuses a parcel that has no topic to go to. */
static bool has_topic(struct sink *sink, struct parcel *parcel) {
    weir_text topic = parcel->message.topic;
    const char *fault = topic.data ? topic_fault(topic) : sink->topic ? NULL : "is missing";
    if (!fault && topic.data && *topic.data == '$')
        fault = "starts with $, which is for the broker's own";
    if (fault)
        outbox_refuse(&sink->outbox, parcel, "its topic %s", fault);
    return !fault;
}

/* Queues a parcel and gives its packet's id, or refuses it. */
static bool publish(struct sink *sink, struct parcel *parcel, int *id) {
    const struct message *message = &parcel->message;
    struct client *client = &sink->client;
    mosquitto_property *properties = NULL;
    int result = MOSQ_ERR_SUCCESS;
    if (!add_properties(sink, message->headers, &properties))
        outbox_refuse(&sink->outbox, parcel, "a header has a control character, or is over 64 kB");
    else if (has_topic(sink, parcel))
        result = mosquitto_publish_v5(
            client->handle, id,
            message->topic.data ? bytes_string(&sink->name, message->topic) : sink->topic,
            (int)message->body.size, message->body.data, (int)client->qos, sink->retain,
            properties);
    mosquitto_property_free_all(&properties);
    if (result == MOSQ_ERR_QOS_NOT_SUPPORTED)
        return link_fail(client->link, "the broker does not take qos = %d", (int)client->qos);
    if (result != MOSQ_ERR_OVERSIZE_PACKET && result != MOSQ_ERR_PAYLOAD_SIZE)
        return client_check(client, result);
    outbox_refuse(&sink->outbox, parcel, "it is larger than the broker takes");
    *id = 0;
    return true;
}

static void pass_settled(struct sink *sink) {
    for (; sink->oldest < sink->next && !sink->ids[sink->oldest]; sink->oldest++) {
        uint64_t number = sink->parcels[sink->oldest].number;
        if (number >= sink->settled_end) {
            sink->settled_end = number + 1;
            sink->strikes = 0;
        }
    }
}

static size_t window_of(const struct sink *sink) {
    const struct client *client = &sink->client;
    if (sink->parcels[sink->oldest].number < sink->suspects_end)
        return 1;
    return client->qos && client->receive_maximum < WIDEST_WINDOW ? client->receive_maximum
                                                                  : WIDEST_WINDOW;
}

static bool fill_window(struct sink *sink, size_t count) {
    for (; sink->next < count && sink->next - sink->oldest < window_of(sink); pass_settled(sink)) {
        struct parcel *parcel = &sink->parcels[sink->next];
        int *id = &sink->ids[sink->next++];
        *id = 0;
        if (parcel->number >= sink->settled_end && !publish(sink, parcel, id))
            return false;
    }
    return true;
}

/* Gives false. */
static bool note_hang_up(struct sink *sink) {
    pass_settled(sink);
    if (sink->oldest == sink->next || sink->outbox.link.closing || sink->outbox.link.failed)
        return false;
    struct parcel *first = &sink->parcels[sink->oldest];
    if (first->number >= sink->suspects_end)
        sink->suspects_end = sink->parcels[sink->next - 1].number + 1;
    else if (++sink->strikes == MOST_STRIKES) {
        outbox_refuse(&sink->outbox, first, "the broker hangs up each time that it is sent");
        sink->strikes = 0;
    }
    return false;
}

static bool send_parcels(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct sink *sink = self;
    struct client *client = &sink->client;
    sink->parcels = delivery->parcels;
    sink->oldest = sink->next = 0;
    while (sink->oldest < delivery->count) {
        if (!fill_window(sink, delivery->count))
            return false;
        if (!client_write(client))
            return note_hang_up(sink);
        pass_settled(sink);
        if (sink->oldest == sink->next)
            continue;
        int events = client_wait(client, SLOW_ANSWER);
        if (events < 0)
            return false;
        if (!events) /* so that a stop does not wait for it */
            link_lost(client->link, "the broker is slow to answer");
        if (!client_read(client))
            return note_hang_up(sink);
        pass_settled(sink);
        if (sink->is_busy)
            return link_lost(client->link, "the broker's quota is used up");
    }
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
    const struct envelope *envelope = &sink->outbox.envelope;
    if (client_configure(&sink->client, host, envelope->headers_field) != WEIR_OK)
        return WEIR_FATAL;
    if (!sink->topic && !envelope->topic_field)
        return weir_mistake(host, "topic", "give a topic, a topic_field or both");
    const char *fault = sink->topic ? topic_fault(weir_str(sink->topic)) : NULL;
    if (fault)
        return weir_mistake(host, "topic", "the topic to publish to %s", fault);
    setup->loses = !sink->client.qos;
    setup->caveat = setup->loses ? "with qos = 0 the broker does not acknowledge a message"
                                 : "an MQTT broker cannot tell that a message is sent again";
    return outbox_configure(&sink->outbox, host, setup, &courier);
}

static weir_status open_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    sink->client.link = &sink->outbox.link;
    sink->client.owner = sink;
    sink->outbox.most_messages = MOST_MESSAGES;
    return outbox_open(&sink->outbox, host, sink->client.url);
}

static void close_sink(void *self, weir_host *host) {
    struct sink *sink = self;
    outbox_close(&sink->outbox);
    bytes_free(&sink->name);
    bytes_free(&sink->value);
}

const weir_plugin mqtt_sink = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED,
    .name = "mqtt",
    .summary = "Publishes to an MQTT topic, at least once",
    .options = options,
    .self_size = sizeof(struct sink),
    .configure = configure,
    .open = open_sink,
    .close = close_sink,
    .write = outbox_write,
};

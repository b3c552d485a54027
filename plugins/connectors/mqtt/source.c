/* The source. The library queues an acknowledgement for each message as it reads it, and those go
 * out only after the spool has stored all that was read. Until then the broker's session has it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "client.h"
#include "plugin.h"
#include "shared/bytes.h"
#include "shared/spool.h"

enum {
    /* What may share one sync. A broker drops messages once its queue behind the window is full. */
    WINDOW = UINT16_MAX,
    MOST_MESSAGES = 8192,
    MOST_BYTES = 4 * 1024 * 1024,
    /* In milliseconds. */
    TICK = 1000,
    LAST_SYNC = 1000,
};

struct source {
    struct spool spool;
    struct client client;
    weir_list topic;
    int64_t session_expiry;

    /* The link's thread's. */
    uint64_t ticket;      /* of the last message read */
    size_t count, size;   /* of those since the last write */
    size_t subscriptions; /* that the broker has granted on this connection */
    bool expects_session, warned;
    weir_buffer headers;
};

static const weir_option options[] = {
    WEIR_OPTION(struct source, topic, TEXT, .flags = WEIR_REQUIRED | WEIR_LIST | WEIR_DEFINES_STATE,
                .help = "The topics to subscribe to, which may have the wildcards + and #"),
    CLIENT_OPTIONS(offsetof(struct source, client)),
    WEIR_OPTION(struct source, session_expiry, DURATION, .fallback = "30d", .min = 1000,
                .help = "How long the broker is to keep messages while weir is away"),
    ENVELOPE_OPTION(offsetof(struct spool, envelope), "topic_field", topic_field,
                    "A field to put each message's topic in"),
    ENVELOPE_OPTION(offsetof(struct spool, envelope), "headers_field", headers_field,
                    "A field to put each message's user properties in"),
    SPOOL_OPTIONS,
    {0},
};

/* A session keeps the subscriptions of whatever had its id before, such as a run before --fresh. A
 * filter that starts with $, such as a shared one, has the broker's own meaning. */
static bool is_wanted(const struct source *source, const char *topic) {
    bool matches = false;
    for (size_t i = 0; i < source->topic.count && !matches; i++) {
        const char *filter = source->topic.items[i].text;
        matches = *filter == '$';
        if (!matches)
            mosquitto_topic_matches_sub(filter, topic, &matches);
    }
    return matches;
}

static weir_text headers_of(struct source *source, const mosquitto_property *property) {
    source->headers.size = 0;
    char *name, *value;
    for (bool skip = false; (property = mosquitto_property_read_string_pair(
                                 property, MQTT_PROP_USER_PROPERTY, &name, &value, skip));
         skip = true) {
        headers_add(&source->headers,
                    (weir_header){weir_str(name ? name : ""), weir_str(value ? value : "")});
        free(name);
        free(value);
    }
    return source->headers.size ? bytes_text(&source->headers) : (weir_text){0};
}

static void on_message(struct mosquitto *handle, void *data, const struct mosquitto_message *packet,
                       const mosquitto_property *properties) {
    struct source *source = ((struct client *)data)->owner;
    const struct envelope *envelope = &source->spool.envelope;
    source->count++;
    if (!is_wanted(source, packet->topic)) {
        if (!source->warned)
            weir_log(source->spool.link.host, WEIR_WARNING,
                     "passing over %s and other topics that this session subscribed to earlier",
                     packet->topic);
        source->warned = true;
        return;
    }
    struct message message = {
        .body = {packet->payload ? packet->payload : "", (size_t)packet->payloadlen}};
    if (envelope->topic_field)
        message.topic = weir_str(packet->topic);
    if (envelope->headers_field)
        message.headers = headers_of(source, properties);
    source->size += message.body.size;
    source->ticket = spool_add(&source->spool, &message);
}

/* The library acknowledges a message of QoS 2 before it shows it, so a crash would lose it. */
static int qos_of(const struct source *source) {
    return source->client.qos > 0;
}

static void on_subscribe(struct mosquitto *handle, void *data, int id, int count,
                         const int *granted) {
    struct source *source = ((struct client *)data)->owner;
    struct link *link = &source->spool.link;
    if (count < 1 || source->subscriptions == source->topic.count)
        return;
    const char *topic = source->topic.items[source->subscriptions++].text;
    if (*granted >= MQTT_RC_UNSPECIFIED)
        link_fail(link, "cannot subscribe to %s: %s", topic, mosquitto_reason_string(*granted));
    else if (*granted < qos_of(source))
        link_fail(link, "the broker gives %s only with qos = 0, which can lose messages", topic);
    else if (source->subscriptions == source->topic.count) {
        source->expects_session = true;
        link_up(link);
    }
}

static bool subscribe(struct source *source) {
    struct client *client = &source->client;
    if (source->expects_session && !client->has_session)
        weir_log(client->link->host, WEIR_WARNING,
                 "%s has forgotten the session, so what was published while weir was away is lost",
                 client->link->server);
    source->expects_session = false;
    source->subscriptions = 0;
    int flags = client->version == VERSION_5 ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0;
    for (size_t i = 0; i < source->topic.count; i++)
        if (!client_check(client,
                          mosquitto_subscribe_v5(client->handle, NULL, source->topic.items[i].text,
                                                 qos_of(source), flags, NULL)))
            return false;
    return true;
}

static bool connect_source(struct source *source) {
    struct client *client = &source->client;
    if (!client_create(client, true))
        return false;
    mosquitto_message_v5_callback_set(client->handle, on_message);
    mosquitto_subscribe_callback_set(client->handle, on_subscribe);
    mosquitto_int_option(client->handle, MOSQ_OPT_RECEIVE_MAXIMUM, WINDOW);
    mosquitto_property *properties = NULL;
    int64_t seconds = source->session_expiry / 1000;
    if (client->version == VERSION_5 &&
        mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                     seconds < UINT32_MAX ? (uint32_t)seconds : UINT32_MAX))
        return link_fail(client->link, "out of memory");
    bool connected = client_connect(client, properties);
    mosquitto_property_free_all(&properties);
    return connected && subscribe(source);
}

static bool read_some(struct source *source) {
    source->count = source->size = 0;
    for (size_t before = SIZE_MAX;
         source->count != before && source->count < MOST_MESSAGES && source->size < MOST_BYTES;) {
        before = source->count;
        if (!client_read(&source->client))
            return false;
    }
    return true;
}

/* So that a clean stop leaves nothing to be repeated. spool_wait() no longer waits by then. */
static bool await_last_sync(struct source *source) {
    for (int waited = 0; spool_stored(&source->spool) < source->ticket; waited++) {
        if (waited == LAST_SYNC)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return true;
}

static void run_session(void *self) {
    struct source *source = self;
    struct client *client = &source->client;
    if (connect_source(source))
        while (spool_wait(&source->spool, source->ticket) && client_write(client) &&
               client_wait(client, TICK) >= 0 && read_some(source))
            continue;
    if (client->link->closing && await_last_sync(source))
        client_leave(client);
    client_destroy(client);
}

static bool make_id(char id[ID_SIZE + 1], int folder, int file) {
    uint8_t bits[ID_SIZE];
    if (getentropy(bits, sizeof bits) != 0)
        return false;
    for (size_t at = (size_t)(stpcpy(id, "weir") - id); at < ID_SIZE; at++)
        id[at] = "0123456789abcdef"[bits[at] % 16];
    return pwrite(file, id, ID_SIZE, 0) == ID_SIZE && fsync(file) == 0 && fsync(folder) == 0;
}

/* The id must last before any checkpoint does, or a crash would strand the session. */
static weir_status recall_id(struct source *source, weir_host *host) {
    const char *path = weir_about(host)->folder;
    char *id = source->client.own_id;
    int folder = open(path, O_DIRECTORY | O_CLOEXEC);
    int file = folder < 0 ? -1 : openat(folder, "client_id", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool known = file >= 0 && read(file, id, ID_SIZE) >= 0 &&
                 (strlen(id) == ID_SIZE || make_id(id, folder, file));
    weir_status status =
        known ? WEIR_OK : weir_fail(host, "cannot keep %s/client_id: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    if (folder >= 0)
        close(folder);
    return status;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct source *source = self;
    if (client_configure(&source->client, host, source->spool.envelope.headers_field) != WEIR_OK)
        return WEIR_FATAL;
    if (!source->topic.count)
        return weir_mistake(host, "topic", "topic names nothing to subscribe to");
    for (size_t i = 0; i < source->topic.count; i++) {
        const char *topic = source->topic.items[i].text;
        if (!*topic || !is_mqtt_text(weir_str(topic)) || mosquitto_sub_topic_check(topic))
            return weir_mistake(host, "topic",
                                "\"%s\" is no topic: + and # stand for whole levels, and # is last",
                                topic);
    }
    setup->loses = !source->client.qos;
    setup->caveat = setup->loses ? "with qos = 0 the broker sends each message once, if at all"
                                 : "the broker repeats a message whose acknowledgement was lost";
    return spool_configure(&source->spool, host);
}

static weir_status open_source(void *self, weir_host *host) {
    struct source *source = self;
    source->client.link = &source->spool.link;
    source->client.owner = source;
    source->expects_session = weir_about(host)->resumed;
    if (spool_open(&source->spool, host, source->client.url, NULL) != WEIR_OK ||
        (!source->client.client_id && recall_id(source, host) != WEIR_OK))
        return WEIR_FATAL;
    link_start(&source->spool.link, run_session, source);
    return WEIR_OK;
}

static void close_source(void *self, weir_host *host) {
    struct source *source = self;
    spool_close(&source->spool);
    bytes_free(&source->headers);
}

const weir_plugin mqtt_source = {
    WEIR_DESCRIPTOR,
    SPOOL_SOURCE,
    .traits = SPOOL_TRAITS,
    .name = "mqtt",
    .summary = "Subscribes to MQTT topics, and acknowledges a message once it is stored",
    .options = options,
    .self_size = sizeof(struct source),
    .configure = configure,
    .open = open_source,
    .close = close_source,
};

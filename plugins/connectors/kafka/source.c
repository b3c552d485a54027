/* The `kafka` source. It joins no group: it reads every partition itself, or in a cluster its
 * shard's, from the offsets in its checkpoint. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "kafka.h"
#include "positions.h"
#include "scout.h"
#include "shared/bytes.h"
#include "shared/message.h"

enum {
    MOST_MESSAGES = 1024, /* in one read() */
    MOST_BYTES = 256 * 1024,
    /* The scout is roused after so many bytes, with so many added for each message. That is a
     * fraction of both of the queue's limits, and is shared out as they are. */
    ROUSE_BYTES = 8 << 20,
    MESSAGE_OVERHEAD = 256,
};

enum {
    START_EARLIEST,
    START_LATEST
};

enum {
    PARTITION_FIELD,
    OFFSET_FIELD,
    TIMESTAMP_FIELD,
    FIELD_COUNT
};

struct source {
    struct cluster cluster;
    struct envelope envelope;
    weir_list topic;
    struct group group;
    const char *field_names[FIELD_COUNT];
    int64_t start;
    bool skip_removed;

    struct link link;
    struct client client;
    struct scout scout;
    struct topic *topics;
    rd_kafka_queue_t *queue;
    rd_kafka_message_t *messages[MOST_MESSAGES]; /* from the queue, and read up to `taken` */
    size_t taken, count;
    size_t since_rouse, rouse_bytes;
    bool started; /* in this run */
    bool stands_aside;
    size_t reading;         /* how many partitions have not ended */
    struct position *ended; /* one that the next read() is to close */
    rd_kafka_resp_err_t last_error;
    weir_buffer headers;
};

static const weir_option options[] = {
    WEIR_OPTION(struct source, topic, TEXT, .flags = WEIR_REQUIRED | WEIR_LIST | WEIR_DEFINES_STATE,
                .help = "The topics to read"),
    CLUSTER_OPTIONS(struct source),
    WEIR_OPTION(struct source, start, CHOICE, .choices = "earliest|latest", .fallback = "earliest",
                .help = "Where a first run begins"),
    {"group", WEIR_OPTION_TEXT, offsetof(struct source, group.name),
     "A consumer group to show checkpointed offsets in, for lag monitors"},
    WEIR_OPTION(struct source, skip_removed, BOOL,
                .help = "Warn and read on, rather than fail, if unread messages have been removed"),
    ENVELOPE_OPTION(offsetof(struct source, envelope), "topic_field", topic_field,
                    "A field to put the message's topic in"),
    ENVELOPE_OPTION(offsetof(struct source, envelope), "key_field", key_field,
                    "A field to put its key in"),
    ENVELOPE_OPTION(offsetof(struct source, envelope), "headers_field", headers_field,
                    "A field to put its headers in, as a record"),
    {"partition_field", WEIR_OPTION_TEXT, offsetof(struct source, field_names[PARTITION_FIELD]),
     "A field to put its partition in"},
    {"offset_field", WEIR_OPTION_TEXT, offsetof(struct source, field_names[OFFSET_FIELD]),
     "A field to put its offset in"},
    {"timestamp_field", WEIR_OPTION_TEXT, offsetof(struct source, field_names[TIMESTAMP_FIELD]),
     "A field to put its timestamp in, which `time` may name"},
    {0},
};

/* The count of topics if it is none of them. */
static uint32_t find_topic(const struct source *source, const char *name) {
    uint32_t topic = 0;
    while (topic < source->topic.count && strcmp(source->topic.items[topic].text, name) != 0)
        topic++;
    return topic;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct source *source = self;
    if (!source->topic.count)
        return weir_mistake(host, "topic", "name at least one topic");
    for (size_t i = 0; i < source->topic.count; i++) {
        const char *name = source->topic.items[i].text;
        if (!is_topic_name(weir_str(name)))
            return weir_mistake(host, "topic", TOPIC_RULE);
        if (find_topic(source, name) < i)
            return weir_mistake(host, "topic", "topic '%s' is named twice", name);
    }
    if (source->group.name && !*source->group.name)
        return weir_mistake(host, "group", "a group needs a name");
    if (weir_given(host, "follow") && !weir_about(host)->endless)
        setup->traits &= ~(uint32_t)WEIR_ENDLESS;
    source->scout.follows = setup->traits & WEIR_ENDLESS;
    if (!source->scout.follows && source->start == START_LATEST)
        return weir_mistake(host, "start", "with follow = false, \"latest\" would read nothing");
    setup->wall_time = "its partitions merge as their messages arrive";
    setup->loses = source->skip_removed;
    setup->caveat = source->skip_removed ? "it skips what retention has removed" : NULL;
    weir_status status = envelope_configure(&source->envelope, host);
    for (size_t i = 0; status == WEIR_OK && i < FIELD_COUNT; i++)
        status = envelope_add(&source->envelope, host, source->field_names[i]);
    return status == WEIR_OK ? cluster_configure(&source->cluster, host) : status;
}

static void wake(rd_kafka_t *handle, void *host) {
    weir_wake(host);
}

/* All shards together may have as much queued as one machine would. */
static rd_kafka_conf_t *shard_settings(const struct cluster *cluster, uint32_t shard_count) {
    static const char *const limits[] = {"queued.max.messages.kbytes", "queued.min.messages"};
    rd_kafka_conf_t *settings = cluster_settings(cluster);
    for (size_t i = 0; shard_count > 1 && i < sizeof limits / sizeof *limits; i++) {
        char value[32] = "";
        rd_kafka_conf_get(settings, limits[i], value, &(size_t){sizeof value});
        snprintf(value, sizeof value, "%lu",
                 (strtoul(value, NULL, 10) + shard_count - 1) / shard_count);
        settings_put(settings, limits[i], value);
    }
    return settings;
}

static weir_status open_source(void *self, weir_host *host) {
    struct source *source = self;
    const struct positions *positions = weir_state(host);
    uint32_t shard_count = weir_about(host)->shard_count;
    source->rouse_bytes = ROUSE_BYTES / shard_count;
    group_open(&source->group, &source->link, &source->cluster);
    if (link_open(&source->link, host, source->cluster.address) != WEIR_OK ||
        !client_open(&source->client, &source->link, RD_KAFKA_CONSUMER,
                     shard_settings(&source->cluster, shard_count)))
        return WEIR_FATAL;
    source->queue = rd_kafka_queue_new(source->client.handle);
    rd_kafka_queue_cb_event_enable(source->queue, wake, host);
    source->topics = weir_scratch(host, source->topic.count * sizeof *source->topics);
    for (size_t i = 0; i < source->topic.count; i++) {
        const char *name = source->topic.items[i].text;
        source->topics[i] =
            (struct topic){name, rd_kafka_topic_new(source->client.handle, name, NULL)};
    }
    struct scout *scout = &source->scout;
    scout->client = &source->client;
    scout->topics = source->topics;
    scout->topic_count = source->topic.count;
    scout->group = &source->group;
    scout->needs_ends = !scout->follows || (source->start == START_LATEST && !positions->begun);
    return scout_start(scout);
}

static void close_source(void *self, weir_host *host) {
    struct source *source = self;
    link_close(&source->link);
    scout_close(&source->scout);
    group_close(&source->group);
    bytes_free(&source->headers);
    if (!source->client.handle)
        return;
    rd_kafka_queue_cb_event_enable(source->queue, NULL, NULL);
    while (source->taken < source->count)
        rd_kafka_message_destroy(source->messages[source->taken++]);
    for (struct topic *topic = source->topics; topic < source->topics + source->topic.count;
         topic++) {
        for (int index = 0; index < topic->started; index++)
            if (partition_is_own(weir_about(host), source->topic.count,
                                 (uint32_t)(topic - source->topics), index))
                rd_kafka_consume_stop(topic->handle, index);
        rd_kafka_topic_destroy(topic->handle);
    }
    rd_kafka_queue_destroy(source->queue);
    client_close(&source->client);
}

static weir_status fetch(struct source *source, weir_host *host, const struct position *position) {
    const struct topic *topic = &source->topics[position->topic];
    if (rd_kafka_consume_start_queue(topic->handle, position->index, position->next, source->queue))
        return weir_fail(host, "cannot read topic '%s': %s", topic->name,
                         rd_kafka_err2str(rd_kafka_last_error()));
    return WEIR_OK;
}

static weir_status start_partition(struct source *source, weir_host *host,
                                   struct positions *positions,
                                   const rd_kafka_topic_partition_t *found) {
    uint32_t topic = find_topic(source, found->topic);
    if (found->partition < source->topics[topic].started)
        return WEIR_OK;
    source->topics[topic].started = found->partition + 1;
    struct position *position = positions_find(positions, topic, found->partition);
    if (!position) {
        bool skips = source->start == START_LATEST && !positions->begun;
        position = positions_add(
            host, positions,
            (struct position){topic, found->partition,
                              .next = skips ? found->offset : RD_KAFKA_OFFSET_BEGINNING});
    } else if (!position->partition && !source->scout.follows) {
        return WEIR_OK;
    }
    if (!position->partition) {
        char label[300];
        snprintf(label, sizeof label, "%s/%" PRId32, found->topic, found->partition);
        position->partition = weir_partition_open(host, label);
    }
    position->end = source->scout.follows ? INT64_MAX : found->offset;
    source->reading++;
    return fetch(source, host, position);
}

static weir_status start_partitions(struct source *source, weir_host *host,
                                    rd_kafka_topic_partition_list_t *news) {
    struct positions *positions = weir_state(host);
    weir_status status = WEIR_OK;
    for (int i = 0; status == WEIR_OK && i < news->cnt; i++)
        status = start_partition(source, host, positions, &news->elems[i]);
    rd_kafka_topic_partition_list_destroy(news);
    source->started = positions->begun = true;
    weir_moved(host);
    return status;
}

static weir_status end_partition(struct source *source, weir_host *host) {
    struct position *position = source->ended;
    weir_state(host);
    weir_partition_close(host, position->partition);
    rd_kafka_consume_stop(source->topics[position->topic].handle, position->index);
    position->partition = 0;
    source->ended = NULL;
    source->reading--;
    return WEIR_OK;
}

static weir_text packed_headers(struct source *source, const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers;
    if (!source->envelope.headers_field || rd_kafka_message_headers(message, &headers))
        return (weir_text){0};
    source->headers.size = 0;
    const char *name;
    const void *value;
    for (size_t i = 0, size; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
        headers_add(&source->headers, (weir_header){weir_str(name), {value, size}});
    return bytes_text(&source->headers);
}

static void emit(struct source *source, weir_host *host, const struct position *position,
                 const rd_kafka_message_t *message) {
    weir_value more[FIELD_COUNT], *value = more;
    if (source->field_names[PARTITION_FIELD])
        *value++ = weir_int(message->partition);
    if (source->field_names[OFFSET_FIELD])
        *value++ = weir_int(message->offset);
    if (source->field_names[TIMESTAMP_FIELD]) {
        int64_t time = rd_kafka_message_timestamp(message, NULL);
        *value = time < 0 ? weir_null() : weir_time_text(host, time);
    }
    struct message parts = {{message->payload, message->len},
                            weir_str(source->topics[position->topic].name),
                            {message->key, message->key_len},
                            packed_headers(source, message)};
    message_emit_with(&source->envelope, host, position->partition, (uint64_t)message->offset,
                      &parts, more);
}

#define PARTITION "topic '%s', partition %" PRId32 ": "
#define REMOVED                                                                                    \
    PARTITION "offset %" PRId64                                                                    \
              " is next, but retention has removed it, or the topic was made anew; "

static weir_status note_removal(struct source *source, weir_host *host, struct position *position) {
    const char *topic = source->topics[position->topic].name;
    if (position->next >= 0 && !source->skip_removed)
        return weir_fail(host, REMOVED "skip_removed = true reads on from the earliest there is",
                         topic, position->index, position->next);
    if (position->next >= 0)
        weir_log(host, WEIR_WARNING, REMOVED "reading on from the earliest there is", topic,
                 position->index, position->next);
    position->next = RD_KAFKA_OFFSET_BEGINNING;
    return fetch(source, host, position);
}

/* The library tries again after the broker's errors. After most of its own, such as a batch that it
 * cannot unpack, it would skip messages. */
static weir_status note_error(struct source *source, weir_host *host, struct position *position,
                              const rd_kafka_message_t *error) {
    if (error->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        return note_removal(source, host, position);
    bool passes = (error->err > RD_KAFKA_RESP_ERR__END && !is_denial(error->err)) ||
                  error->err == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
                  error->err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
    const char *topic = source->topics[position->topic].name, *why = rd_kafka_message_errstr(error);
    if (!passes)
        return weir_fail(host, PARTITION "%s", topic, position->index, why);
    if (error->err != source->last_error)
        weir_log(host, WEIR_WARNING, PARTITION "%s; trying again", topic, position->index, why);
    source->last_error = error->err;
    return WEIR_OK;
}

static weir_status take(struct source *source, weir_host *host, struct position *position,
                        const rd_kafka_message_t *message) {
    if (!position->partition)
        return WEIR_OK;
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return note_error(source, host, position, message);
    if (!message->err && message->offset < position->end) {
        emit(source, host, position, message);
        position->next = message->offset + 1;
    } else if (position->next < message->offset) {
        /* Only the marks of transactions, or aborted messages, lay between. */
        position->next = message->offset;
        weir_moved(host);
    }
    if (position->next >= position->end)
        source->ended = position;
    return WEIR_OK;
}

static bool is_neighbour(const rd_kafka_message_t *message, const rd_kafka_topic_t *topic,
                         int32_t index) {
    return message->rkt == topic && message->partition == index;
}

/* Takes the next messages, as far as they are of one partition. */
static weir_status take_run(struct source *source, weir_host *host) {
    const rd_kafka_message_t *first = source->messages[source->taken];
    const rd_kafka_topic_t *topic = first->rkt;
    struct position *position =
        topic ? positions_find(weir_state(host), find_topic(source, rd_kafka_topic_name(topic)),
                               first->partition)
              : NULL;
    if (!position)
        return weir_fail(host, "%s: %s", source->link.server, rd_kafka_message_errstr(first));
    weir_status status = WEIR_OK;
    size_t size = 0;
    do {
        rd_kafka_message_t *message = source->messages[source->taken++];
        status = take(source, host, position, message);
        size += message->len;
        source->since_rouse += message->len + MESSAGE_OVERHEAD;
        rd_kafka_message_destroy(message);
    } while (status == WEIR_OK && !source->ended && size < MOST_BYTES &&
             source->taken < source->count &&
             is_neighbour(source->messages[source->taken], topic, position->index));
    if (source->since_rouse >= source->rouse_bytes) {
        source->since_rouse = 0;
        scout_rouse(&source->scout);
    }
    return status;
}

static weir_status read_source(void *self, weir_host *host) {
    struct source *source = self;
    if (source->ended)
        return end_partition(source, host);
    rd_kafka_topic_partition_list_t *news = scout_news(&source->scout);
    if (news)
        return start_partitions(source, host, news);
    if (source->started && !source->reading && !source->scout.follows)
        return WEIR_DONE;
    if (source->scout.is_spare && !source->stands_aside) {
        source->stands_aside = true;
        weir_stand_aside(host);
    }
    if (source->taken == source->count) {
        ssize_t count =
            rd_kafka_consume_batch_queue(source->queue, 0, source->messages, MOST_MESSAGES);
        source->taken = 0;
        source->count = count > 0 ? (size_t)count : 0;
    }
    return source->count ? take_run(source, host) : WEIR_WAIT;
}

/* State that was imported into a cluster has all the partitions. */
static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    weir_status status = positions_load(self, host, state, saved);
    positions_keep_own(host, state, ((struct source *)self)->topic.count);
    return status;
}

/* The token has the state's form. */
static weir_status prepare(void *self, weir_host *host, bool last, weir_value *token) {
    if (((struct source *)self)->group.name)
        *token = positions_save(self, host, weir_state(host));
    return WEIR_OK;
}

static weir_status commit(void *self, weir_host *host, weir_value token) {
    struct source *source = self;
    if (!source->group.name || token.type != WEIR_ARRAY)
        return WEIR_OK;
    struct positions saved = {0};
    positions_load(source, host, &saved, token);
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(0);
    for (const struct position *at = saved.items; at < saved.items + saved.count; at++)
        if (at->next >= 0 &&
            partition_is_own(weir_about(host), source->topic.count, at->topic, at->index))
            rd_kafka_topic_partition_list_add(offsets, source->topics[at->topic].name, at->index)
                ->offset = at->next;
    positions_drop(source, host, &saved);
    group_offer(&source->group, offsets);
    return WEIR_OK;
}

const weir_plugin kafka_source = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_FORMATTED | WEIR_ENDLESS | WEIR_REPLAYS | WEIR_DIVISIBLE,
    .name = "kafka",
    .summary = "Reads Kafka topics",
    .options = options,
    .self_size = sizeof(struct source),
    .state = {sizeof(struct positions), positions_save, load, positions_drop},
    .merge = positions_merge,
    .configure = configure,
    .open = open_source,
    .close = close_source,
    .read = read_source,
    .prepare = prepare,
    .commit = commit,
};

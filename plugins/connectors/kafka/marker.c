#include "marker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_COUNT = 20,
    BROKERS_REPLICATION = -1,
};

static rd_kafka_resp_err_t create_topic(const struct marker *marker, struct client *client) {
    rd_kafka_NewTopic_t *topic =
        rd_kafka_NewTopic_new(marker->topic, 1, BROKERS_REPLICATION, NULL, 0);
    rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "compact");
    /* Each start reads the whole topic, and its newest segment is never compacted. */
    rd_kafka_NewTopic_set_config(topic, "segment.ms", "14400000");
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_request_timeout(options, PATIENCE, NULL, 0);
    rd_kafka_CreateTopics(client->handle, &topic, 1, options, client->events);
    rd_kafka_NewTopic_destroy(topic);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_event_t *result = client_await(client, INT64_MAX); /* the timeout is a result too */
    rd_kafka_resp_err_t code = rd_kafka_event_error(result);
    size_t count;
    if (!code)
        code = rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(result), &count));
    rd_kafka_event_destroy(result);
    return code;
}

static bool prepare_topic(const struct marker *marker, struct client *reader,
                          rd_kafka_topic_t *topic) {
    struct topic_facts facts;
    if (!client_describe(reader, topic, &facts))
        return false;
    if (facts.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        rd_kafka_resp_err_t code = create_topic(marker, reader);
        if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            return client_cannot(reader, code, "create topic '%s'", marker->topic);
        if (!client_await_topic(reader, topic, steady_time() + PATIENCE, &facts))
            return false;
    }
    return !facts.error || client_cannot(reader, facts.error, "use topic '%s'", marker->topic);
}

bool marker_prepare(const struct marker *marker, struct client *reader) {
    rd_kafka_topic_t *topic = rd_kafka_topic_new(reader->handle, marker->topic, NULL);
    bool ready = prepare_topic(marker, reader, topic);
    rd_kafka_topic_destroy(topic);
    return ready;
}

static bool find_end(const struct marker *marker, struct client *producer, int64_t *end) {
    rd_kafka_topic_partition_list_t *partitions = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(partitions, marker->topic, 0);
    bool found = client_find_ends(producer, partitions);
    *end = partitions->elems->offset;
    rd_kafka_topic_partition_list_destroy(partitions);
    return found;
}

static void note_count(const struct marker *marker, const rd_kafka_message_t *message,
                       uint64_t *count) {
    char digits[LONGEST_COUNT + 1] = "";
    if (message->len && message->len <= LONGEST_COUNT &&
        weir_text_equal((weir_text){message->key, message->key_len}, weir_str(marker->key)))
        *count = strtoull(memcpy(digits, message->payload, message->len), NULL, 10);
}

/* Another sink's open transaction hides all that follows it, this sink's last marker too. So the
 * end that counts is the log's own, and not the one that read_committed sees. */
static bool read_up_to(const struct marker *marker, struct client *reader, rd_kafka_topic_t *topic,
                       int64_t end, uint64_t *count) {
    int64_t next = 0, heard = steady_time();
    while (next < end && client_is_wanted(reader)) {
        rd_kafka_message_t *message = rd_kafka_consume(topic, 0, MOMENT);
        if (!message) {
            if (steady_time() - heard > PATIENCE)
                link_lost(reader->link,
                          "topic '%s' waits for its broker, or for a transaction "
                          "that another sink left open",
                          marker->topic);
            continue;
        }
        rd_kafka_resp_err_t code = message->err;
        if (!code)
            note_count(marker, message, count);
        next = message->offset + !code;
        heard = steady_time();
        rd_kafka_message_destroy(message);
        if (code && code != RD_KAFKA_RESP_ERR__PARTITION_EOF)
            return client_cannot(reader, code, "read topic '%s'", marker->topic);
    }
    return next >= end;
}

bool marker_read(const struct marker *marker, struct client *reader, struct client *producer,
                 uint64_t *count) {
    int64_t end;
    if (!find_end(marker, producer, &end))
        return false;
    rd_kafka_topic_t *topic = rd_kafka_topic_new(reader->handle, marker->topic, NULL);
    rd_kafka_consume_start(topic, 0, RD_KAFKA_OFFSET_BEGINNING);
    bool read = read_up_to(marker, reader, topic, end, count);
    rd_kafka_consume_stop(topic, 0);
    rd_kafka_topic_destroy(topic);
    return read;
}

rd_kafka_resp_err_t marker_write(const struct marker *marker, struct client *producer,
                                 uint64_t count) {
    char digits[LONGEST_COUNT + 1];
    size_t size = (size_t)snprintf(digits, sizeof digits, "%" PRIu64, count);
    return rd_kafka_producev(producer->handle, RD_KAFKA_V_TOPIC(marker->topic),
                             RD_KAFKA_V_PARTITION(0), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                             RD_KAFKA_V_KEY(marker->key, strlen(marker->key)),
                             RD_KAFKA_V_VALUE(digits, size), RD_KAFKA_V_END);
}

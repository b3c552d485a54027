#include "client.h"

#include <stdio.h>
#include <syslog.h>

/* Faults come as events too, so only what the property `debug` asks for is shown. */
static void log_line(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    if (level == LOG_DEBUG)
        weir_log(rd_kafka_opaque(handle), WEIR_INFO, "%s: %s", facility, text);
}

bool client_open(struct client *client, struct link *link, rd_kafka_type_t type,
                 rd_kafka_conf_t *settings) {
    char why[512];
    rd_kafka_conf_set_opaque(settings, link->host);
    rd_kafka_conf_set_log_cb(settings, log_line);
    rd_kafka_conf_set_events(settings, RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_DR);
    *client = (struct client){rd_kafka_new(type, settings, why, sizeof why), .link = link};
    if (!client->handle) {
        rd_kafka_conf_destroy(settings);
        return link_fail(link, "%s", why);
    }
    client->events = rd_kafka_queue_get_main(client->handle);
    return true;
}

void client_close(struct client *client) {
    if (!client->handle)
        return;
    rd_kafka_queue_destroy(client->events);
    rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    client->handle = NULL;
}

/* The codes do not tell a refused login or certificate from a connection that broke meanwhile. */
static bool is_refused_connection(rd_kafka_resp_err_t code, const char *text) {
    static const char *const signs[] = {"certificate verify failed", "verify broker certificate",
                                        "alert bad certificate", "alert certificate",
                                        "alert unknown ca"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(text, signs[i]))
            return true;
    return code == RD_KAFKA_RESP_ERR__AUTHENTICATION && !strstr(text, "Local: ");
}

/* Such a login fails just as a wrong password does. */
static const char *scram_hint(const char *text) {
    return rd_kafka_version() < 0x02060100 && strstr(text, "SCRAM")
               ? "; SCRAM with Kafka 4 needs librdkafka 2.6.1, which is newer than this one"
               : "";
}

rd_kafka_event_t *client_poll(struct client *client, int timeout) {
    rd_kafka_event_t *event;
    while ((event = rd_kafka_queue_poll(client->events, timeout)) &&
           rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) {
        const char *text = rd_kafka_event_error_string(event);
        if (is_refused_connection(rd_kafka_event_error(event), text))
            link_fail(client->link, "%s%s", text, scram_hint(text));
        else if (rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
            snprintf(client->trouble, sizeof client->trouble, "%s", text);
        rd_kafka_event_destroy(event);
        timeout = 0;
    }
    return event;
}

rd_kafka_event_t *client_await(struct client *client, int64_t deadline) {
    rd_kafka_event_t *event = NULL;
    while (!event && steady_time() < deadline)
        event = client_poll(client, MOMENT);
    return event;
}

void client_hear_errors(struct client *client) {
    for (rd_kafka_event_t *event; (event = client_poll(client, 0));)
        rd_kafka_event_destroy(event);
}

bool client_is_wanted(const struct client *client) {
    return !client->link->closing && !client->link->failed;
}

bool is_denial(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
}

static bool is_beyond_retry(rd_kafka_resp_err_t code) {
    return is_denial(code) || code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT ||
           code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION;
}

static bool is_silence(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__TIMED_OUT;
}

bool client_lost(struct client *client) {
    return link_lost(client->link, "%s", *client->trouble ? client->trouble : "no answer");
}

bool client_cannot(struct client *client, rd_kafka_resp_err_t code, const char *format, ...) {
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    client_hear_errors(client);
    if (!client_is_wanted(client))
        return false;
    if (is_beyond_retry(code))
        return link_fail(client->link, "cannot %s: %s", what, rd_kafka_err2str(code));
    if (is_silence(code))
        return client_lost(client);
    return link_lost(client->link, "cannot %s: %s", what, rd_kafka_err2str(code));
}

/* Asks in short turns while there is no connection, so that a stop or a refusal shows at once. */
static rd_kafka_resp_err_t ask_about(struct client *client, rd_kafka_topic_t *topic,
                                     const rd_kafka_metadata_t **answer) {
    int64_t deadline = steady_time() + PATIENCE;
    rd_kafka_resp_err_t code;
    do {
        code = rd_kafka_metadata(client->handle, false, topic, answer, MOMENT);
        client_hear_errors(client);
    } while (code == RD_KAFKA_RESP_ERR__TRANSPORT && client_is_wanted(client) &&
             steady_time() < deadline);
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT && client_is_wanted(client))
        code = rd_kafka_metadata(client->handle, false, topic, answer, PATIENCE);
    return code;
}

bool client_describe(struct client *client, rd_kafka_topic_t *topic, struct topic_facts *facts) {
    const rd_kafka_metadata_t *answer;
    rd_kafka_resp_err_t code = ask_about(client, topic, &answer);
    if (code)
        return client_cannot(client, code, "look up topic '%s'", rd_kafka_topic_name(topic));
    *facts = answer->topic_cnt
                 ? (struct topic_facts){answer->topics->err, answer->topics->partition_cnt}
                 : (struct topic_facts){RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART};
    rd_kafka_metadata_destroy(answer);
    *client->trouble = '\0';
    return true;
}

bool client_await_topic(struct client *client, rd_kafka_topic_t *topic, int64_t deadline,
                        struct topic_facts *facts) {
    do {
        if (!client_describe(client, topic, facts))
            return false;
        if (steady_time() >= deadline || (facts->error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART &&
                                          facts->error != RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE))
            return true;
    } while (link_wait(client->link, -1, 0, MOMENT) == 0);
    return false;
}

/* rd_kafka_query_watermark_offsets() would outwait its timeout on a broker that hangs. */
bool client_find_ends(struct client *client, rd_kafka_topic_partition_list_t *partitions) {
    if (!partitions->cnt)
        return true;
    for (int i = 0; i < partitions->cnt; i++)
        partitions->elems[i].offset = RD_KAFKA_OFFSET_END;
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client->handle, partitions, PATIENCE);
    const rd_kafka_topic_partition_t *partition = partitions->elems;
    for (int i = 0; !code && i < partitions->cnt; i++) {
        partition = &partitions->elems[i];
        code = partition->err || partition->offset >= 0 ? partition->err
                                                        : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    }
    return !code || client_cannot(client, code, "find the end of topic '%s'", partition->topic);
}

void drop_partitions(rd_kafka_topic_partition_list_t *partitions) {
    if (partitions)
        rd_kafka_topic_partition_list_destroy(partitions);
}

#include "cluster.h"

#include <stdio.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum {
    LONGEST_TOPIC = 249
};

static const char *const mechanisms[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"};

/* Settings that are weir's own, under each of their names. */
static const struct {
    const char *names, *why;
} reserved[] = {
    {" bootstrap.servers metadata.broker.list ", "use the option brokers"},
    {" group.id ", "use the source's option group"},
    {" auto.offset.reset ", "use the source's options start and skip_removed"},
    {" acks request.required.acks enable.idempotence transactional.id isolation.level"
     " enable.auto.commit auto.commit.enable enable.partition.eof delivery.report.only.error"
     " enabled_events topic.blacklist ",
     "exactly-once delivery depends on it"},
};

bool is_topic_name(weir_text name) {
    for (size_t i = 0; i < name.size; i++)
        if (!name.data[i] || !strchr(WORD, name.data[i]))
            return false;
    return name.size && name.size <= LONGEST_TOPIC && !weir_text_equal(name, weir_str(".")) &&
           !weir_text_equal(name, weir_str(".."));
}

void settings_put(rd_kafka_conf_t *settings, const char *name, const char *value) {
    if (value)
        rd_kafka_conf_set(settings, name, value, NULL, 0);
}

static const char *why_reserved(const char *name) {
    /* The library takes a topic's settings with this prefix too. */
    const char *plain = strncmp(name, "topic.", strlen("topic.")) ? name : name + strlen("topic.");
    char word[64], plain_word[64];
    snprintf(word, sizeof word, " %s ", name);
    snprintf(plain_word, sizeof plain_word, " %s ", plain);
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (strstr(reserved[i].names, word) || strstr(reserved[i].names, plain_word))
            return reserved[i].why;
    return NULL;
}

/* The library's own complaint would quote the value, which may be a secret. */
static weir_status check_property(weir_host *host, const char *name, const char *value) {
    const char *why = why_reserved(name);
    if (why)
        return weir_mistake(host, "properties", "'%s' cannot be set: %s", name, why);
    rd_kafka_conf_t *trial = rd_kafka_conf_new();
    rd_kafka_conf_res_t result = rd_kafka_conf_set(trial, name, value, NULL, 0);
    rd_kafka_conf_destroy(trial);
    if (result == RD_KAFKA_CONF_OK)
        return WEIR_OK;
    return weir_mistake(
        host, "properties", "librdkafka %s %s '%s'", rd_kafka_version_str(),
        result == RD_KAFKA_CONF_UNKNOWN ? "has no setting" : "does not take that value for", name);
}

static weir_status join_brokers(struct cluster *cluster, weir_host *host) {
    size_t size = 0;
    for (size_t i = 0; i < cluster->brokers.count; i++) {
        const char *broker = cluster->brokers.items[i].text;
        if (!strpbrk(broker, WORD) || broker[strspn(broker, WORD ":[], ")])
            return weir_mistake(host, "brokers", "a broker is HOST:PORT, with no scheme or user");
        size += strlen(broker) + 1;
    }
    if (!size)
        return weir_mistake(host, "brokers", "name at least one broker");
    char *end = weir_scratch(host, size);
    cluster->address = end;
    for (size_t i = 0; i < cluster->brokers.count; i++)
        end += sprintf(end, "%s%s", i ? "," : "", cluster->brokers.items[i].text);
    return WEIR_OK;
}

static weir_status check_credentials(struct cluster *cluster, weir_host *host) {
    const struct credentials *given = &cluster->credentials;
    if (credentials_check(given, host) != WEIR_OK)
        return WEIR_FATAL;
    if (given->user && !given->password)
        return weir_mistake(host, "user", "a user needs a password");
    if (!given->user && weir_given(host, "mechanism"))
        return weir_mistake(host, "mechanism", "mechanism needs a user and a password");
    bool has_files = given->ca_file || given->cert_file;
    if (has_files && !cluster->tls && weir_given(host, "tls"))
        return weir_mistake(host, "tls", "ca_file and cert_file need TLS");
    cluster->tls |= has_files;
    return WEIR_OK;
}

weir_status cluster_configure(struct cluster *cluster, weir_host *host) {
    weir_status status = join_brokers(cluster, host);
    for (size_t i = 0; status == WEIR_OK && i < cluster->properties.count; i++)
        status =
            check_property(host, cluster->properties.names[i], cluster->properties.items[i].text);
    return status == WEIR_OK ? check_credentials(cluster, host) : status;
}

bool cluster_has_property(const struct cluster *cluster, const char *name) {
    for (size_t i = 0; i < cluster->properties.count; i++)
        if (strcmp(cluster->properties.names[i], name) == 0)
            return true;
    return false;
}

rd_kafka_conf_t *cluster_settings(const struct cluster *cluster) {
    static const char *const protocols[2][2] = {{"plaintext", "ssl"},
                                                {"sasl_plaintext", "sasl_ssl"}};
    const struct credentials *given = &cluster->credentials;
    const char *const defaults[][2] = {
        {"bootstrap.servers", cluster->address},
        {"client.id", "weir"},
        {"security.protocol", protocols[given->user != NULL][cluster->tls]},
        {"sasl.mechanism", given->user ? mechanisms[cluster->mechanism] : NULL},
        {"sasl.username", given->user},
        {"sasl.password", given->password},
        {"ssl.ca.location", given->ca_file},
        {"ssl.certificate.location", given->cert_file},
        {"ssl.key.location", given->key_file},
        {"socket.nagle.disable", "true"},
        {"socket.keepalive.enable", "true"},
        /* A key goes where the Java client puts it. */
        {"partitioner", "murmur2_random"},
        /* A partition has one batch in flight, so a burst with no keys is best spread. */
        {"sticky.partitioning.linger.ms", "1"},
        /* A fetch that waits holds up every other request to its broker. */
        {"fetch.wait.max.ms", "100"},
        {"auto.offset.reset", "error"},
        {"enable.auto.commit", "false"},
        {"auto.commit.enable", "false"},
        {"enable.partition.eof", "true"},
    };
    rd_kafka_conf_t *settings = rd_kafka_conf_new();
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++)
        settings_put(settings, defaults[i][0], defaults[i][1]);
    for (size_t i = 0; i < cluster->properties.count; i++)
        settings_put(settings, cluster->properties.names[i], cluster->properties.items[i].text);
    return settings;
}

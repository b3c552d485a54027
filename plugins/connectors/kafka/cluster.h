/* The options that say how to reach a cluster, and librdkafka's settings for them. */
#ifndef KAFKA_CLUSTER_H
#define KAFKA_CLUSTER_H

#include <librdkafka/rdkafka.h>

#include "shared/credentials.h"
#include "shared/link.h"

struct cluster {
    weir_list brokers, properties;
    struct credentials credentials;
    int64_t mechanism;
    bool tls;

    const char *address; /* the brokers, joined by cluster_configure() */
};

#define CLUSTER_OPTIONS(instance)                                                                  \
    CLUSTER_OPTION(instance, brokers, TEXT, .flags = WEIR_REQUIRED | WEIR_LIST,                    \
                   .help = "HOST:PORT of one or more of the cluster's brokers"),                   \
        LOGIN_OPTIONS(offsetof(instance, cluster.credentials)),                                    \
        CLUSTER_OPTION(instance, mechanism, CHOICE,                                                \
                       .choices = "plain|scram-sha-256|scram-sha-512", .fallback = "plain",        \
                       .help = "How SASL proves the password"),                                    \
        CLUSTER_OPTION(instance, tls, BOOL,                                                        \
                       .help = "Connect with TLS, as ca_file and cert_file also do"),              \
        TLS_OPTIONS(offsetof(instance, cluster.credentials)),                                      \
        CLUSTER_OPTION(instance, properties, TEXT, .flags = WEIR_GROUP | WEIR_SECRET,              \
                       .help = "Settings of librdkafka, as ( [\"compression.type\", \"lz4\"] )")

#define CLUSTER_OPTION(instance, member, kind, ...)                                                \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind, .offset = offsetof(instance, cluster.member), \
        __VA_ARGS__                                                                                \
    }

weir_status cluster_configure(struct cluster *cluster, weir_host *host);

/* New settings for a client of either type. */
rd_kafka_conf_t *cluster_settings(const struct cluster *cluster);
/* Whether the option `properties` names it. */
bool cluster_has_property(const struct cluster *cluster, const char *name);
/* For a name and value that are known to be valid. A NULL value changes nothing. */
void settings_put(rd_kafka_conf_t *settings, const char *name, const char *value);

#define TOPIC_RULE "a topic's name is 1 to 249 letters, digits, dots, dashes and underscores"

bool is_topic_name(weir_text name);

#endif

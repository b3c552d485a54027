/* A producer or consumer of librdkafka, with what both ends ask of it.
 *
 * A call that gives false has told the link why.
 */
#ifndef KAFKA_CLIENT_H
#define KAFKA_CLIENT_H

#include "cluster.h"

/* Milliseconds. The library's calls cannot be interrupted, so these bound the time to stop. */
enum {
    MOMENT = 100,    /* for a call that can be made again to go on waiting */
    PATIENCE = 3000, /* for one that starts over */
};

struct client {
    rd_kafka_t *handle; /* NULL while it is not open */
    rd_kafka_queue_t *events;
    struct link *link;
    char trouble[512]; /* the last fault of a connection, which says more than a timeout does */
};

/* Takes the settings. Does not wait for a connection. */
bool client_open(struct client *client, struct link *link, rd_kafka_type_t type,
                 rd_kafka_conf_t *settings);
/* Its topics, queues, events and messages must have been destroyed. */
void client_close(struct client *client);

/* The next event that is no error, for the caller to destroy, or NULL. Errors that trying again
 * will not mend fail the link. */
rd_kafka_event_t *client_poll(struct client *client, int timeout);
/* The same, until steady_time() has passed `deadline`. */
rd_kafka_event_t *client_await(struct client *client, int64_t deadline);
/* The same, when no other event is expected. */
void client_hear_errors(struct client *client);
/* Whether the link is neither closing nor failed. */
bool client_is_wanted(const struct client *client);
bool is_denial(rd_kafka_resp_err_t code);
/* Reports that the cluster does not answer. */
bool client_lost(struct client *client);
/* Reports that it could not do something: link_fail() for a missing right, else link_lost(). */
WEIR_PRINTF(3)
bool client_cannot(struct client *client, rd_kafka_resp_err_t code, const char *format, ...);

struct topic_facts {
    rd_kafka_resp_err_t error; /* the broker's, about this topic */
    int partitions;
};

bool client_describe(struct client *client, rd_kafka_topic_t *topic, struct topic_facts *facts);
/* The same, again and again until the topic is there or steady_time() has passed `deadline`. */
bool client_await_topic(struct client *client, rd_kafka_topic_t *topic, int64_t deadline,
                        struct topic_facts *facts);
/* Sets each partition's offset to its end, as far as the client's isolation level sees. */
bool client_find_ends(struct client *client, rd_kafka_topic_partition_list_t *partitions);

/* Destroys a list, which may be NULL. */
void drop_partitions(rd_kafka_topic_partition_list_t *partitions);

#endif

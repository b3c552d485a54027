/* The thread that asks the cluster whatever a source's read() could not wait for. It finds
 * partitions, and commits offsets to the group. */
#ifndef KAFKA_SCOUT_H
#define KAFKA_SCOUT_H

#include "group.h"

struct topic {
    const char *name;
    rd_kafka_topic_t *handle;
    int started;  /* the source's: it has begun to read its own partitions before this one */
    int found;    /* the scout's */
    bool awaited; /* the scout's: it has said that the topic is missing */
};

struct scout {
    /* Set these before scout_start(). */
    struct client *client;
    struct topic *topics;
    size_t topic_count;
    struct group *group;
    bool follows;    /* topics may come and grow */
    bool needs_ends; /* the offsets in the first news are to be the partitions' ends */

    /* The rest is the scout's own. */
    rd_kafka_topic_partition_list_t *known; /* the shard's; NULL until it is started */
    int told;                               /* how many of those, or -1 before the first news */
    int bell;
    _Atomic(rd_kafka_topic_partition_list_t *) news;
    atomic_bool is_spare; /* there are partitions, and all are other shards' */
};

/* Runs on the client's link, which must be closed before scout_close(). */
weir_status scout_start(struct scout *scout);
void scout_close(struct scout *scout);

/* All the shard's partitions, each topic's in order, for the caller to destroy; NULL if that is no
 * news. The source is woken when there is some, and when it turns out to be spare. The first may be
 * empty. */
rd_kafka_topic_partition_list_t *scout_news(struct scout *scout);
/* The client's queue has room again. librdkafka before 2.2 lets a broker's thread sleep for a
 * second once the queue is full, unless it has some request to send, so this sends one to each. */
void scout_rouse(struct scout *scout);

#endif

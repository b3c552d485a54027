/* The consumer group in which a source shows its offsets. Only monitors read them, so a failure is
 * a warning. */
#ifndef KAFKA_GROUP_H
#define KAFKA_GROUP_H

#include "client.h"

struct group {
    const char *name;     /* NULL if there is none */
    struct client client; /* its own, since it needs short timeouts; opened for the first commit */
    struct link *link;
    const struct cluster *cluster;
    _Atomic(rd_kafka_topic_partition_list_t *) offsets;
    rd_kafka_resp_err_t last_error;
};

void group_open(struct group *group, struct link *link, const struct cluster *cluster);
void group_close(struct group *group);

/* Takes offsets, in place of any that are still waiting. For any thread. */
void group_offer(struct group *group, rd_kafka_topic_partition_list_t *offsets);
/* Commits those, or keeps them for the next call. */
void group_commit(struct group *group);

#endif

/* The admin API could do without a client in the group, but in librdkafka 2.0 it aborts the process
 * if the coordinator goes away during a request. */
#include "group.h"

#include <poll.h>

void group_open(struct group *group, struct link *link, const struct cluster *cluster) {
    group->link = link;
    group->cluster = cluster;
}

static bool open_client(struct group *group) {
    rd_kafka_conf_t *settings = cluster_settings(group->cluster);
    settings_put(settings, "group.id", group->name);
    /* Closing waits this long for a commit that has no answer, or no coordinator. */
    settings_put(settings, "socket.timeout.ms", "2000");
    settings_put(settings, "session.timeout.ms", "2000");
    return client_open(&group->client, group->link, RD_KAFKA_CONSUMER, settings);
}

void group_close(struct group *group) {
    drop_partitions(group->offsets);
    client_close(&group->client);
}

void group_offer(struct group *group, rd_kafka_topic_partition_list_t *offsets) {
    drop_partitions(offsets->cnt ? atomic_exchange(&group->offsets, offsets) : offsets);
}

static rd_kafka_resp_err_t try_commit(struct client *client,
                                      const rd_kafka_topic_partition_list_t *offsets) {
    client_hear_errors(client);
    rd_kafka_resp_err_t code =
        rd_kafka_commit_queue(client->handle, offsets, client->events, NULL, NULL);
    if (code)
        return code;
    rd_kafka_event_t *result = client_await(client, steady_time() + PATIENCE);
    if (!result)
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    code = rd_kafka_event_error(result);
    rd_kafka_event_destroy(result);
    return code;
}

static bool is_coordinator_starting(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS ||
           code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR;
}

void group_commit(struct group *group) {
    if (!group->offsets || (!group->client.handle && !open_client(group)))
        return;
    rd_kafka_topic_partition_list_t *offsets = atomic_exchange(&group->offsets, NULL), *none = NULL;
    int64_t deadline = steady_time() + PATIENCE;
    rd_kafka_resp_err_t code;
    while (is_coordinator_starting(code = try_commit(&group->client, offsets)) &&
           steady_time() < deadline)
        poll(NULL, 0, MOMENT); /* not link_wait(), since the last commit follows the link's end */
    if (code && code != group->last_error)
        weir_log(group->client.link->host, WEIR_WARNING, "cannot commit offsets to group '%s': %s",
                 group->name, rd_kafka_err2str(code));
    group->last_error = code;
    if (!code || !atomic_compare_exchange_strong(&group->offsets, &none, offsets))
        drop_partitions(offsets);
}

#include "scout.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Well within the usual out_of_order, so that a new partition's first records are not late. */
enum {
    SURVEY_INTERVAL = 1000
};

static void drop_list(rd_kafka_topic_partition_list_t *list) {
    if (list)
        rd_kafka_topic_partition_list_destroy(list);
}

static bool note_missing(struct scout *scout, struct topic *topic) {
    struct link *link = scout->client->link;
    if (!scout->follows)
        return link_fail(link, "topic '%s' does not exist", topic->name);
    if (!topic->awaited)
        weir_log(link->host, WEIR_WARNING, "topic '%s' does not exist; waiting for it",
                 topic->name);
    topic->awaited = true;
    return true;
}

static bool survey_topic(struct scout *scout, struct topic *topic) {
    struct topic_facts facts;
    if (!client_describe(scout->client, topic->handle, &facts))
        return false;
    if (facts.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return note_missing(scout, topic);
    if (facts.error)
        return client_cannot(scout->client, facts.error, "read topic '%s'", topic->name);
    topic->awaited = false;
    while (topic->found < facts.partitions)
        rd_kafka_topic_partition_list_add(scout->known, topic->name, topic->found++);
    return true;
}

/* Tells of every topic at once, so that none lets the watermark run ahead of another. */
static bool survey(struct scout *scout) {
    struct client *client = scout->client;
    for (size_t i = 0; i < scout->topic_count; i++)
        if (!survey_topic(scout, &scout->topics[i]))
            return false;
    bool first = scout->told < 0;
    if (first && scout->needs_ends && !client_find_ends(client, scout->known))
        return false;
    link_up(client->link);
    /* News that still waits is not replaced: the first must be told apart from the rest. */
    if ((first || scout->follows) && scout->told < scout->known->cnt && !scout->news) {
        scout->told = scout->known->cnt;
        scout->news = rd_kafka_topic_partition_list_copy(scout->known);
        weir_wake(client->link->host);
    }
    return true;
}

static rd_kafka_resp_err_t commit_error(rd_kafka_event_t *result) {
    if (rd_kafka_event_error(result))
        return rd_kafka_event_error(result);
    size_t count;
    const rd_kafka_group_result_t *group = *rd_kafka_AlterConsumerGroupOffsets_result_groups(
        rd_kafka_event_AlterConsumerGroupOffsets_result(result), &count);
    const rd_kafka_topic_partition_list_t *partitions = rd_kafka_group_result_partitions(group);
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_group_result_error(group));
    for (int i = 0; !code && partitions && i < partitions->cnt; i++)
        code = partitions->elems[i].err;
    return code;
}

/* By the admin API, since a client with a group.id cannot close while its coordinator is away. */
static rd_kafka_resp_err_t try_commit(struct scout *scout,
                                      const rd_kafka_topic_partition_list_t *offsets) {
    struct client *client = scout->client;
    rd_kafka_AlterConsumerGroupOffsets_t *request =
        rd_kafka_AlterConsumerGroupOffsets_new(scout->group, offsets);
    rd_kafka_AdminOptions_t *options = client_admin_options(client);
    rd_kafka_AlterConsumerGroupOffsets(client->handle, &request, 1, options, client->events);
    rd_kafka_AlterConsumerGroupOffsets_destroy(request);
    rd_kafka_event_t *result = client_admin_result(client, options);
    rd_kafka_resp_err_t code = commit_error(result);
    rd_kafka_event_destroy(result);
    return code;
}

static bool is_coordinator_moving(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS ||
           code == RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE ||
           code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR;
}

/* Only monitors read these offsets, so a failure is a warning. */
static void commit_offsets(struct scout *scout) {
    rd_kafka_topic_partition_list_t *offsets = atomic_exchange(&scout->offsets, NULL), *none = NULL;
    if (!offsets)
        return;
    int64_t deadline = steady_time() + PATIENCE;
    rd_kafka_resp_err_t code;
    while (is_coordinator_moving(code = try_commit(scout, offsets)) && steady_time() < deadline)
        poll(NULL, 0, MOMENT); /* not link_wait(), since the last commit follows the link's end */
    if (code && code != scout->group_error)
        weir_log(scout->client->link->host, WEIR_WARNING, "cannot commit offsets to group '%s': %s",
                 scout->group, rd_kafka_err2str(code));
    scout->group_error = code;
    if (!code || !atomic_compare_exchange_strong(&scout->offsets, &none, offsets))
        drop_list(offsets);
}

static void session(void *data) {
    struct scout *scout = data;
    struct link *link = scout->client->link;
    for (int64_t due = 0; !link->closing;) {
        if (steady_time() >= due) {
            if (!survey(scout))
                return;
            commit_offsets(scout);
            due = steady_time() + SURVEY_INTERVAL;
        }
        eventfd_t rings;
        int64_t wait = due - steady_time();
        if (link_wait(link, scout->bell, POLLIN, wait > 0 ? (int)wait : 0) > 0 &&
            !eventfd_read(scout->bell, &rings) && !client_find_ends(scout->client, scout->known))
            return;
    }
    commit_offsets(scout);
}

weir_status scout_start(struct scout *scout) {
    struct link *link = scout->client->link;
    scout->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (scout->bell < 0)
        return weir_fail(link->host, "cannot make an eventfd: %s", strerror(errno));
    scout->known = rd_kafka_topic_partition_list_new(0);
    scout->told = -1;
    link_start(link, session, scout);
    return WEIR_OK;
}

void scout_close(struct scout *scout) {
    if (!scout->known)
        return;
    close(scout->bell);
    drop_list(scout->known);
    drop_list(scout->news);
    drop_list(scout->offsets);
}

rd_kafka_topic_partition_list_t *scout_news(struct scout *scout) {
    return atomic_exchange(&scout->news, NULL);
}

void scout_commit(struct scout *scout, rd_kafka_topic_partition_list_t *offsets) {
    drop_list(offsets->cnt ? atomic_exchange(&scout->offsets, offsets) : offsets);
}

void scout_rouse(struct scout *scout) {
    eventfd_write(scout->bell, 1);
}

#include "scout.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "positions.h"

/* Well within the usual out_of_order, so that a new partition's first records are not late. */
enum {
    SURVEY_INTERVAL = 1000
};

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
    for (; topic->found < facts.partitions; topic->found++)
        if (partition_is_own(weir_about(scout->client->link->host), scout->topic_count,
                             (uint32_t)(topic - scout->topics), topic->found))
            rd_kafka_topic_partition_list_add(scout->known, topic->name, topic->found);
    return true;
}

/* While no topic is there, every shard holds the watermark back, as one machine would. */
static void note_if_spare(struct scout *scout) {
    bool is_spare = false;
    for (size_t i = 0; !scout->known->cnt && i < scout->topic_count; i++)
        is_spare |= scout->topics[i].found > 0;
    if (atomic_exchange(&scout->is_spare, is_spare) != is_spare)
        weir_wake(scout->client->link->host);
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
    note_if_spare(scout);
    /* News that still waits is not replaced: the first must be told apart from the rest. */
    if ((first || scout->follows) && scout->told < scout->known->cnt && !scout->news) {
        scout->told = scout->known->cnt;
        scout->news = rd_kafka_topic_partition_list_copy(scout->known);
        weir_wake(client->link->host);
    }
    return true;
}

static void session(void *data) {
    struct scout *scout = data;
    struct link *link = scout->client->link;
    for (int64_t due = 0; !link->closing;) {
        if (steady_time() >= due) {
            if (!survey(scout))
                return;
            group_commit(scout->group);
            due = steady_time() + SURVEY_INTERVAL;
        }
        eventfd_t rings;
        int64_t wait = due - steady_time();
        if (link_wait(link, scout->bell, POLLIN, wait > 0 ? (int)wait : 0) > 0 &&
            !eventfd_read(scout->bell, &rings) && !client_find_ends(scout->client, scout->known))
            return;
    }
    group_commit(scout->group);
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
    drop_partitions(scout->known);
    drop_partitions(scout->news);
}

rd_kafka_topic_partition_list_t *scout_news(struct scout *scout) {
    return atomic_exchange(&scout->news, NULL);
}

void scout_rouse(struct scout *scout) {
    eventfd_write(scout->bell, 1);
}

#include "targets.h"

#include <search.h>
#include <stdlib.h>

#include "shared/bytes.h"

enum {
    MOST_KNOWN = 4096, /* topics, since records may name ever new ones */
    MEMORY = 60000,    /* milliseconds, after which a topic may have other limits */
};

static int compare_names(const void *a, const void *b) {
    weir_text first = ((const struct target *)a)->name, second = ((const struct target *)b)->name;
    if (first.size != second.size)
        return first.size < second.size ? -1 : 1;
    return memcmp(first.data, second.data, first.size);
}

static struct target *find_or_add(struct targets *targets, weir_text name) {
    struct target **found = tfind(&(struct target){name}, &targets->tree, compare_names);
    if (found)
        return *found;
    struct target *target = reallocate(NULL, sizeof *target + name.size + 1);
    char *copy = memcpy(target + 1, name.data, name.size);
    copy[name.size] = '\0';
    *target = (struct target){{copy, name.size}};
    if (!tsearch(target, &targets->tree, compare_names))
        abort();
    targets->count++;
    return target;
}

struct target *target_of(struct targets *targets, const struct message *message) {
    weir_text name = message->topic.data ? message->topic : weir_str(targets->topic);
    if (!targets->last || !weir_text_equal(targets->last->name, name))
        targets->last = find_or_add(targets, name);
    return targets->last;
}

size_t message_size(const struct message *message) {
    return message->body.size + message->key.size + message->headers.size;
}

void target_learn(struct target *target, const struct message *message, bool for_size) {
    if (!for_size)
        target->needs_key = true;
    else if (!target->too_large || target->too_large > message_size(message))
        target->too_large = message_size(message);
    target->learnt = steady_time();
}

/* NULL if a message may name it. */
static const char *why_unusable(const struct targets *targets, weir_text name) {
    if (!is_topic_name(name))
        return TOPIC_RULE;
    if (weir_text_equal(name, weir_str(targets->reserved)))
        return "it holds the sink's markers";
    return name.size > 2 && memcmp(name.data, "__", 2) == 0 ? "such names are Kafka's own" : NULL;
}

static void check_name(const struct targets *targets, struct outbox *outbox,
                       struct parcel *parcel) {
    weir_text name = parcel->message.topic;
    if (!name.data && !targets->topic)
        outbox_refuse(outbox, parcel, "the record names no topic");
    if (!name.data || (targets->last && weir_text_equal(targets->last->name, name)))
        return;
    const char *why = why_unusable(targets, name);
    if (why)
        outbox_refuse(outbox, parcel, "cannot write to the topic that the record names: %s", why);
}

/* Asking is what makes a topic, if the broker is set to, so a new one is given a little time. */
static bool seek(struct target *target, struct client *producer, bool waits) {
    if (!target->first_sought)
        target->first_sought = steady_time();
    rd_kafka_topic_t *handle = rd_kafka_topic_new(producer->handle, target->name.data, NULL);
    struct topic_facts facts;
    bool answered =
        client_await_topic(producer, handle, waits ? target->first_sought + PATIENCE : 0, &facts);
    if (answered && !facts.error)
        target->handle = handle;
    else
        rd_kafka_topic_destroy(handle);
    target->error = answered ? facts.error : RD_KAFKA_RESP_ERR_NO_ERROR;
    return answered;
}

/* The sink's own topic is waited for. One that a record names must not hold up the rest. */
static bool check_topic(const struct targets *targets, struct outbox *outbox,
                        struct client *producer, const struct target *target,
                        struct parcel *parcel) {
    bool is_own = targets->topic && strcmp(target->name.data, targets->topic) == 0;
    if (is_own || !(target->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                    target->error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION || is_denial(target->error)))
        return client_cannot(producer, target->error, "write to topic '%s'", target->name.data);
    outbox_refuse(outbox, parcel, "cannot write to topic '%s': %s", target->name.data,
                  rd_kafka_err2str(target->error));
    return true;
}

static void check_limits(struct outbox *outbox, const struct target *target,
                         struct parcel *parcel) {
    size_t size = message_size(&parcel->message);
    if (target->too_large && size >= target->too_large)
        outbox_refuse(outbox, parcel, "a message of %zu bytes is too large for topic '%s'", size,
                      target->name.data);
    else if (target->needs_key && !parcel->message.key.data)
        outbox_refuse(outbox, parcel, "topic '%s' takes no message without a key",
                      target->name.data);
}

/* Asks for all new topics before it waits for any. */
static bool introduce(struct targets *targets, struct outbox *outbox, struct client *producer,
                      struct delivery *delivery) {
    int64_t now = steady_time();
    for (size_t i = 0; i < delivery->count; i++) {
        struct parcel *parcel = &delivery->parcels[i];
        check_name(targets, outbox, parcel);
        if (parcel->refused)
            continue;
        struct target *target = target_of(targets, &parcel->message);
        if (now - target->learnt > MEMORY)
            target->too_large = target->needs_key = 0;
        if (!target->first_sought && !seek(target, producer, false))
            return false;
    }
    return true;
}

bool targets_screen(struct targets *targets, struct outbox *outbox, struct client *producer,
                    struct delivery *delivery) {
    if (!introduce(targets, outbox, producer, delivery))
        return false;
    targets->round++;
    for (size_t i = 0; i < delivery->count; i++) {
        struct parcel *parcel = &delivery->parcels[i];
        if (parcel->refused)
            continue;
        struct target *target = target_of(targets, &parcel->message);
        if (!target->handle && target->round != targets->round && !seek(target, producer, true))
            return false;
        target->round = targets->round;
        if (target->handle)
            check_limits(outbox, target, parcel);
        else if (!check_topic(targets, outbox, producer, target, parcel))
            return false;
    }
    return true;
}

static void release(const void *node, VISIT visit, int depth) {
    struct target *target = *(struct target *const *)node;
    if (target->handle)
        rd_kafka_topic_destroy(target->handle);
    target->handle = NULL;
}

void targets_thin_out(struct targets *targets) {
    if (targets->count > MOST_KNOWN) {
        targets_release(targets);
        targets_free(targets);
    }
}

void targets_release(struct targets *targets) {
    twalk(targets->tree, release);
}

void targets_free(struct targets *targets) {
    tdestroy(targets->tree, free);
    *targets = (struct targets){targets->topic, targets->reserved};
}

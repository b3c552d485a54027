/* The topics that a sink writes to, and what it has learnt that they will not take. */
#ifndef KAFKA_TARGETS_H
#define KAFKA_TARGETS_H

#include "client.h"
#include "shared/outbox.h"

struct target {
    weir_text name;            /* ends in a NUL */
    rd_kafka_topic_t *handle;  /* of the present producer, once it has found the topic; or NULL */
    rd_kafka_resp_err_t error; /* why it has not */
    int64_t first_sought;
    uint64_t round; /* of screening, in which it was last sought */

    /* The broker refuses whole batches, and each costs a transaction. So for a while, messages like
     * one that it has refused are not sent. */
    size_t too_large; /* the least size that was, or 0 */
    bool needs_key;
    int64_t learnt;
};

struct targets {
    const char *topic;    /* for messages that name none; may be NULL */
    const char *reserved; /* a topic that no message may name */

    void *tree;
    size_t count;
    struct target *last;
    uint64_t round;
};

/* Finds each parcel's topic, and refuses those that have none or that their topic will not take. */
bool targets_screen(struct targets *targets, struct outbox *outbox, struct client *producer,
                    struct delivery *delivery);
/* Of a message that has passed that. */
struct target *target_of(struct targets *targets, const struct message *message);

size_t message_size(const struct message *message);
/* The broker has refused this message for its size, or else for having no key. */
void target_learn(struct target *target, const struct message *message, bool for_size);

/* Between deliveries: forgets all if there are too many. */
void targets_thin_out(struct targets *targets);
/* Before the producer closes. */
void targets_release(struct targets *targets);
void targets_free(struct targets *targets);

#endif

/* Reads a stream in order, from a place of our choice.
 *
 * The server's consumer is a temporary one that wants no acknowledgements, so it holds no position
 * and never repeats a message. Flow control lets it run at most 32 MB ahead. The library's ordered
 * consumer is much the same, but it passes over removed messages and a replaced stream in silence.
 */
#ifndef NATS_CONSUMER_H
#define NATS_CONSUMER_H

#include "client.h"

struct consumer {
    struct client *client;
    natsSubscription *subscription;
    uint64_t received;
    int64_t after; /* messages up to this time are passed over; 0 after the first arrival */
};

/* Where to start: at a sequence, or else after a time, or else at the beginning. */
struct reading {
    uint64_t from;
    int64_t after;
    const char *subject;
    bool headers_only;
};

/* A message, or with none, word that there is nothing more to give before `sequence`. */
struct arrival {
    natsMsg *message; /* the caller destroys it */
    uint64_t sequence;
    int64_t time; /* when the server stored it, in nanoseconds */
};

bool consumer_open(struct consumer *consumer, struct client *client, struct reading reading);
/* Whether or not it opened. */
void consumer_close(struct consumer *consumer);

/* Waits for an arrival; one comes at least every second. */
bool consumer_next(struct consumer *consumer, struct arrival *arrival);
/* How many messages have come and wait to be taken, those of the protocol included. Any that may
 * be passed over do not count. */
size_t consumer_waiting(const struct consumer *consumer);

#endif

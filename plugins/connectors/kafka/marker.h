/* The marker: the count of delivered messages, which is part of each of a sink's transactions.
 *
 * It is a message in partition 0 of a compacted topic. Its key is the sink's transactional id, and
 * its value is the count in digits.
 */
#ifndef KAFKA_MARKER_H
#define KAFKA_MARKER_H

#include "client.h"

struct marker {
    const char *topic;
    char key[64];
};

/* Makes the topic unless it is there. `reader` is a consumer, so the broker makes none unasked. */
bool marker_prepare(const struct marker *marker, struct client *reader);
/* Reads the last committed count, or leaves `count` as it is if there is none. `producer` has
 * settled its predecessor's transaction, and has the isolation level read_uncommitted. */
bool marker_read(const struct marker *marker, struct client *reader, struct client *producer,
                 uint64_t *count);
/* Queues a count in the producer's transaction. */
rd_kafka_resp_err_t marker_write(const struct marker *marker, struct client *producer,
                                 uint64_t count);

#endif

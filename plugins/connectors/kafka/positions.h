/* The source's state. */
#ifndef KAFKA_POSITIONS_H
#define KAFKA_POSITIONS_H

#include <weir.h>

/* How far one of Kafka's partitions has been read. */
struct position {
    uint32_t topic; /* among the option's */
    int32_t index;
    uint32_t partition; /* the host's, or 0 once it has ended */
    int64_t next;       /* RD_KAFKA_OFFSET_BEGINNING until the broker has named an offset */
    int64_t end;        /* not saved */
};

struct positions {
    struct position *items;
    size_t count;
    bool begun; /* so `start` has had its say, and a new partition is read whole */
};

/* Whether a partition is this shard's, of a source with so many topics. */
bool partition_is_own(const weir_facts *facts, size_t topic_count, uint32_t topic, int32_t index);

/* The others move. */
struct position *positions_add(weir_host *host, struct positions *positions, struct position added);
/* NULL if there is none. */
struct position *positions_find(const struct positions *positions, uint32_t topic, int32_t index);

/* Drops those that are other shards'. */
void positions_keep_own(weir_host *host, struct positions *positions, size_t topic_count);
weir_status positions_merge(void *self, weir_host *host, void *into, void *from);

/* For a weir_state_type. */
weir_value positions_save(void *self, weir_host *host, void *data);
weir_status positions_load(void *self, weir_host *host, void *data, weir_value saved);
void positions_drop(void *self, weir_host *host, void *data);

#endif

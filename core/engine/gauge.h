/* Measuring a stage of a watched pipeline as batches leave it. It is all under the engine's lock,
 * and counts from the engine's start, in nanoseconds. */
#ifndef ENGINE_GAUGE_H
#define ENGINE_GAUGE_H

#include "engine/batch.h"

struct account;
struct edge;
struct engine;

enum {
    LATENCY_BUCKETS = 10
};

/* The greatest latency that a bucket counts: 100 µs, and four times more in each. */
static inline int64_t latency_bound(size_t bucket) {
    return INT64_C(100000) << 2 * bucket;
}

struct latencies {
    uint64_t count, sum; /* of batches, from entering the pipeline to leaving the stage */
    uint64_t buckets[LATENCY_BUCKETS];
};

struct gauge {
    uint64_t waves, exit_times; /* that have passed, and the sum of when */
    uint64_t busy;
    struct latencies latencies;
    struct mark mark;
    uint64_t *sent; /* by port: in all, then after each of the latest waves */
    struct probe *probe;
    VECTOR(struct sampler) samplers; /* its own, and those of the sinks that read it */
    struct field **place;            /* latitude, longitude and key, if its records are tracked */
    size_t key_count;
};

/* Once the engine has its steps. */
void gauges_start(struct engine *engine);
void gauge_free(struct gauge *gauge);
void gauge_pass(struct account *account, const struct batch *batch, int64_t now);

struct edge_reading {
    uint64_t sent, pending;
    /* Grows with time, as fast as the clock if all the waves that may be in flight wait here. */
    double pressed;
};

struct edge_reading gauge_edge(const struct account *to, struct edge edge, int64_t now);

void gauge_offer(weir_api *api);

#endif

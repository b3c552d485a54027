/* A tenant's counts at one instant; on a worker, the sums over its tasks.
 * Rates come from two such readings. */
#ifndef ADMIN_READING_H
#define ADMIN_READING_H

#include "admin/tenant.h"

struct stage_reading {
    struct counts counts;
    struct latencies latencies;
    struct mark mark;
    uint64_t busy, state_size, backlog, done, total;
    struct edge_reading *inputs;
    size_t shards; /* that it is the sum of */
    bool has_keys;
};

struct clock_reading {
    int64_t quiet;
    bool behind;
};

struct run_reading {
    struct arena arena;
    uint64_t engines;             /* tells one set of started engines from another; 0 for none */
    int64_t time;                 /* in nanoseconds */
    struct clock_reading *clocks; /* of each of those */
    size_t clock_count;
    struct stage_reading *stages;
};

/* All zero. Follow it with arena_free(). */
void reading_begin(struct run_reading *reading, const struct tenant *tenant);
/* Adds the engine that the tour is at. */
void reading_add(struct run_reading *reading, const struct tour *tour);
/* Both, for all its engines. For between tenant_enter() and tenant_leave(). */
void reading_take(struct run_reading *reading, struct tenant *tenant);

/* Those of a tenant that later ones are compared with. */
struct readings;

void readings_free(struct readings *readings);
/* Sees to it that each has a recent one, which takes a moment if it has not been asked lately. */
void readings_prepare(struct tenant *const *tenants, size_t count);
/* Between tenant_enter() and tenant_leave(): takes a reading, and gives the one to compare it with,
 * which may be the same. */
const struct run_reading *readings_take(struct tenant *tenant, struct run_reading *now);

#endif

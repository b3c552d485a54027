/* An engine's counts at one instant. Rates come from two such readings. */
#ifndef ADMIN_READING_H
#define ADMIN_READING_H

#include "admin/tenant.h"

struct stage_reading {
    struct counts counts;
    struct latencies latencies;
    struct mark mark;
    uint64_t busy, state_size, backlog, done, total;
    struct edge_reading *inputs;
};

struct run_reading {
    struct arena arena;
    int64_t engine, time; /* when that was made, and when this was; in nanoseconds */
    int64_t quiet;
    bool behind;
    struct stage_reading *stages;
};

/* `engine` may be NULL, which reads as zero. */
void reading_take(struct run_reading *reading, const struct plan *plan, struct engine *engine);

/* Those of a tenant that later ones are compared with. */
struct readings;

void readings_free(struct readings *readings);
/* Sees to it that each has a recent one, which takes a moment if it has not been asked lately. */
void readings_prepare(struct tenant *const *tenants, size_t count);
/* Between tenant_enter() and tenant_leave(): takes a reading, and gives the one to compare it with,
 * which may be the same. */
const struct run_reading *readings_take(struct tenant *tenant, struct engine *engine,
                                        struct run_reading *now);

#endif

#include <errno.h>

#include "crew.h"
#include "shared/steady_time.h"

enum {
    MOST_REPLICAS = 256,
    USUAL_IDLE = 5000,
    /* Until their time is known: enough for a small input to be one batch, or to keep many busy. */
    FIRST_BATCH = 64,
    FIRST_SHARED_BATCH = 8,
    BATCH_TIME = 250,
    /* Batches may take longer where a fixed cost would otherwise be over a quarter of that. */
    OVERHEAD_FACTOR = 4,
};

static bool read_count(weir_host *host, weir_value value, int64_t least, int64_t *count) {
    weir_value number = weir_number(host, value);
    *count = number.integer;
    return number.type == WEIR_INT && *count >= least && *count <= MOST_REPLICAS;
}

static weir_status read_bound(struct pool *pool, weir_host *host, weir_text name,
                              weir_value value) {
    if (weir_text_equal(name, weir_str("min")))
        return read_count(host, value, 0, &pool->min)
                   ? WEIR_OK
                   : weir_mistake(host, "replicas.min", "replicas: min is a number from 0 to %d",
                                  MOST_REPLICAS);
    if (weir_text_equal(name, weir_str("max")))
        return read_count(host, value, 1, &pool->max)
                   ? WEIR_OK
                   : weir_mistake(host, "replicas.max", "replicas: max is a number from 1 to %d",
                                  MOST_REPLICAS);
    if (weir_text_equal(name, weir_str("idle")))
        return weir_duration_parse(host, weir_to_text(host, value), &pool->idle)
                   ? WEIR_OK
                   : weir_mistake(host, "replicas.idle", "replicas: idle: %s", weir_error(host));
    return weir_mistake(host, "replicas", "replicas has min, max and idle, and no \"%.*s\"",
                        (int)name.size, name.data);
}

static weir_status read_replicas(struct pool *pool, weir_host *host) {
    weir_value replicas = pool->replicas ? *pool->replicas : weir_int(1);
    pool->idle = USUAL_IDLE;
    if (replicas.type != WEIR_RECORD) {
        if (!read_count(host, replicas, 1, &pool->max))
            return weir_mistake(host, "replicas",
                                "replicas: give a number from 1 to %d, or { min = 0; max = 8; }",
                                MOST_REPLICAS);
        pool->min = pool->max;
        return WEIR_OK;
    }
    const weir_record *bounds = replicas.record;
    for (size_t i = 0; i < bounds->shape->count; i++)
        if (read_bound(pool, host, bounds->shape->names[i], bounds->values[i]) != WEIR_OK)
            return WEIR_FATAL;
    if (!pool->max)
        pool->max = pool->min ? pool->min : 1;
    return pool->min <= pool->max ? WEIR_OK
                                  : weir_mistake(host, "replicas", "replicas: min is above max");
}

weir_status pool_configure(struct pool *pool, weir_host *host, weir_setup *setup,
                           const struct protocol *protocol, void *self) {
    pool->protocol = protocol;
    pool->self = self;
    pool->overhead = -1;
    if (read_replicas(pool, host) != WEIR_OK)
        return WEIR_FATAL;
    setup->traits |= WEIR_PARALLEL | WEIR_BLOCKS;
    setup->concurrency = (uint32_t)pool->max;
    setup->first_batch = pool->max == 1 ? FIRST_BATCH : FIRST_SHARED_BATCH;
    return program_configure(&pool->program, host);
}

weir_status pool_open(struct pool *pool, weir_host *host) {
    void **shared = weir_shared(host);
    if (!*shared) {
        program_open(&pool->program, host);
        pool->crew = crew_new(pool);
        if (!pool->crew)
            return weir_fail(host, "cannot start a thread: %s", strerror(errno));
        *shared = pool;
    }
    pool->first = *shared;
    return WEIR_OK;
}

void pool_close(struct pool *pool) {
    if (pool->crew)
        crew_free(pool->crew);
    inquest_close(&pool->inquest, &pool->program, pool->program.host);
    program_close(&pool->program);
}

/* One call of process(). */
struct errand {
    struct pool *pool;
    weir_host *host;
    struct replica *replica;
    const weir_row *rows;
    size_t attempts;
    int64_t time; /* that they took */
};

static struct attempt attempt(void *data, size_t first, size_t count) {
    struct errand *errand = data;
    struct pool *pool = errand->pool;
    struct crew *crew = pool->first->crew;
    struct replica *replica = errand->replica;
    errand->attempts++;
    if (replica->child.running && child_has_ended(&replica->child)) {
        crew_stop(crew, replica, 0);
        return (struct attempt){0, &replica->child, true};
    }
    if (!replica->child.running && !crew_start(crew, replica))
        return (struct attempt){0, &replica->child, true};
    replica->untouched = false;
    replica->has_worked = true;
    int64_t start = steady_time();
    size_t answered =
        pool->protocol->exchange(pool->self, errand->host, replica, errand->rows + first, count);
    errand->time += steady_time() - start;
    if (answered < count) {
        child_blame(&replica->child, "stopped answering");
        crew_stop(crew, replica, 0);
    }
    return (struct attempt){answered, &replica->child, replica->untouched};
}

static void reject(void *data, size_t index, const char *reason) {
    const struct errand *errand = data;
    const struct pool *pool = errand->pool;
    if (pool->protocol->reject)
        pool->protocol->reject(pool->self, errand->host, &errand->rows[index], reason);
    else
        weir_reject(errand->host, &errand->rows[index], "%s", reason);
}

weir_status pool_rehearse(struct pool *pool, weir_host *host) {
    if (!pool->crew || !pool->min)
        return WEIR_OK;
    struct errand errand = {pool, host, crew_borrow(pool->crew), &(weir_row){0}};
    const struct child *child;
    while (!(child = attempt(&errand, 0, 0).child)->running &&
           program_pause(&pool->program, program_failed(&pool->program, child->fate)))
        continue;
    bool is_ready = child->running;
    crew_return(pool->crew, errand.replica);
    return is_ready ? WEIR_OK : WEIR_FATAL;
}

/* Two batches of unlike sizes tell what part of their time is fixed, as a program's start is. */
static void estimate_overhead(struct pool *pool, struct timing latest) {
    bool is_larger = latest.rows > pool->compared.rows;
    struct timing small = is_larger ? pool->compared : latest;
    struct timing large = is_larger ? latest : pool->compared;
    if (2 * large.rows < 3 * small.rows)
        return;
    pool->compared = latest;
    if (!small.rows)
        return;
    int64_t fixed = (small.time * large.rows - large.time * small.rows) / (large.rows - small.rows);
    pool->overhead = fixed < 0 ? 0 : fixed < small.time ? fixed : small.time;
}

static void set_pace(const struct errand *errand, size_t count) {
    struct pool *pool = errand->pool;
    if (errand->attempts == 1)
        estimate_overhead(pool, (struct timing){(int64_t)count, errand->time});
    int64_t allowed = pool->overhead * OVERHEAD_FACTOR;
    double load = (double)errand->time / (double)(allowed > BATCH_TIME ? allowed : BATCH_TIME);
    /* There must be a second size to compare. */
    if (pool->overhead < 0 && load > 0.5 && load < 2)
        load = 0.5;
    weir_pace(errand->host, count, load);
}

weir_status pool_process(struct pool *pool, weir_host *host, const weir_row *rows, size_t count) {
    struct pool *first = pool->first;
    struct errand errand = {pool, host, crew_borrow(first->crew), rows};
    struct hearing hearing = {&pool->inquest, &first->program, host, attempt, reject, &errand};
    bool done = !weir_abandoned(host) && inquest_hold(&hearing, count);
    crew_return(first->crew, errand.replica);
    if (done)
        set_pace(&errand, count);
    return done ? WEIR_OK : WEIR_FATAL;
}

#include "engine/budget.h"

#include <sys/resource.h>

#include "base/units.h"

#define ADVICE "give it a `ttl` or an `out_of_order`, or raise its `max_state`"

size_t budget_default(void) {
    uint64_t memory = uv_get_total_memory(), allowed = uv_get_constrained_memory();
    if (allowed)
        memory = LESSER(memory, allowed);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        memory = LESSER(memory, limit.rlim_cur);
    /* The rest is for batches, and for a checkpoint while it is written. */
    return (size_t)LESSER(memory / 10 * 6, SIZE_MAX);
}

static const struct account *largest(const struct engine *engine) {
    const struct account *found = engine->accounts;
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++)
        if (!engine->accounts[i].stage->rules.max_state &&
            (found->stage->rules.max_state || engine->accounts[i].state_size > found->state_size))
            found = &engine->accounts[i];
    return found;
}

void budget_update(struct account *account, struct context *context, size_t *counted) {
    struct engine *engine = account->engine;
    size_t size = store_size(context->store), growth = size - *counted;
    if (!growth)
        return;
    *counted = size;
    size_t own = atomic_fetch_add(&account->state_size, growth) + growth;
    int64_t limit = account->stage->rules.max_state;
    if (limit && own > (uint64_t)limit)
        context_fail(context, "its state has outgrown %s; " ADVICE, size_text(limit).text);
    if (limit)
        return;
    engine->state_size += growth;
    if (atomic_fetch_add(&engine->setup.plan->scope->state_size, growth) + growth >
        engine->state_budget) {
        struct problem problem;
        problem_set(&problem, "%s: its state, of %zu MB, is about to exhaust the memory; " ADVICE,
                    largest(engine)->stage->name, largest(engine)->state_size >> 20);
        engine_fail(engine, OUTCOME_FAILED, problem.text);
    }
}

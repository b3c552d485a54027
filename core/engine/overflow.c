#include "engine/overflow.h"

#include <inttypes.h>

#include "engine/barrier.h"
#include "io/disk.h"
#include "state/spill.h"

/* What a stage holds in memory at most. Beyond this, merging runs is quicker than the heap. */
enum {
    LARGEST_HEAP = 64 << 20
};

static void need_spill(struct lane *lane) {
    const struct engine *engine = lane->step.engine;
    struct reorder *reorder = &lane->store->reorder;
    if (reorder->spill)
        return;
    const char *name =
        arena_printf(&lane->context->lasting, SPILL_PREFIX "%" PRIu64 "-%zu-%zu",
                     engine->first_checkpoint, lane->step.account->stage->index, lane->index);
    reorder->spill = spill_new(lane->context, engine->setup.plan->state_folder, name, lane->owns);
}

/* Only an input that ends and has no watermark yet spills: nothing needs its rows before their
 * turn, and the files can go when the run is over. */
void overflow_check(struct lane *lane) {
    const struct stage *stage = lane->step.account->stage;
    size_t budget =
        stage->rules.max_state ? (size_t)stage->rules.max_state : lane->step.engine->state_budget;
    if (lane->watermark != WEIR_TIME_START || stage->plan->endless ||
        lane->store->reorder.far_size * lane->count < LESSER(budget / 4, (size_t)LARGEST_HEAP))
        return;
    need_spill(lane);
    reorder_spill(lane->store);
}

void overflow_save(struct lane *lane, struct barrier *barrier) {
    struct context *context = lane->context;
    struct spill *spill = lane->store->reorder.spill;
    weir_value runs = spill ? spill_save(spill, context->scratch, lane->watermark) : weir_null();
    if (!runs.size)
        return;
    barrier_note_spilled(barrier, context->facts.stage, runs);
    if (spill->size == spill->synced_size)
        return;
    const char *path = path_from(context->scratch, spill->folder, spill->name);
    if (!barrier_sync(barrier, spill->file, path, &context->refusal) ||
        (!spill->synced_size && !disk_sync_folder(spill->folder, &context->refusal)))
        context_fail(context, "%s", context->refusal.text);
    spill->synced_size = spill->size;
}

void overflow_restore(struct lane *lane, weir_value spilled) {
    if (!spilled.size)
        return;
    need_spill(lane);
    spill_restore(lane->store->reorder.spill, spilled, lane->watermark, lane->index == 0);
    reorder_find_first(&lane->store->reorder);
}

#include "engine/transform.h"

#include "engine/keying.h"
#include "engine/lane.h"
#include "engine/merge.h"

bool transform_is_plain(const struct stage *stage) {
    const weir_plugin *plugin = stage->parts[PART_MAIN].plugin;
    return stage_has(stage, WEIR_PARALLEL) && !stage_has(stage, WEIR_WAITS) &&
           !stage->rules.key.count &&
           !(stage->kind == WEIR_SINK && (plugin->prepare || plugin->commit));
}

bool stage_reads_marks(const struct stage *stage) {
    return stage->rules.ttl || stage->passes_marks ||
           (stage->kind == WEIR_TRANSFORM && !transform_is_plain(stage));
}

static struct batch *run_plain(struct step *step, struct context *context, struct batch *input) {
    if (!input->rows.count)
        return batch_after(input);
    struct instance *instance = context_head(context);
    struct batch *out = context_direct(context, batch_after(input));
    if (step->account->stage->kind == WEIR_TRANSFORM)
        VECTOR_RESERVE(out->rows, input->rows.count);
    context->turn.position = input->rows.items->position;
    context->turn.time = input->rows.items->time;
    out->rows_taken = input->rows.count;
    context_check(context, instance->plugin->process(instance->self, &instance->host,
                                                     input->rows.items, input->rows.count));
    return out;
}

/* Cuts batches up, so that a plugin that blocks can work on the rows of one at the same time. */
struct splitter {
    struct step step;
    size_t next_row, pieces;
};

static struct batch *split(struct step *step, struct context *context, struct batch *none) {
    struct splitter *splitter = (struct splitter *)step;
    struct inlet *inlet = step->inlets;
    if (!splitter->next_row)
        inlet->current = batch_port(inlet->current, inlet->port);
    size_t count = inlet->current->rows.count;
    struct batch *piece = batch_view(batch_retain(inlet->current));
    if (count) {
        piece->rows.items += splitter->next_row;
        size_t wanted = step->account->batch_size;
        piece->rows.count =
            LESSER(wanted ? wanted : count / splitter->pieces / 4 + 1, count - splitter->next_row);
        splitter->next_row += piece->rows.count;
    }
    if (splitter->next_row < count) {
        piece->partial = true;
        /* A mark belongs with the piece that has the rows up to it. */
        uint32_t next = inlet->current->rows.items[splitter->next_row].position;
        while (piece->marks.count && piece->marks.items[piece->marks.count - 1].position >= next)
            piece->marks.count--;
    }
    while (piece->marks.count && piece->rows.count &&
           piece->rows.items != inlet->current->rows.items &&
           piece->marks.items->position < piece->rows.items->position) {
        piece->marks.items++;
        piece->marks.count--;
    }
    if (splitter->next_row == count) {
        batch_release(inlet->current);
        inlet->current = NULL;
        splitter->next_row = 0;
    }
    return piece;
}

static const struct step_type plain = {run_plain}, splitting = {split, .resumable = true};

static struct step *plain_new(struct account *account, struct outlet input) {
    struct engine *engine = account->engine;
    bool blocks = stage_has(account->stage, WEIR_BLOCKS);
    size_t seats = engine->setup.threads;
    if (blocks) {
        const weir_setup *setup = &account->stage->parts[PART_MAIN].setup;
        seats = setup->concurrency ? setup->concurrency
                                   : (size_t)GREATER(account->stage->rules.concurrency, 1);
        account->batch_size = setup->first_batch;
        engine->pace.steered |= setup->first_batch != 0;
        struct splitter *splitter = step_new(engine, account, &splitting, sizeof *splitter, 1, 1);
        splitter->pieces = seats;
        step_connect(&splitter->step, 0, input);
        input = (struct outlet){&splitter->step, ANY_PORT};
        /* A stage that takes whole waves needs one for each seat. */
        engine->wave_limit = setup->first_batch ? engine->wave_limit + seats - 1
                                                : GREATER(engine->wave_limit, seats);
    }
    struct step *step = step_for_part(account, &plain, sizeof *step, input, PART_MAIN, seats);
    step->blocks = blocks;
    return step;
}

struct step *transform_new(struct account *account, struct outlet input) {
    const struct stage *stage = account->stage;
    if (transform_is_plain(stage))
        return plain_new(account, input);
    size_t count = 1;
    if (stage->rules.key.count && stage->kind == WEIR_TRANSFORM &&
        !stage_has(stage, WEIR_SINGLE | WEIR_WAITS))
        count = LESSER(account->engine->setup.threads, (size_t)GROUP_COUNT);
    if (lane_goes_one_by_one(account))
        input = (struct outlet){keying_new(account, input, count), ANY_PORT};
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(account->keepers) = lane_new(account, input, i, count);
    return merge_lanes(account);
}

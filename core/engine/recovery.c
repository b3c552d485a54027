#include "engine/recovery.h"

#include "engine/barrier.h"

bool space_has_state(weir_value space) {
    return value_member(space, "keys").integer || value_member(space, "spilled").size ||
           !weir_is_null(value_member(space, "token")) ||
           value_member(value_member(space, "lane"), "calls").size;
}

/* The steps that keep a space's state. */
struct keepers {
    struct account *account; /* NULL if there is no such stage */
    struct step *const *steps;
    size_t count;
    bool is_parser;
};

static struct keepers keepers_of(struct engine *engine, weir_text space) {
    weir_text name = space_stage(space);
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        struct account *account = &engine->accounts[i];
        if (text_is(name, account->stage->name))
            return name.size < space.size
                       ? (struct keepers){account, &account->parser, !!account->parser, true}
                       : (struct keepers){account, account->keepers.items, account->keepers.count};
    }
    return (struct keepers){0};
}

static bool refuse(struct engine *engine, weir_text space, const char *why) {
    struct problem problem;
    if (engine->setup.ties)
        problem_set(&problem, "%s. Undo the change, or drop all state with `weir cluster reset`",
                    why);
    else
        problem_set(
            &problem,
            "%s. Undo the change, or drop that state with: weir state reset %s %.*s --state %s",
            why, engine->setup.plan->path, (int)space.size, space.data,
            engine->setup.plan->state_folder);
    return engine_fail(engine, OUTCOME_REFUSED, problem.text);
}

static bool check_context(struct engine *engine, weir_text space, const struct context *context) {
    if (context->status == WEIR_OK)
        return true;
    struct problem problem;
    problem_set(&problem, "the saved state does not load: %s", context->failure.text);
    return refuse(engine, space, problem.text);
}

static bool restore_space(struct engine *engine, weir_text name, weir_value space) {
    struct keepers keepers = keepers_of(engine, name);
    weir_text was = weir_bytes(value_member(space, "definition"));
    const char *now = keepers.account ? keepers.account->stage->definition : "";
    if (keepers.account && !keepers.is_parser) {
        pthread_mutex_lock(&engine->lock);
        account_restore(keepers.account, value_member(space, "account"));
        pthread_mutex_unlock(&engine->lock);
    }
    if (keepers.count && (keepers.is_parser || text_is(was, now))) {
        for (size_t i = 0; i < keepers.count; i++) {
            struct context *context = step_context(keepers.steps[i]);
            context->facts.resumed = true;
            snapshot_prepare(context->store, space);
        }
        return true;
    }
    if (!space_has_state(space))
        return true;
    struct problem why;
    if (keepers.count)
        problem_set(&why, "%.*s: its state was saved for `%.*s`, and it is now `%s`", SHOWN(name),
                    (int)was.size, was.data, now);
    else
        problem_set(&why, "%.*s: it has saved state, and %s", SHOWN(name),
                    keepers.account ? "can no longer keep any" : "is no longer in the pipeline");
    return refuse(engine, name, why.text);
}

static bool load_block(void *data, const struct block *block, struct problem *problem) {
    struct engine *engine = data;
    struct keepers keepers = keepers_of(engine, block->space);
    if (!keepers.count || !snapshot_needs(engine->setup.notes, block))
        return true;
    struct context *context = step_context(keepers.steps[block->group % keepers.count]);
    snapshot_load(context->store, block);
    return check_context(engine, block->space, context);
}

bool recovery_restore(struct engine *engine) {
    weir_value notes = engine->setup.notes, stages = value_member(notes, "stages");
    if (stages.type != WEIR_RECORD)
        return true;
    const weir_shape *names = stages.record->shape;
    for (size_t i = 0; i < names->count; i++)
        if (!restore_space(engine, names->names[i], stages.record->values[i]))
            return false;
    struct problem problem = {""};
    if (!vault_read(engine->setup.vault, load_block, engine, &problem))
        return engine_fail(engine, OUTCOME_FAILED, problem.text);

    for (size_t i = 0; i < names->count; i++) {
        struct keepers keepers = keepers_of(engine, names->names[i]);
        for (size_t j = 0; j < keepers.count; j++) {
            struct step *step = keepers.steps[j];
            struct context *context = step_context(step);
            snapshot_loaded(context->store);
            if (context->facts.resumed && step->type->restore)
                step->type->restore(step, stages.record->values[i]);
            if (!check_context(engine, names->names[i], context))
                return false;
        }
    }
    engine->sequencer->type->restore(engine->sequencer, notes);
    return true;
}

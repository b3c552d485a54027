#include "run/run.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/units.h"
#include "engine/barrier.h"
#include "run/loader.h"
#include "run/stash.h"
#include "state/spill.h"

#define FIRST_BACKOFF INT64_C(100)
#define LONGEST_BACKOFF (30 * SECOND)

void run_init(struct run *run) {
    pilot_init(&run->pilot);
    rejects_init(&run->rejects, run->plan->state_folder);
    run->vault = (struct vault){.lock = -1, .notes = weir_null()};
}

void run_close(struct run *run) {
    rejects_free(&run->rejects);
    vault_close(&run->vault);
}

void run_free(struct run *run) {
    pilot_board(&run->pilot, NULL);
    run_close(run);
}

/* Whether each stage of a kind has one of the traits. */
static bool all_have(const struct plan *plan, weir_kind kind, uint32_t traits) {
    for (size_t i = 0; i < plan->stages.count; i++)
        if (plan->stages.items[i]->kind == kind && !stage_has(plan->stages.items[i], traits))
            return false;
    return true;
}

bool plan_can_resume(const struct plan *plan) {
    return plan->endless || all_have(plan, WEIR_SOURCE, WEIR_REPLAYS);
}

static bool is_in_phase(const struct run *run, const char *phase) {
    return text_is(weir_bytes(value_member(run->vault.notes, "phase")), phase);
}

/* Whether running it again, once it is over, would do no harm. */
static bool is_repeatable(const struct plan *plan) {
    return all_have(plan, WEIR_SINK, WEIR_REPEATABLE) && !plan->adds_to_output;
}

static bool declare_over(struct run *run) {
    struct arena arena = {0};
    weir_value notes =
        RECORD(&arena, {"phase", value_string(PHASE_OVER)}, {"time", weir_int(clock_wall())},
               {"repeatable", weir_bool(is_repeatable(run->plan))});
    bool published =
        vault_publish(&run->vault, notes, NULL, 0, run->vault.newest + 1, &run->failure);
    arena_free(&arena);
    return published;
}

static struct engine_setup setup_of(struct run *run) {
    bool resumes = is_in_phase(run, PHASE_RUNNING) || is_in_phase(run, PHASE_ENDING);
    return (struct engine_setup){run->plan,
                                 run->loop,
                                 &run->vault,
                                 resumes ? run->vault.notes : weir_null(),
                                 &run->rejects.collector,
                                 run->threads,
                                 run->drain || !plan_can_resume(run->plan),
                                 run->monitor,
                                 run->checkpointed,
                                 plan_can_resume(run->plan),
                                 run->ties};
}

static enum outcome attempt(struct run *run) {
    struct engine_setup setup = setup_of(run);
    pilot_board(&run->pilot, NULL);
    /* The slices of a plan share its settings and its catalog, which instances add to. */
    static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&building);
    struct engine *engine = engine_new(&setup);
    pthread_mutex_unlock(&building);
    pilot_board(&run->pilot, engine);
    enum outcome outcome =
        is_in_phase(run, PHASE_ENDING) ? engine_finish(engine) : engine_run(engine);
    run->failure = engine->failure;
    return outcome;
}

static uint64_t records_saved(const struct run *run) {
    uint64_t count = 0;
    for (size_t i = 0; i < run->plan->source_count; i++) {
        weir_value space = space_notes(run->vault.notes, run->plan->stages.items[i]->name);
        count += (uint64_t)value_member(value_member(space, "account"), "in").integer;
    }
    return count;
}

static enum outcome attempt_with_restarts(struct run *run) {
    int64_t restarts = 0;
    for (;;) {
        uint64_t saved = records_saved(run);
        enum outcome outcome = attempt(run);
        if (outcome != OUTCOME_RETRY)
            return outcome;
        restarts = records_saved(run) > saved ? 1 : restarts + 1;
        if (!all_have(run->plan, WEIR_SOURCE, WEIR_REPLAYS)) {
            problem_set(&run->failure, "%s; no restart, since a source cannot be read again",
                        run->failure.text);
            return OUTCOME_FAILED;
        }
        if (restarts > run->plan->restarts) {
            problem_set(&run->failure, "%s; giving up after %" PRId64 " restarts",
                        run->failure.text, run->plan->restarts);
            return OUTCOME_FAILED;
        }
        int64_t backoff = LESSER(FIRST_BACKOFF << LESSER(restarts - 1, 16), LONGEST_BACKOFF);
        plan_log(run->plan, LOG_WARNING, NULL, "%s; restarting from the last checkpoint in %s",
                 run->failure.text, duration_text(backoff).text);
        if (!pilot_pause(&run->pilot, backoff))
            return run->ties ? OUTCOME_RETRY : OUTCOME_FAILED;
        if (!rejects_rewind(&run->rejects, setup_of(run).notes, &run->failure))
            return OUTCOME_FAILED;
    }
}

static enum outcome run_with_tables(struct run *run) {
    const struct plan *plan = run->plan;
    struct engine_setup setup = setup_of(run);
    size_t count = is_in_phase(run, PHASE_ENDING) ? 0 : plan->tables.count;
    struct loader **loaders = NEW_ARRAY(struct loader *, count);
    for (size_t i = 0; i < count; i++)
        loaders[i] = loader_start(plan->tables.items[i], &setup, &run->rejects,
                                  !weir_is_null(setup.notes), &run->pilot);
    bool loaded = true;
    for (size_t i = 0; i < count; i++)
        loaded &= loader_wait(loaders[i]);
    rejects_keep_first(&run->rejects);
    enum outcome outcome = loaded ? attempt_with_restarts(run) : OUTCOME_STOPPED;
    for (size_t i = 0; i < count; i++)
        if (!loader_finish(loaders[i], &run->failure))
            outcome = OUTCOME_FAILED;
    free(loaders);
    return outcome;
}

static bool prepare_folder(struct run *run) {
    bool unresumable = is_in_phase(run, PHASE_RUNNING) && !plan_can_resume(run->plan);
    bool is_first = !run->has_run;
    run->has_run = true;
    if (((run->fresh && is_first) || unresumable) && !vault_discard(&run->vault, &run->failure))
        return false;
    if (run->fresh && is_first && !stash_discard_all(run->plan->state_folder, &run->failure))
        return false;
    weir_value notes = setup_of(run).notes;
    if (weir_is_null(notes))
        return rejects_file_away(run->rejects.path, run->plan->state_folder, "rejected",
                                 &run->failure);
    if (is_first && !run->ties)
        plan_log(run->plan, LOG_INFO, NULL, "resuming from the checkpoint of %s in %s",
                 time_text(value_member(notes, "time").integer).text, run->plan->state_folder);
    return rejects_rewind(&run->rejects, notes, &run->failure);
}

bool run_open(struct run *run) {
    return vault_open(&run->vault, run->rejects.folder, run->fresh ? VAULT_REPLACE : VAULT_WRITE,
                      &run->failure);
}

enum outcome run_execute(struct run *run) {
    const struct plan *plan = run->plan;
    if (run->vault.lock < 0 && !run_open(run))
        return OUTCOME_FAILED;
    if (is_in_phase(run, PHASE_CARRIED)) {
        problem_set(&run->failure,
                    "the state in %s has been carried into a cluster. Bring it back with `weir "
                    "cluster export`, or start over with --fresh",
                    plan->state_folder);
        return OUTCOME_REFUSED;
    }
    if (is_in_phase(run, PHASE_OVER) && !value_member(run->vault.notes, "repeatable").integer &&
        !is_repeatable(plan)) {
        plan_log(plan, LOG_WARNING, NULL,
                 "%s has already run to its end; give --fresh to run it again", plan->path);
        return OUTCOME_ENDED;
    }
    if (!prepare_folder(run))
        return OUTCOME_FAILED;
    if (weir_is_null(setup_of(run).notes))
        spill_delete_files(plan->state_folder);
    enum outcome outcome = run_with_tables(run);
    /* A task's manifest says that it is over, and its last checkpoint may yet be exported. */
    if (outcome == OUTCOME_ENDED && !run->ties && !declare_over(run))
        return OUTCOME_FAILED;
    if (outcome == OUTCOME_MISTAKEN && is_in_phase(run, PHASE_RUNNING) && is_repeatable(plan) &&
        !run->ties)
        vault_discard(&run->vault, &run->failure);
    if (weir_is_null(setup_of(run).notes))
        spill_delete_files(plan->state_folder);
    return outcome;
}

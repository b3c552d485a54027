/* weir replay */
#include "run/replay.h"
#include "cli/commands.h"
#include "engine/barrier.h"
#include "run/rejects.h"

/* Lines after the checkpoint of an unfinished run will come again when that run resumes. */
static bool drop_uncommitted(const struct vault *vault, struct problem *problem) {
    if (value_member(vault->notes, "rejected").type != WEIR_RECORD)
        return true;
    struct rejects rejects;
    rejects_init(&rejects, vault->folder);
    bool done = rejects_rewind(&rejects, vault->notes, problem);
    rejects_free(&rejects);
    return done;
}

static enum exit_status run_replay(const struct arguments *arguments, struct replay *replay) {
    struct plan_request request = arguments_request(arguments, replay->original->path);
    replay_request(replay, &request);
    struct plan *plan = load_or_complain(request);
    if (!plan)
        return EXIT_MISTAKE;
    struct problem problem;
    bool ended = false;
    if (!replay_begin(replay, &problem)) {
        plan_free(plan);
        return complain(EXIT_FAILED, "%s", problem.text);
    }
    enum exit_status status = run_plan(arguments, plan, &ended);
    return ended && !replay_end(replay, &problem) ? complain(EXIT_FAILED, "%s", problem.text)
                                                  : status;
}

/* A run that ends replaces its output at the end, and with it whatever a replay has added. */
static bool check_phase(const struct plan *plan, const struct vault *vault,
                        struct problem *problem) {
    weir_value phase = value_member(vault->notes, "phase");
    return plan->endless || phase.type != WEIR_TEXT || text_is(weir_bytes(phase), PHASE_OVER) ||
           FAIL(problem, "%s has not reached its end; finish it with weir run first", plan->path);
}

enum exit_status command_replay(const struct arguments *arguments) {
    struct plan *original =
        load_or_complain(arguments_request(arguments, arguments->words.items[0]));
    if (!original)
        return EXIT_MISTAKE;
    struct vault vault;
    struct replay replay = {0};
    struct problem problem;
    enum exit_status status;
    if (!vault_open(&vault, original->state_folder, VAULT_WRITE, &problem) ||
        !drop_uncommitted(&vault, &problem))
        status = complain(EXIT_FAILED, "%s", problem.text);
    else if (!check_phase(original, &vault, &problem) ||
             !replay_survey(&replay, original, &problem))
        status = complain(EXIT_MISTAKE, "%s", problem.text);
    else
        status = run_replay(arguments, &replay);
    replay_free(&replay);
    vault_close(&vault);
    plan_free(original);
    return status;
}

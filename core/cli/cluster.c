/* weir cluster */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cluster/carry.h"
#include "cluster/census.h"
#include "cluster/charter.h"
#include "cluster/ledger.h"
#include "cluster/roster.h"
#include "record/json_write.h"

#define PATIENCE (10 * SECOND)

enum {
    LOOK_INTERVAL = 100 /* milliseconds */
};

struct errand {
    const struct plan *plan;
    struct caller caller;
    struct arena arena;
    weir_value census;
};

static bool take_census(struct errand *errand) {
    const struct depot *depot = errand->caller.depot;
    return census_take(&errand->caller, &errand->arena, &errand->census) &&
           (!weir_is_null(errand->census) ||
            FAIL(&errand->caller.problem, "no worker has run a pipeline named \"%s\" at %s",
                 depot->pipeline, depot->server));
}

static bool show(struct errand *errand) {
    weir_buffer line = {0};
    json_write(&line, errand->census);
    puts(buffer_string(&line));
    free(line.data);
    return true;
}

static bool pause_sources(struct errand *errand) {
    if (!charter_pause(&errand->caller, true))
        return false;
    log_line(LOG_INFO, "paused the sources; waiting for the buffers to drain");
    for (;; poll(NULL, 0, LOOK_INTERVAL)) {
        arena_free(&errand->arena);
        if (!take_census(errand))
            return false;
        if (value_member(errand->census, "drained").integer)
            return true;
        if (!value_member(errand->census, "paused").integer)
            return FAIL(&errand->caller.problem, "it was resumed before it had drained");
        if (!value_member(errand->census, "workers").size) {
            log_line(LOG_WARNING, "the buffers drain only once a worker runs");
            return true;
        }
    }
}

static bool resume_sources(struct errand *errand) {
    return charter_pause(&errand->caller, false);
}

static bool print_rejected(struct errand *errand) {
    uint64_t count;
    return ledger_read_all(&errand->caller, value_member(errand->census, "parts"), STDOUT_FILENO,
                           "standard output", &count);
}

static bool import(struct errand *errand) {
    if (!carry_in(&errand->caller, errand->plan))
        return false;
    log_line(LOG_INFO, "carried the state in %s into the cluster; start its workers",
             errand->plan->state_folder);
    return true;
}

static bool export(struct errand *errand) {
    if (!carry_out(&errand->caller, errand->plan))
        return false;
    log_line(LOG_INFO, "carried the cluster's state into %s", errand->plan->state_folder);
    return true;
}

/* It needs no census, so that it works on damaged state too. */
static bool reset(struct errand *errand) {
    struct caller *caller = &errand->caller;
    if (!roster_is_empty(caller) || !depot_destroy(caller))
        return false;
    log_line(LOG_INFO, "dropped the state and the buffers of \"%s\"", caller->depot->pipeline);
    return true;
}

static const struct action {
    const char *name;
    bool (*run)(struct errand *errand);
    bool needs_census, needs_stages;
} actions[] = {
    {"status", show, true},
    {"pause", pause_sources, true},
    {"resume", resume_sources, true},
    {"rejected", print_rejected, true},
    {"import", import, .needs_stages = true},
    {"export", export, .needs_stages = true},
    {"reset", reset},
};

static enum exit_status perform(const struct action *action, const struct plan *plan,
                                const struct cluster_terms *terms) {
    struct depot depot;
    struct errand errand = {plan, {&depot, PATIENCE}};
    bool done = depot_open(&depot, terms->urls, terms->name ? terms->name : plan->name,
                           (struct listener){0}, &errand.caller.problem) &&
                (!action->needs_census || take_census(&errand)) && action->run(&errand);
    depot_close(&depot);
    arena_free(&errand.arena);
    return done ? EXIT_DONE : complain(EXIT_FAILED, "%s", errand.caller.problem.text);
}

enum exit_status command_cluster(const struct arguments *arguments) {
    const char *word = arguments->words.items[0];
    struct nearest nearest = {word};
    const struct action *action = actions;
    for (; action < actions + COUNT_OF(actions) && strcmp(action->name, word) != 0; action++)
        nearest_offer(&nearest, weir_str(action->name));
    if (action == actions + COUNT_OF(actions))
        return complain(EXIT_MISTAKE, "unknown action \"%s\"%s", word, nearest_hint(&nearest).text);
    if (!arguments->cluster.urls)
        return complain(EXIT_MISTAKE, "say where the cluster is, with --cluster nats://HOST:PORT");
    struct plan_request request = arguments_request(arguments, arguments->words.items[1]);
    request.only_settings = !action->needs_stages;
    struct plan *plan = load_or_complain(request);
    if (!plan)
        return EXIT_MISTAKE;
    enum exit_status status = perform(action, plan, &arguments->cluster);
    plan_free(plan);
    return status;
}

/* weir cluster */
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cluster/census.h"
#include "cluster/charter.h"
#include "cluster/manifest.h"
#include "record/json_write.h"
#include "run/rejects.h"

#define PATIENCE (10 * SECOND)

struct errand {
    const struct plan *plan;
    struct caller caller;
    struct arena arena;
    weir_value census;
};

static bool show(struct errand *errand) {
    weir_buffer line = {0};
    json_write(&line, errand->census);
    puts(buffer_string(&line));
    free(line.data);
    return true;
}

static bool pause_sources(struct errand *errand) {
    return charter_pause(&errand->caller, true);
}

static bool resume_sources(struct errand *errand) {
    return charter_pause(&errand->caller, false);
}

static bool print_rejected(struct errand *errand) {
    weir_value parts = value_member(errand->census, "parts");
    bool printed = true;
    for (const weir_value *part = parts.items; part < parts.items + parts.size; part++) {
        const char *name = arena_string(&errand->arena, weir_bytes(value_member(*part, "name")));
        for (int64_t shard = 0; printed && shard < value_member(*part, "tasks").integer; shard++) {
            struct manifest manifest;
            manifest_init(&manifest, &errand->caller, name, (size_t)shard);
            printed = manifest_read(&manifest) &&
                      mirror_read(&manifest.mirror, manifest_member(&manifest, "files"),
                                  REJECTS_FILE, STDOUT_FILENO, "standard output");
            manifest_free(&manifest);
        }
    }
    return printed;
}

/* It needs no census, so that it works on damaged state too. */
static bool reset(struct errand *errand) {
    struct caller *caller = &errand->caller;
    weir_value workers;
    if (!depot_keys(caller, BUCKET_WORKERS, &errand->arena, &workers))
        return false;
    if (workers.size)
        return FAIL(&caller->problem, "the worker %s still has a lease; stop all workers first",
                    workers.items->text);
    if (!depot_destroy(caller))
        return false;
    log_line(LOG_INFO, "dropped the state and the buffers of \"%s\"", caller->depot->pipeline);
    return true;
}

static const struct action {
    const char *name;
    bool (*run)(struct errand *errand);
    bool needs_census;
} actions[] = {
    {"status", show, true},
    {"pause", pause_sources, true},
    {"resume", resume_sources, true},
    {"rejected", print_rejected, true},
    {"reset", reset},
};

static bool take_census(struct errand *errand) {
    const struct depot *depot = errand->caller.depot;
    return census_take(&errand->caller, &errand->arena, &errand->census) &&
           (!weir_is_null(errand->census) ||
            FAIL(&errand->caller.problem, "no worker has run a pipeline named \"%s\" at %s",
                 depot->pipeline, depot->server));
}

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
    request.only_settings = true;
    struct plan *plan = load_or_complain(request);
    if (!plan)
        return EXIT_MISTAKE;
    enum exit_status status = perform(action, plan, &arguments->cluster);
    plan_free(plan);
    return status;
}

/* A Vertex: a Deployment of workers, scaled by what its Pipeline's status says of their parts. */
#include <inttypes.h>

#include "base/time_text.h"
#include "base/units.h"
#include "kubernetes/reconcile.h"
#include "kubernetes/workers.h"

struct view {
    struct arena *arena;
    const struct observed *observed;
    weir_value self, pipeline, deployment;
    weir_value pods; /* of the whole pipeline */
    int64_t replicas, ready;
    bool is_new; /* no worker of this revision has been ready yet */
};

/* What its parts call for. */
struct demand {
    bool is_known, has_source;
    int64_t workers, pending;
};

static bool is_in_phase(const struct view *view, const char *phase) {
    return reads(AT(view->pipeline, "status", "phase"), phase);
}

static bool must_stop(const struct view *view) {
    return is_in_phase(view, PHASE_FINISHED) || is_in_phase(view, PHASE_REMOVING);
}

static bool is_current(const struct view *view, weir_value pod) {
    return tree_equal(label_of(pod, REVISION_LABEL), AT(view->self, "spec", "revision"));
}

static bool is_own(const struct view *view, weir_value pod) {
    return is_current(view, pod) && tree_equal(label_of(pod, VERTEX_LABEL), name_of(view->self));
}

/* A Deployment waits only for its own old pods, and not for those of the other Vertices. */
static bool has_predecessors(const struct view *view) {
    EACH_ITEM (pod, view->pods)
        if (!is_current(view, pod))
            return true;
    return false;
}

static struct view view_of(struct arena *arena, const struct observed *observed) {
    const struct world *world = observed->world;
    weir_value self = observed->self, pipeline_name = AT(self, "spec", "pipeline");
    struct view view = {arena,
                        observed,
                        self,
                        find_object(world->of[PIPELINES], self, pipeline_name),
                        find_object(world->of[DEPLOYMENTS], self, name_of(self)),
                        live_workers(arena, world, self, pipeline_name),
                        int_in(AT(self, "spec", "replicas"))};
    EACH_ITEM (pod, view.pods)
        view.ready += is_own(&view, pod) && !is_being_deleted(pod) &&
                      reads(AT(condition_of(pod, "Ready"), "status"), "True");
    view.is_new = !tree_equal(AT(self, "status", "startedRevision"), AT(self, "spec", "revision"));
    return view;
}

/* Each worker takes a share of each part, so the neediest part decides. */
static struct demand demand_of(const struct view *view) {
    weir_value parts = AT(view->pipeline, "status", "parts"), own = AT(view->self, "spec", "parts");
    struct demand demand = {is_there(parts)};
    EACH_ITEM (part, parts) {
        if (is_there(own) && !has_item(own, AT(part, "name")))
            continue;
        int64_t workers = int_in(AT(part, "wantedWorkers"));
        if (is_true(AT(part, "heldUp")))
            workers = LESSER(workers, GREATER(view->replicas, 1));
        demand.workers = GREATER(demand.workers, workers);
        demand.pending += int_in(AT(part, "pending"));
        demand.has_source |= is_true(AT(part, "isSource"));
    }
    /* It takes a worker to make the parts known, to try an edit, and to finish draining. */
    if (!count_in(parts) || view->is_new || is_in_phase(view, PHASE_DRAINING))
        demand.workers = GREATER(demand.workers, 1);
    return demand;
}

/* When its count last changed, whoever changed it. */
static weir_value scaled_at(const struct view *view) {
    weir_value status = AT(view->self, "status");
    return tree_equal(AT(status, "desiredReplicas"), weir_int(view->replicas))
               ? AT(status, "lastScaleTime")
               : moment(view->arena, view->observed->now);
}

/* Since when it has had more workers than it needs. Only one that is at work can tell. */
static weir_value surplus_since(const struct view *view, struct demand demand) {
    if (!demand.is_known || demand.workers >= view->replicas || !view->ready)
        return weir_absent();
    return or_else(AT(view->self, "status", "surplusSince"),
                   moment(view->arena, view->observed->now));
}

static bool has_passed(const struct view *view, weir_value since, const char *seconds) {
    int64_t time, wait = int_in(AT(view->self, "spec", "scale", seconds)) * SECOND;
    return is_there(since) &&
           time_parse(&(struct time_style){0}, since, &time, &(struct problem){""}) &&
           view->observed->now - time >= wait;
}

static int64_t unbounded_count(const struct view *view, struct demand demand) {
    int64_t replicas = view->replicas;
    if (!demand.is_known)
        return replicas;
    /* With no worker, nobody sees what waits in a source. */
    bool should_look = demand.has_source && !is_in_phase(view, PHASE_PAUSED) &&
                       has_passed(view, scaled_at(view), "wakeSeconds");
    if (!replicas)
        return GREATER(demand.workers, (int64_t)should_look);
    bool may_grow = view->ready >= replicas && has_passed(view, scaled_at(view), "cooldownSeconds");
    bool may_shrink = has_passed(view, surplus_since(view, demand), "cooldownSeconds") &&
                      has_passed(view, scaled_at(view), "cooldownSeconds");
    return (demand.workers > replicas ? may_grow : may_shrink) ? demand.workers : replicas;
}

static int64_t next_count(const struct view *view, struct demand demand) {
    weir_value scale = AT(view->self, "spec", "scale");
    if (is_true(AT(scale, "disabled")))
        return view->replicas;
    if (must_stop(view))
        return 0;
    int64_t count = unbounded_count(view, demand);
    return LESSER(GREATER(count, int_in(AT(scale, "min"))), int_in(AT(scale, "max")));
}

static weir_value deployment_of(const struct view *view) {
    struct arena *arena = view->arena;
    weir_value self = view->self, spec = AT(self, "spec");
    weir_value selector = JSON(arena, "{'" VERTEX_LABEL "': $}", name_of(self));
    weir_value labels = JSON(arena, "{'" PIPELINE_LABEL "': $, @}", AT(spec, "pipeline"), selector);
    bool waits = must_stop(view) || has_predecessors(view);
    return child_object(
        arena, self, DEPLOYMENTS, name_of(self), labels,
        JSON(arena,
             "{'spec': {'replicas': $, 'strategy': {'type': 'Recreate'}, 'revisionHistoryLimit': 0,"
             " 'selector': {'matchLabels': $}, 'template': {'metadata': {'labels':"
             "  {'" MANAGER_LABEL "': '" MANAGER "', '" REVISION_LABEL "': $, @}}, 'spec': $}}}",
             weir_int(waits ? 0 : view->replicas), selector, AT(spec, "revision"), labels,
             AT(spec, "pod")));
}

static const char *trouble_of(const struct view *view) {
    if (view->observed->refusal)
        return view->observed->refusal;
    weir_value failure = condition_of(view->deployment, "ReplicaFailure");
    if (reads(AT(failure, "status"), "True"))
        return string_in(view->arena, AT(failure, "message"));
    const char *trouble = NULL;
    EACH_ITEM (pod, view->pods)
        if (!trouble && is_own(view, pod))
            trouble = worker_trouble(view->arena, pod);
    return trouble;
}

static struct finding judge(const struct view *view) {
    const char *trouble = trouble_of(view);
    if (trouble)
        return (struct finding){false, "Failing", trouble};
    if (has_predecessors(view))
        return (struct finding){false, "Updating", "waiting for the old workers to stop"};
    if (!view->replicas || must_stop(view))
        return (struct finding){true, "Idle"};
    return (struct finding){view->ready > 0, view->ready ? "Running" : "Starting",
                            arena_printf(view->arena,
                                         "%" PRId64 " of %" PRId64 " workers are ready",
                                         view->ready, view->replicas)};
}

static weir_value status_of(const struct view *view, struct demand demand) {
    struct arena *arena = view->arena;
    weir_value self = view->self;
    return JSON(
        arena,
        "{'observedGeneration': $, 'selector': $, 'replicas': $, 'readyReplicas': $,"
        " 'desiredReplicas': $, 'pending': $, 'lastScaleTime': $, 'surplusSince': $,"
        " 'startedRevision': $, 'conditions': [$]}",
        AT(self, "metadata", "generation"), TEXT(arena, VERTEX_LABEL "=%.*s", SPELT(name_of(self))),
        weir_int(int_in(AT(view->deployment, "status", "replicas"))), weir_int(view->ready),
        weir_int(view->replicas), demand.is_known ? weir_int(demand.pending) : weir_absent(),
        scaled_at(view), surplus_since(view, demand),
        view->ready ? AT(self, "spec", "revision") : AT(self, "status", "startedRevision"),
        condition(arena, view->observed, "Ready", judge(view)));
}

struct wanted reconcile_vertex(struct arena *arena, const struct observed *observed) {
    struct view view = view_of(arena, observed);
    if (is_being_deleted(view.self) || !is_owned_by(view.self, view.pipeline))
        return (struct wanted){0};
    struct demand demand = demand_of(&view);
    int64_t count = next_count(&view, demand);
    if (count != view.replicas)
        return (struct wanted){.patch = JSON(arena, "{'spec': {'replicas': $}}", weir_int(count))};
    return (struct wanted){JSON(arena, "[$]", deployment_of(&view)),
                           .status = status_of(&view, demand)};
}

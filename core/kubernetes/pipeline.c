/* A Pipeline: checked, given Vertices, watched, and at last removed from JetStream. */
#include "kubernetes/reconcile.h"
#include "kubernetes/visit.h"
#include "kubernetes/workers.h"

#define FINALIZER API_GROUP "/buffers"

struct view {
    struct arena *arena;
    const struct observed *observed;
    weir_value self, service, vertices;
    struct release release;
    weir_value verdict; /* on this release, if it has been given */
    weir_value report;  /* of the last visit, while the BufferService is ready */
    weir_value census;
    bool is_served; /* its BufferService is ready */
    bool is_held;   /* by the finalizer, which comes before any worker */
};

static bool has_finalizer(weir_value object, const char *name) {
    return has_item(AT(object, "metadata", "finalizers"), value_string(name));
}

static weir_value finalizer_patch(const struct view *view, bool holds) {
    weir_value names = weir_array(NULL, 0);
    EACH_ITEM (name, AT(view->self, "metadata", "finalizers"))
        if (!reads(name, FINALIZER))
            names = with_item(view->arena, names, name);
    return JSON(view->arena, "{'metadata': {'finalizers': [@, $]}}", names,
                holds ? value_string(FINALIZER) : weir_absent());
}

static struct view view_of(struct arena *arena, const struct observed *observed) {
    weir_value self = observed->self;
    struct view view = {arena, observed, self, .is_held = has_finalizer(self, FINALIZER)};
    view.service =
        find_object(observed->world->of[BUFFER_SERVICES], self, AT(self, "spec", "bufferService"));
    view.is_served = reads(AT(condition_of(view.service, "Ready"), "status"), "True");
    view.release = release_of(arena, self, login_of(arena, view.service), observed->image);
    view.report = view.is_served ? observed->answers[ERRAND_VISIT] : weir_absent();
    view.census = AT(view.report, "census");
    if (tree_equal(AT(observed->answers[ERRAND_CHECK], "revision"), view.release.revision))
        view.verdict = observed->answers[ERRAND_CHECK];
    if (is_true(AT(self, "spec", "skipCheck")))
        view.verdict = JSON(arena, "{'isSkipped': $}", weir_bool(true));
    EACH_ITEM (vertex, observed->world->of[VERTICES])
        if (is_owned_by(vertex, self))
            view.vertices = with_item(arena, view.vertices, vertex);
    return view;
}

static bool is_reached(const struct view *view) {
    return is_there(view->report) && !is_there(AT(view->report, "error"));
}

static bool deletes_by(const struct view *view, const char *policy) {
    return is_being_deleted(view->self) && reads(AT(view->self, "spec", "deletionPolicy"), policy);
}

/* Whether it is being deleted, and its workers have nothing left to do. */
static bool is_spent(const struct view *view) {
    return deletes_by(view, "Discard") ||
           (is_being_deleted(view->self) && is_reached(view) && is_drained(view->census));
}

/* Whether no worker runs, and none is about to. */
static bool is_deserted(const struct view *view) {
    const struct world *world = view->observed->world;
    if (!reads(AT(view->self, "status", "phase"), PHASE_REMOVING))
        return false;
    EACH_ITEM (vertex, view->vertices) {
        weir_value deployment = find_object(world->of[DEPLOYMENTS], vertex, name_of(vertex));
        if (is_there(deployment) &&
            (int_in(AT(deployment, "spec", "replicas")) || !has_current_status(deployment)))
            return false;
    }
    return !count_in(live_workers(view->arena, world, view->self, name_of(view->self)));
}

static weir_value visit_request(const struct view *view) {
    bool pauses = is_being_deleted(view->self) || is_true(AT(view->self, "spec", "paused"));
    return JSON(view->arena, "{'login': $, 'name': $, 'pauses': $, 'destroys': $, 'discards': $}",
                view->release.login, cluster_name(view->arena, view->self), weir_bool(pauses),
                weir_bool(is_spent(view) && is_deserted(view)),
                weir_bool(deletes_by(view, "Discard")));
}

static struct finding judge_file(const struct view *view) {
    struct arena *arena = view->arena;
    weir_value verdict = view->verdict, unchecked = AT(verdict, "unchecked");
    if (is_there(AT(verdict, "error")))
        return (struct finding){false, "CheckFailed", string_in(arena, AT(verdict, "error"))};
    if (is_there(AT(verdict, "mistake")))
        return (struct finding){false, "Mistake", string_in(arena, AT(verdict, "mistake"))};
    if (is_true(AT(verdict, "isSkipped")))
        return (struct finding){true, "NotChecked", "the check is left to the workers"};
    if (!count_in(unchecked))
        return (struct finding){true, "Checked"};
    return (struct finding){
        true, "PartlyChecked",
        arena_printf(arena, "only a worker can check %s", joined(arena, unchecked, ", "))};
}

/* Why JetStream cannot be asked, or NULL. */
static const char *obstacle(const struct view *view) {
    struct arena *arena = view->arena;
    const char *name = string_in(arena, AT(view->self, "spec", "bufferService"));
    weir_value why =
        or_else(AT(condition_of(view->service, "Ready"), "message"), value_string("it is new"));
    if (!is_there(view->service))
        return arena_printf(arena, "there is no BufferService \"%s\"", name);
    if (!view->is_served)
        return arena_printf(arena, "the BufferService \"%s\" is not ready: %.*s", name, SPELT(why));
    return is_reached(view) ? NULL : string_in(arena, AT(view->report, "error"));
}

static const char *parts_left_out(const struct view *view) {
    weir_value left = weir_absent();
    EACH_ITEM (part, AT(view->census, "parts")) {
        bool is_taken = false;
        EACH_ITEM (vertex, view->vertices) {
            weir_value parts = AT(vertex, "spec", "parts");
            is_taken |= !is_there(parts) || has_item(parts, AT(part, "name"));
        }
        if (!is_taken)
            left = with_item(view->arena, left, AT(part, "name"));
    }
    return joined(view->arena, left, ", ");
}

static struct finding judge_workers(const struct view *view) {
    struct arena *arena = view->arena;
    bool is_proven = count_in(view->vertices) && is_there(view->census);
    bool is_waking = false, is_idle = true;
    EACH_ITEM (vertex, view->vertices) {
        weir_value reason = AT(condition_of(vertex, "Ready"), "reason");
        bool is_current = has_current_status(vertex) &&
                          tree_equal(AT(vertex, "spec", "revision"), view->release.revision);
        if (is_current && reads(reason, "Failing"))
            return (struct finding){false, "Failing",
                                    string_in(arena, AT(condition_of(vertex, "Ready"), "message"))};
        is_proven &= (is_current && reads(reason, "Idle")) ||
                     tree_equal(AT(vertex, "status", "startedRevision"), view->release.revision);
        is_waking |= !reads(reason, "Idle") && !reads(reason, "Running");
        is_idle &= reads(reason, "Idle");
    }
    /* Waking from zero is routine, so it leaves the Pipeline ready. */
    if (!is_proven || is_waking)
        return (struct finding){is_proven, "Starting", "waiting for workers"};
    const char *left = parts_left_out(view);
    if (*left)
        return (struct finding){false, "Failing",
                                arena_printf(arena, "spec.vertices leaves out the parts %s", left)};
    if (is_true(AT(view->census, "paused")))
        return (struct finding){true, PHASE_PAUSED, "no source is read"};
    return (struct finding){true, is_idle ? "Idle" : "Running"};
}

static struct finding judge_deletion(const struct view *view) {
    struct finding workers = judge_workers(view);
    const char *hindrance = obstacle(view);
    if (!hindrance && is_spent(view))
        return (struct finding){false, PHASE_REMOVING, "waiting for the workers to stop"};
    if (!hindrance)
        hindrance = strcmp(workers.reason, "Failing") == 0 ? workers.message : "records still wait";
    return (struct finding){false, is_spent(view) ? PHASE_REMOVING : PHASE_DRAINING,
                            arena_printf(view->arena,
                                         "%s; to delete it now, set spec.deletionPolicy to %s",
                                         hindrance, obstacle(view) ? "Keep" : "Discard or Keep")};
}

/* Its reason is the phase. */
static struct finding judge(const struct view *view) {
    struct finding file = judge_file(view);
    if (is_being_deleted(view->self))
        return judge_deletion(view);
    if (is_true(AT(view->census, "over")))
        return (struct finding){true, PHASE_FINISHED, "it has reached the end of its input"};
    if (!file.is_good)
        return (struct finding){
            false, "Invalid",
            arena_printf(view->arena, "%s%s", file.message,
                         count_in(view->vertices) ? " (the version before goes on)" : "")};
    if (obstacle(view))
        return (struct finding){false, "Waiting", obstacle(view)};
    if (view->observed->refusal)
        return (struct finding){false, "Failing", view->observed->refusal};
    return judge_workers(view);
}

static weir_value parts_of(const struct view *view, int64_t *pending) {
    weir_value parts = weir_array(NULL, 0);
    EACH_ITEM (part, AT(view->census, "parts")) {
        bool is_fed = is_there(find_item(AT(view->census, "buffers"), "to", AT(part, "name")));
        *pending += int_in(AT(part, "pending"));
        parts = JSON(view->arena,
                     "[@, {'name': $, 'stages': $, 'isSource': $, 'pending': $, 'heldUp': $,"
                     " 'wantedWorkers': $}]",
                     parts, AT(part, "name"), AT(part, "stages"), weir_bool(!is_fed),
                     AT(part, "pending"), AT(part, "held_up"), AT(part, "wanted_workers"));
    }
    return parts;
}

static weir_value status_of(const struct view *view) {
    struct arena *arena = view->arena;
    struct finding ready = judge(view);
    int64_t workers = 0, pending = 0;
    EACH_ITEM (vertex, view->vertices)
        workers += int_in(AT(vertex, "status", "readyReplicas"));
    weir_value parts = parts_of(view, &pending);
    weir_value figures = JSON(arena, "{'parts': $, 'pending': $, 'setAside': $}", parts,
                              weir_int(pending), AT(view->census, "set_aside"));
    return JSON(arena,
                "{'observedGeneration': $, 'phase': $, 'clusterName': $, 'workers': $, @,"
                " 'conditions': [$, $]}",
                AT(view->self, "metadata", "generation"), value_string(ready.reason),
                cluster_name(arena, view->self), weir_int(workers),
                is_reached(view) ? figures : weir_absent(),
                condition(arena, view->observed, "Valid", judge_file(view)),
                condition(arena, view->observed, "Ready", ready));
}

/* Without its BufferService, there is nothing that could be removed. */
static bool may_go(const struct view *view) {
    return deletes_by(view, "Keep") || !is_there(view->service) ||
           is_true(AT(view->report, "destroyed"));
}

/* The garbage collector is at work on its objects, and would undo whatever is made. */
static bool is_being_swept(weir_value self) {
    return has_finalizer(self, "foregroundDeletion") || has_finalizer(self, "orphan");
}

struct wanted reconcile_pipeline(struct arena *arena, const struct observed *observed) {
    struct view view = view_of(arena, observed);
    struct wanted wanted = {0};
    if (is_being_deleted(view.self) && !view.is_held)
        return wanted;
    if (is_being_deleted(view.self) && may_go(&view))
        return (struct wanted){.patch = finalizer_patch(&view, false)};
    if (!is_there(view.verdict) || is_there(AT(view.verdict, "error")))
        wanted.errands[ERRAND_CHECK] =
            JSON(arena, "{'revision': $, 'files': $, 'hasOwnImage': $}", view.release.revision,
                 release_files(arena, &view.release),
                 weir_bool(is_there(AT(view.self, "spec", "image"))));
    if (view.is_served)
        wanted.errands[ERRAND_VISIT] = visit_request(&view);
    if (!is_there(view.verdict) || (view.is_served && !is_there(view.report)))
        return wanted;
    wanted.status = status_of(&view);
    if (!judge_file(&view).is_good || !is_there(view.service) || is_being_swept(view.self))
        return wanted;
    if (view.is_held)
        wanted.objects = release_objects(arena, &view.release, observed->password);
    else if (is_reached(&view))
        wanted.patch = finalizer_patch(&view, true);
    return wanted;
}

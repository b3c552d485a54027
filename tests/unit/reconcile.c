#include "unit.h"

#include "kubernetes/reconcile.h"

#define NOW INT64_C(1714550400000)
#define LONG_AGO "'2024-05-01T07:00:00.000Z'"
#define JUST_NOW "'2024-05-01T07:59:59.000Z'"
#define OWNED "'ownerReferences': [{'uid': 'p-uid', 'controller': true}]"
#define DELETED "'deletionTimestamp': " JUST_NOW ", 'finalizers': ['other', 'weir.dev/buffers']"

#define FROM(...) value_from(arena_printf(&arena, __VA_ARGS__))
#define CHECK_JSON(value, wanted) CHECK_TEXT(value_shown(value), wanted)

static void building_leaves_out_what_is_not_there(void) {
    weir_value none = weir_absent(), one = weir_int(1);
    CHECK_JSON(JSON(&arena, "{'a': $, 'b': $, 'c': $}", none, one, none), "{'b':1}");
    CHECK_JSON(JSON(&arena, "[$, [$], $, $]", none, none, none, one), "[[],1]");
    CHECK_JSON(JSON(&arena, "[@, 0, @, @]", value_from("[]"), value_from("[1,2]"), none),
               "[0,1,2]");
    CHECK_JSON(JSON(&arena, "{@, 'a $': {@}}", value_from("{'b':[]}"), none), "{'b':[],'a $':{}}");
    CHECK_JSON(JSON(&arena, "[$]", value_string("\",$]")), "['\\',$]']");
    CHECK(tree_equal(value_from("{'a':1,'b':['x']}"), JSON(&arena, "{'b': ['x'], 'a': $}", one)),
          "the order of members matters");
    CHECK(!tree_equal(value_from("{'a':1}"), value_from("{'a':1,'b':2}")), "a member is missed");
}

/* A Vertex with as many ready pods as `ready`, in a Pipeline with that status. */
struct scaling {
    int replicas, ready;
    const char *pipeline_status;
    const char *status; /* more members of the Vertex's */
    const char *scale;  /* likewise; they override the usual ones */
    const char *other_pod;
};

static struct wanted scale(struct scaling given) {
    struct world world = {0};
    world.of[PIPELINES] = FROM("[{'metadata': {'name': 'p', 'uid': 'p-uid'}, 'status': {%s}}]",
                               given.pipeline_status);
    weir_value pod =
        value_from("{'metadata': {'labels': {'weir.dev/pipeline': 'p', 'weir.dev/vertex': 'p-v',"
                   " 'weir.dev/revision': 'r'}}, 'status': {'conditions': [{'type': 'Ready', "
                   "'status': 'True'}]}}");
    for (int i = 0; i < given.ready; i++)
        world.of[PODS] = with_item(&arena, world.of[PODS], pod);
    if (given.other_pod)
        world.of[PODS] = with_item(&arena, world.of[PODS], value_from(given.other_pod));
    weir_value vertex =
        FROM("{'metadata': {'name': 'p-v', " OWNED "}, 'spec': {'pipeline': 'p', 'revision': 'r',"
             " 'parts': ['a', 'b'], 'replicas': %d,"
             " 'scale': {'min': 0, 'max': 5, 'cooldownSeconds': 30, 'wakeSeconds': 120%s}},"
             " 'status': {'startedRevision': 'r', 'desiredReplicas': %d, 'lastScaleTime': " LONG_AGO
             "%s}}",
             given.replicas, given.scale ? given.scale : "", given.replicas,
             given.status ? given.status : "");
    return reconcile_vertex(&arena, &(struct observed){vertex, &world, NOW});
}

#define WANTS(count) "'parts': [{'name': 'a', 'wantedWorkers': " #count "}]"
#define HELD_UP(count) "'parts': [{'name': 'a', 'heldUp': true, 'wantedWorkers': " #count "}]"
#define IDLE_SOURCE "'parts': [{'name': 'a', 'isSource': true, 'wantedWorkers': 0}]"
#define JUST_SCALED ", 'lastScaleTime': " JUST_NOW
#define LONG_SPARE ", 'surplusSince': " LONG_AGO

static void a_vertex_follows_its_backlog(void) {
    static const struct {
        const char *what;
        int wanted;
        struct scaling given;
    } cases[] = {
        {"wakes at once for records", 2, {0, 0, WANTS(2), JUST_SCALED}},
        {"grows", 4, {1, 1, WANTS(4)}},
        {"grows to its bound", 5, {1, 1, WANTS(9)}},
        {"waits for the cooldown", 1, {1, 1, WANTS(4), JUST_SCALED}},
        {"waits for its workers to be ready", 2, {2, 1, WANTS(4)}},
        {"does not grow while held up", 2, {2, 2, HELD_UP(4)}},
        {"wakes one while held up", 1, {0, 0, HELD_UP(4)}},
        {"goes by the neediest of its own parts",
         3,
         {1, 1,
          "'parts': [{'name': 'a', 'wantedWorkers': 3}, {'name': 'b', 'wantedWorkers': 2},"
          " {'name': 'c', 'wantedWorkers': 5}]"}},
        {"rides out a lull", 3, {3, 3, WANTS(0), ", 'surplusSince': " JUST_NOW}},
        {"shrinks", 1, {3, 3, WANTS(1), LONG_SPARE}},
        {"shrinks to zero", 0, {3, 3, WANTS(0), LONG_SPARE}},
        {"shrinks to its bound", 2, {3, 3, WANTS(0), LONG_SPARE, ", 'min': 2"}},
        {"keeps a worker that has not yet looked", 1, {1, 0, WANTS(0), LONG_SPARE}},
        {"holds still while JetStream is away", 3, {3, 3, "", LONG_SPARE}},
        {"sleeps", 0, {0, 0, IDLE_SOURCE, JUST_SCALED}},
        {"wakes to look at a source", 1, {0, 0, IDLE_SOURCE}},
        {"has no source to look at", 0, {0, 0, WANTS(0)}},
        {"does not look while paused", 0, {0, 0, IDLE_SOURCE ", 'phase': 'Paused'"}},
        {"wakes to make the parts known", 1, {0, 0, "'parts': []"}},
        {"wakes to try an edit", 1, {0, 0, WANTS(0), ", 'startedRevision': 'q'"}},
        {"wakes to drain", 1, {0, 0, WANTS(0) ", 'phase': 'Draining'"}},
        {"stops at the end", 0, {2, 2, WANTS(0) ", 'phase': 'Finished'", "", ", 'min': 2"}},
        {"is left to others", 7, {7, 7, WANTS(1), LONG_SPARE, ", 'disabled': true"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_value patched = AT(scale(cases[i].given).patch, "spec", "replicas");
        int count = (int)int_in(or_else(patched, weir_int(cases[i].given.replicas)));
        CHECK(count == cases[i].wanted, "%s: %d, not %d", cases[i].what, count, cases[i].wanted);
    }
}

static void a_vertex_keeps_its_times_in_its_status(void) {
    weir_value status = scale((struct scaling){3, 3, WANTS(1), ", 'desiredReplicas': 2"}).status;
    CHECK_JSON(AT(status, "lastScaleTime"), "'2024-05-01T08:00:00.000Z'");
    CHECK_JSON(AT(status, "surplusSince"), "'2024-05-01T08:00:00.000Z'");
    status = scale((struct scaling){3, 3, WANTS(3), LONG_SPARE}).status;
    CHECK_JSON(AT(status, "lastScaleTime"), LONG_AGO);
    CHECK_JSON(AT(status, "surplusSince"), "absent");
}

static struct wanted beside_pod(const char *revision, const char *status) {
    return scale((struct scaling){
        2, 0, WANTS(2),
        .other_pod =
            arena_printf(&arena,
                         "{'metadata': {'labels': {'weir.dev/pipeline': 'p', 'weir.dev/vertex':"
                         " 'p-v', 'weir.dev/revision': '%s'}}, 'status': {%s}}",
                         revision, status)});
}

static void new_workers_wait_for_the_old(void) {
    CHECK_JSON(AT(beside_pod("q", "").objects.items[0], "spec", "replicas"), "0");
    CHECK_JSON(AT(beside_pod("q", "'phase': 'Failed'").objects.items[0], "spec", "replicas"), "2");
    CHECK_JSON(AT(beside_pod("r", "").objects.items[0], "spec", "replicas"), "2");
}

static weir_value ready_in(weir_value status, const char *member) {
    return AT(find_item(AT(status, "conditions"), "type", value_string("Ready")), member);
}

static void a_vertex_tells_why_a_worker_fails(void) {
    static const char *const cases[][2] = {
        {"'state': {'waiting': {'reason': 'CrashLoopBackOff', 'message': 'back-off'}},"
         " 'lastState': {'terminated': {'exitCode': 2, 'message': 'a mistake\\n'}}",
         "'a worker exited with 2: a mistake'"},
        {"'state': {'terminated': {'exitCode': 137, 'reason': 'OOMKilled'}}",
         "'a worker exited with 137: OOMKilled'"},
        {"'state': {'waiting': {'reason': 'ErrImagePull', 'message': 'no image'}}", "'no image'"},
        {"'state': {'terminated': {'exitCode': 3}}", "'0 of 2 workers are ready'"},
        {"'ready': true, 'lastState': {'terminated': {'exitCode': 1}}",
         "'0 of 2 workers are ready'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *status =
            arena_printf(&arena, "'containerStatuses': [{'name': 'weir', %s}]", cases[i][0]);
        CHECK_JSON(ready_in(beside_pod("r", status).status, "message"), cases[i][1]);
    }
}

/* A Pipeline whose check has given `verdict`. The texts are members. */
struct life {
    const char *metadata, *spec, *report, *verdict;
    const char *phase; /* that it has now */
    bool has_pod, lacks_service;
};

static struct wanted live(struct life given) {
    struct world world = {0};
    if (!given.lacks_service)
        world.of[BUFFER_SERVICES] =
            value_from("[{'metadata': {'name': 's'}, 'spec': {'existing': {'url': 'nats://a'}},"
                       " 'status': {'conditions': [{'type': 'Ready', 'status': 'True'}]}}]");
    if (given.has_pod)
        world.of[PODS] = value_from("[{'metadata': {'labels': {'weir.dev/pipeline': 'p'}}}]");
    struct observed observed = {
        FROM("{'metadata': {'name': 'p', 'uid': 'p-uid', %s}, 'status': {'phase': '%s'},"
             " 'spec': {'pipeline': 'text', 'bufferService': 's', 'deletionPolicy': 'Drain'%s}}",
             given.metadata, given.phase ? given.phase : "", given.spec),
        &world, NOW, .image = "weir", .password = "sesame"};
    observed.answers[ERRAND_VISIT] = FROM("{%s}", given.report);
    weir_value request = reconcile_pipeline(&arena, &observed).errands[ERRAND_CHECK];
    observed.answers[ERRAND_CHECK] = JSON(&arena, "{'revision': $, @}", AT(request, "revision"),
                                          FROM("{%s}", given.verdict ? given.verdict : ""));
    return reconcile_pipeline(&arena, &observed);
}

#define HELD "'finalizers': ['weir.dev/buffers']"

static void a_pipeline_gets_its_finalizer_before_any_worker(void) {
    struct wanted first = live((struct life){"'finalizers': ['other']", "", ""});
    CHECK_JSON(first.patch, "{'metadata':{'finalizers':['other','weir.dev/buffers']}}");
    CHECK_JSON(first.objects, "absent");
    weir_value vertex =
        find_item(live((struct life){HELD, "", ""}).objects, "kind", value_string("Vertex"));
    CHECK_JSON(name_of(vertex), "'p-all'");
    CHECK_JSON(AT(vertex, "spec", "replicas"), "absent");
}

static void a_bad_edit_leaves_the_objects_alone(void) {
    struct wanted wanted = live((struct life){HELD, "", "", "'mistake': 'line 1'"});
    CHECK_JSON(wanted.objects, "absent");
    CHECK_JSON(AT(wanted.status, "phase"), "'Invalid'");
    CHECK_JSON(ready_in(wanted.status, "message"), "'line 1'");
}

static const char *revision_with(const char *spec) {
    weir_value objects = live((struct life){HELD, spec, ""}).objects;
    return value_shown(AT(find_item(objects, "kind", value_string("Vertex")), "spec", "revision"));
}

static void the_revision_changes_with_what_workers_run(void) {
    const char *plain = revision_with("");
    CHECK_TEXT(revision_with(", 'scale': {'max': 2}, 'paused': true"), plain);
    static const char *const edits[] = {", 'pipeline': 'other'", ", 'files': {'a.lua': ''}",
                                        ", 'image': 'other'", ", 'secrets': ['a']"};
    for (size_t i = 0; i < COUNT_OF(edits); i++)
        CHECK(strcmp(revision_with(edits[i]), plain) != 0, "%s is missed", edits[i]);
}

#define WAITING "'census': {'drained': false}"
#define DRAINED "'census': {'drained': true}"
#define POLICY(name) ", 'deletionPolicy': '" name "'"

static void deletion_loses_no_record(void) {
    static const struct {
        const char *outcome;
        struct life given;
    } cases[] = {
        {"Draining", {DELETED, "", WAITING}},
        {"Draining", {DELETED, "", WAITING, .phase = "Removing"}},
        {"Draining", {DELETED, "", "'error': 'silence'", .phase = "Removing"}},
        {"Removing", {DELETED, "", DRAINED, .phase = "Draining"}},
        {"Removing", {DELETED, "", DRAINED, .phase = "Removing", .has_pod = true}},
        {"destroys", {DELETED, "", DRAINED, .phase = "Removing"}},
        {"destroys", {DELETED, "", "", .phase = "Removing"}},
        {"destroys", {DELETED, POLICY("Discard"), WAITING, .phase = "Removing"}},
        {"lets go", {DELETED, "", "'destroyed': true"}},
        {"lets go", {DELETED, POLICY("Keep"), WAITING}},
        {"lets go", {DELETED, "", "", .lacks_service = true}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct wanted wanted = live(cases[i].given);
        weir_value errand = wanted.errands[ERRAND_VISIT];
        const char *outcome = is_true(AT(errand, "destroys")) ? "destroys"
                              : is_there(wanted.patch)
                                  ? "lets go"
                                  : string_in(&arena, AT(wanted.status, "phase"));
        CHECK(strcmp(outcome, cases[i].outcome) == 0, "case %zu: %s", i, outcome);
        if (is_there(wanted.patch))
            CHECK_JSON(wanted.patch, "{'metadata':{'finalizers':['other']}}");
        else
            CHECK_JSON(AT(errand, "pauses"), "true");
    }
}

static struct wanted serve(int replicas, int ready) {
    struct world world = {0};
    world.of[STATEFUL_SETS] =
        FROM("[{'metadata': {'name': 's-jetstream', " OWNED "}, 'status': {'readyReplicas': %d}}]",
             ready);
    weir_value service = FROM("{'metadata': {'name': 's', 'uid': 'p-uid'},"
                              " 'spec': {'jetstream': {'replicas': %d, 'syncAlways': true}}}",
                              replicas);
    return reconcile_buffer_service(&arena,
                                    &(struct observed){service, &world, NOW, .password = "sesame"});
}

static void a_buffer_service_is_ready_with_a_majority(void) {
    CHECK_JSON(ready_in(serve(3, 1).status, "status"), "'False'");
    CHECK_JSON(ready_in(serve(3, 2).status, "status"), "'True'");
    CHECK_JSON(ready_in(serve(1, 1).status, "status"), "'True'");
    const char *lone =
        value_shown(find_item(serve(1, 0).objects, "kind", value_string("ConfigMap")));
    CHECK(strstr(lone, "sync_interval: always") && !strstr(lone, "cluster {"), "%s", lone);
    EACH_ITEM (object, serve(3, 0).objects)
        CHECK(!strstr(value_shown(object), "sesame") == (resource_of(object) != SECRETS),
              "the password and %s", value_shown(object));
}

CU_TestInfo reconcile_tests[] = {
    TEST(building_leaves_out_what_is_not_there),
    TEST(a_vertex_follows_its_backlog),
    TEST(a_vertex_keeps_its_times_in_its_status),
    TEST(new_workers_wait_for_the_old),
    TEST(a_vertex_tells_why_a_worker_fails),
    TEST(a_pipeline_gets_its_finalizer_before_any_worker),
    TEST(a_bad_edit_leaves_the_objects_alone),
    TEST(the_revision_changes_with_what_workers_run),
    TEST(deletion_loses_no_record),
    TEST(a_buffer_service_is_ready_with_a_majority),
    CU_TEST_INFO_NULL,
};

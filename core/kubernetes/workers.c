#include "kubernetes/workers.h"

#include <inttypes.h>

#include "base/exit_status.h"
#include "base/text.h"
#include "kubernetes/reconcile.h"

#define FILES_FOLDER "/etc/weir/pipeline"
#define LOGIN_FOLDER "/etc/weir/login"
#define SECRETS_FOLDER "/etc/weir/secrets"
#define STATE_FOLDER "/var/lib/weir"
#define PAGE_PORT "8080"

struct release release_of(struct arena *arena, weir_value pipeline, weir_value login,
                          const char *usual_image) {
    weir_value spec = AT(pipeline, "spec");
    struct release release = {pipeline, login,
                              or_else(AT(spec, "image"), value_string(usual_image))};
    weir_value essence =
        JSON(arena, "{'files': $, 'image': $, 'env': $, 'secrets': $}",
             release_files(arena, &release), release.image, AT(spec, "env"), AT(spec, "secrets"));
    release.revision = TEXT(arena, "%012" PRIx64, tree_digest(essence) >> 16);
    return release;
}

weir_value release_files(struct arena *arena, const struct release *release) {
    weir_value spec = AT(release->pipeline, "spec");
    return JSON(arena, "{'" PIPELINE_FILE "': $, @}", AT(spec, "pipeline"), AT(spec, "files"));
}

/* A namespace's name has no dot, so no two Pipelines get the same. */
weir_value cluster_name(struct arena *arena, weir_value pipeline) {
    return TEXT(arena, "%.*s.%.*s", SPELT(namespace_of(pipeline)), SPELT(name_of(pipeline)));
}

static weir_value child_name(struct arena *arena, const struct release *release,
                             weir_value ending) {
    return TEXT(arena, "%.*s-%.*s", SPELT(name_of(release->pipeline)), SPELT(ending));
}

static weir_value token_name(struct arena *arena, const struct release *release) {
    return child_name(arena, release, value_string("page"));
}

/* What a worker is given besides its files: an array for each. */
struct supplies {
    weir_value env, env_from, mounts, volumes;
};

static void supply_secret(struct arena *arena, struct supplies *supplies, weir_value secret,
                          weir_value folder) {
    weir_value name = TEXT(arena, "secret-%zu", count_in(supplies->volumes));
    supplies->volumes =
        JSON(arena, "[@, {'name': $, 'secret': $}]", supplies->volumes, name, secret);
    supplies->mounts = JSON(arena, "[@, {'name': $, 'mountPath': $, 'readOnly': true}]",
                            supplies->mounts, name, folder);
}

static void supply_login(struct arena *arena, struct supplies *supplies, weir_value variable,
                         weir_value source) {
    weir_value origin = JSON(arena, "{'value': $}", source);
    if (!reads(variable, URL_VARIABLE)) {
        weir_value folder = TEXT(arena, LOGIN_FOLDER "/%.*s", SPELT(variable));
        supply_secret(arena, supplies,
                      JSON(arena, "{'secretName': $, 'items': [{'key': $, 'path': 'file'}]}",
                           AT(source, "name"), AT(source, "key")),
                      folder);
        origin = JSON(arena, "{'value': $}", TEXT(arena, "%s/file", folder.text));
    } else if (source.type == WEIR_RECORD) {
        origin = JSON(arena, "{'valueFrom': {'secretKeyRef': $}}", source);
    }
    supplies->env = JSON(arena, "[@, {'name': $, @}]", supplies->env, variable, origin);
}

static struct supplies supplies_of(struct arena *arena, const struct release *release) {
    struct supplies supplies = {JSON(
        arena,
        "[{'name': 'WEIR_UI_TOKEN', 'valueFrom': {'secretKeyRef': {'name': $, 'key': 'token'}}}]",
        token_name(arena, release))};
    const weir_record *login = release->login.record;
    for (size_t i = 0; i < login->shape->count; i++)
        supply_login(arena, &supplies, weir_string(login->shape->names[i]), login->values[i]);
    EACH_ITEM (name, AT(release->pipeline, "spec", "secrets")) {
        supply_secret(arena, &supplies, JSON(arena, "{'secretName': $}", name),
                      TEXT(arena, SECRETS_FOLDER "/%.*s", SPELT(name)));
        supplies.env_from = JSON(arena, "[@, {'secretRef': {'name': $}}]", supplies.env_from, name);
    }
    return supplies;
}

static weir_value worker_container(struct arena *arena, const struct release *release,
                                   weir_value group, const struct supplies *supplies) {
    weir_value spec = AT(release->pipeline, "spec"), parts = AT(group, "parts");
    weir_value limit = is_there(parts)
                           ? JSON(arena, "['--parts', $]", value_string(joined(arena, parts, ",")))
                           : weir_absent();
    return JSON(
        arena,
        "{'name': 'weir', 'image': $,"
        " 'command': ['weir', 'run', '" FILES_FOLDER "/" PIPELINE_FILE "',"
        "  '--cluster', 'env:" URL_VARIABLE "', '--cluster-name', $, @,"
        "  '--state', '" STATE_FOLDER "/state', '--ui', '0.0.0.0:" PAGE_PORT "'],"
        " 'env': [@, @], 'envFrom': $,"
        " 'volumeMounts': [{'name': 'files', 'mountPath': '" FILES_FOLDER "', 'readOnly': true},"
        "  {'name': 'state', 'mountPath': '" STATE_FOLDER "'},"
        "  {'name': 'tmp', 'mountPath': '/tmp'}, @],"
        " 'ports': [{'name': 'page', 'containerPort': " PAGE_PORT "}],"
        " 'startupProbe': {'httpGet': {'port': 'page', 'path': '/healthz'}, 'periodSeconds': 1,"
        "  'failureThreshold': 300},"
        " 'livenessProbe': {'httpGet': {'port': 'page', 'path': '/healthz'}, 'timeoutSeconds': 5},"
        " 'readinessProbe': {'httpGet': {'port': 'page', 'path': '/readyz'}, 'timeoutSeconds': 5,"
        "  'periodSeconds': 2},"
        " 'terminationMessagePolicy': 'FallbackToLogsOnError',"
        " 'resources': $, 'securityContext': $}",
        release->image, cluster_name(arena, release->pipeline), limit, supplies->env,
        AT(spec, "env"), supplies->env_from, supplies->mounts,
        or_else(AT(group, "resources"), AT(spec, "resources")), container_security(arena));
}

/* With no links to Services, whose variables could take the names of a pipeline's own. */
static weir_value worker_pod(struct arena *arena, const struct release *release, weir_value group) {
    weir_value spec = AT(release->pipeline, "spec");
    struct supplies supplies = supplies_of(arena, release);
    return JSON(arena,
                "{'containers': [$],"
                " 'volumes': [{'name': 'files', 'configMap': {'name': $}},"
                "  {'name': 'state', 'emptyDir': {}}, {'name': 'tmp', 'emptyDir': {}}, @],"
                " 'securityContext': $, 'enableServiceLinks': false,"
                " 'automountServiceAccountToken': false, 'serviceAccountName': $,"
                " 'imagePullSecrets': $, 'nodeSelector': $, 'tolerations': $}",
                worker_container(arena, release, group, &supplies),
                child_name(arena, release, release->revision), supplies.volumes,
                pod_security(arena), AT(spec, "serviceAccountName"), AT(spec, "imagePullSecrets"),
                AT(spec, "nodeSelector"), AT(spec, "tolerations"));
}

static weir_value scale_of(struct arena *arena, const struct release *release, weir_value group) {
    static const char *const names[] = {"min", "max", "cooldownSeconds", "wakeSeconds", "disabled"};
    struct member members[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        members[i] =
            (struct member){names[i], or_else(AT(group, "scale", names[i]),
                                              AT(release->pipeline, "spec", "scale", names[i]))};
    return value_record(arena, members, COUNT_OF(members));
}

/* It leaves `replicas` to whoever scales the Vertex. */
static weir_value vertex_body(struct arena *arena, const struct release *release,
                              weir_value group) {
    return JSON(arena, "{'spec': {'pipeline': $, 'revision': $, 'parts': $, 'scale': $, 'pod': $}}",
                name_of(release->pipeline), release->revision, AT(group, "parts"),
                scale_of(arena, release, group), worker_pod(arena, release, group));
}

weir_value release_objects(struct arena *arena, const struct release *release,
                           const char *password) {
    weir_value pipeline = release->pipeline;
    weir_value labels = JSON(arena, "{'" PIPELINE_LABEL "': $}", name_of(pipeline));
    weir_value objects = JSON(
        arena, "[$, $]",
        child_object(arena, pipeline, SECRETS, token_name(arena, release), labels,
                     JSON(arena, "{'stringData': {'token': $}}", value_string(password))),
        child_object(arena, pipeline, CONFIG_MAPS, child_name(arena, release, release->revision),
                     labels, JSON(arena, "{'data': $}", release_files(arena, release))));
    weir_value usual = JSON(arena, "[{'name': $}]", value_string("all"));
    EACH_ITEM (group, or_else(AT(pipeline, "spec", "vertices"), usual))
        objects = with_item(arena, objects,
                            child_object(arena, pipeline, VERTICES,
                                         child_name(arena, release, AT(group, "name")), labels,
                                         vertex_body(arena, release, group)));
    return objects;
}

weir_value live_workers(struct arena *arena, const struct world *world, weir_value neighbour,
                        weir_value pipeline_name) {
    weir_value *live = ARENA_NEW(arena, weir_value, count_in(world->of[PODS]));
    size_t count = 0;
    EACH_ITEM (pod, world->of[PODS])
        if (tree_equal(label_of(pod, PIPELINE_LABEL), pipeline_name) &&
            tree_equal(namespace_of(pod), namespace_of(neighbour)) &&
            !reads(AT(pod, "status", "phase"), "Failed") &&
            !reads(AT(pod, "status", "phase"), "Succeeded"))
            live[count++] = pod;
    return weir_array(live, count);
}

const char *worker_trouble(struct arena *arena, weir_value pod) {
    weir_value scheduled = condition_of(pod, "PodScheduled");
    if (reads(AT(scheduled, "status"), "False"))
        return string_in(arena, AT(scheduled, "message"));
    weir_value weir =
        find_item(AT(pod, "status", "containerStatuses"), "name", value_string("weir"));
    if (is_true(AT(weir, "ready")) || is_being_deleted(pod))
        return NULL;
    weir_value waiting = AT(weir, "state", "waiting");
    if (is_there(AT(waiting, "message")) && !reads(AT(waiting, "reason"), "CrashLoopBackOff"))
        return string_in(arena, AT(waiting, "message"));
    weir_value end = or_else(AT(weir, "state", "terminated"), AT(weir, "lastState", "terminated"));
    int64_t status = int_in(AT(end, "exitCode"));
    if (status == EXIT_DONE || status == EXIT_SET_ASIDE)
        return NULL;
    weir_text words = text_trimmed(text_in(or_else(AT(end, "message"), AT(end, "reason"))));
    return arena_printf(arena, "a worker exited with %" PRId64 ": %.*s", status, (int)words.size,
                        words.data);
}

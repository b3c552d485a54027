/* A BufferService: JetStream servers in a StatefulSet, or some that exist already. */
#include "kubernetes/reconcile.h"

#include <inttypes.h>

#define CLIENT_PORT "4222"
#define ROUTE_PORT "6222"
#define MONITOR_PORT "8222"

/* Of its StatefulSet, Service, ConfigMap and Secret alike. */
static weir_value servers_name(struct arena *arena, weir_value service) {
    return TEXT(arena, "%.*s-jetstream", SPELT(name_of(service)));
}

static int64_t server_count(weir_value service) {
    return int_in(AT(service, "spec", "jetstream", "replicas"));
}

/* Of the Service that gives each server a name, ready or not. */
static weir_value peers_name(struct arena *arena, weir_value service) {
    return TEXT(arena, "%.*s-peers", SPELT(servers_name(arena, service)));
}

static weir_value routes_of(struct arena *arena, weir_value service) {
    weir_value urls = weir_absent();
    for (int64_t i = 0; i < server_count(service); i++)
        urls = with_item(
            arena, urls,
            TEXT(arena, "\"nats://weir:$(PASSWORD)@%s-%" PRId64 ".%s.%.*s.svc:" ROUTE_PORT "\"",
                 servers_name(arena, service).text, i, peers_name(arena, service).text,
                 SPELT(namespace_of(service))));
    return TEXT(arena, "[%s]", joined(arena, urls, ","));
}

weir_value login_of(struct arena *arena, weir_value service) {
    weir_value existing = AT(service, "spec", "existing");
    if (!is_there(existing))
        return JSON(arena, "{'" URL_VARIABLE "': {'name': $, 'key': 'url'}}",
                    servers_name(arena, service));
    return JSON(
        arena,
        "{'" URL_VARIABLE "': $, 'NATS_CREDS': $, 'NATS_CA': $, 'NATS_CERT': $, 'NATS_KEY': $}",
        or_else(AT(existing, "url"), AT(existing, "urlSecret")), AT(existing, "credentialsSecret"),
        AT(existing, "caSecret"), AT(existing, "certSecret"), AT(existing, "keySecret"));
}

/* The server takes each $NAME from its environment. */
static weir_value server_config(struct arena *arena, weir_value service) {
    const char *login = "authorization { user: weir, password: $PASSWORD }";
    const char *cluster = arena_printf(
        arena, "cluster { name: weir, port: " ROUTE_PORT ", routes: $ROUTES, %s }\n", login);
    bool syncs = is_true(AT(service, "spec", "jetstream", "syncAlways"));
    return TEXT(arena,
                "server_name: $POD_NAME\nport: " CLIENT_PORT "\nhttp_port: " MONITOR_PORT "\n%s\n"
                "jetstream { store_dir: \"/data\"%s }\n%s",
                login, syncs ? ", sync_interval: always" : "",
                server_count(service) > 1 ? cluster : "");
}

static weir_value server_container(struct arena *arena, weir_value service) {
    weir_value spec = AT(service, "spec", "jetstream");
    weir_value alive = JSON(arena, "{'httpGet': {'port': 'monitor', 'path': $}}",
                            value_string("/healthz?js-enabled-only=true"));
    return JSON(
        arena,
        "{'name': 'nats', 'image': $, 'command': ['nats-server', '-c', '/etc/nats/server.conf'],"
        " 'env': ["
        "  {'name': 'POD_NAME', 'valueFrom': {'fieldRef': {'fieldPath': 'metadata.name'}}},"
        "  {'name': 'PASSWORD', 'valueFrom': {'secretKeyRef': {'name': $, 'key': 'password'}}},"
        "  {'name': 'ROUTES', 'value': $}],"
        " 'ports': [{'name': 'client', 'containerPort': " CLIENT_PORT "},"
        "  {'name': 'routes', 'containerPort': " ROUTE_PORT "},"
        "  {'name': 'monitor', 'containerPort': " MONITOR_PORT "}],"
        " 'volumeMounts': [{'name': 'config', 'mountPath': '/etc/nats'},"
        "  {'name': 'data', 'mountPath': '/data'}],"
        " 'startupProbe': {@, 'failureThreshold': 180}, 'livenessProbe': $,"
        " 'readinessProbe': {'httpGet': {'port': 'monitor', 'path': "
        "'/healthz?js-server-only=true'}},"
        " 'resources': $, 'securityContext': $}",
        AT(spec, "image"), servers_name(arena, service), routes_of(arena, service), alive, alive,
        AT(spec, "resources"), container_security(arena));
}

static weir_value stateful_set(struct arena *arena, weir_value service, weir_value labels) {
    weir_value spec = AT(service, "spec", "jetstream"), name = servers_name(arena, service);
    /* The annotation restarts the servers, one by one, when their configuration changes. */
    weir_value pod = JSON(
        arena,
        "{'metadata': {'labels': $, 'annotations': {'" REVISION_LABEL "': $}},"
        " 'spec': {'containers': [$], 'volumes': [{'name': 'config', 'configMap': {'name': $}}],"
        "  'securityContext': $, 'automountServiceAccountToken': false,"
        "  'topologySpreadConstraints': [{'maxSkew': 1, 'topologyKey': 'kubernetes.io/hostname',"
        "   'whenUnsatisfiable': 'ScheduleAnyway', 'labelSelector': {'matchLabels': $}}]}}",
        labels, TEXT(arena, "%016" PRIx64, tree_digest(server_config(arena, service))),
        server_container(arena, service), name, pod_security(arena), labels);
    /* No server is ready until most of them run, so they cannot be started in turn. */
    return JSON(arena,
                "{'spec': {'replicas': $, 'serviceName': $, 'podManagementPolicy': 'Parallel',"
                " 'selector': {'matchLabels': $}, 'template': $,"
                " 'volumeClaimTemplates': [{'metadata': {'name': 'data'},"
                "  'spec': {'accessModes': ['ReadWriteOnce'], 'storageClassName': $,"
                "   'resources': {'requests': {'storage': $}}}}]}}",
                AT(spec, "replicas"), peers_name(arena, service), labels, pod,
                AT(spec, "storageClassName"), AT(spec, "storage"));
}

static weir_value server_objects(struct arena *arena, const struct observed *observed) {
    weir_value service = observed->self, name = servers_name(arena, service);
    weir_value labels = JSON(arena, "{'" SERVICE_LABEL "': $}", name_of(service));
    weir_value secret =
        JSON(arena, "{'stringData': {'password': $, 'url': $}}", value_string(observed->password),
             TEXT(arena, "nats://weir:%s@%s.%.*s.svc:" CLIENT_PORT, observed->password, name.text,
                  SPELT(namespace_of(service))));
    weir_value config = JSON(arena, "{'data': {'server.conf': $}}", server_config(arena, service));
    weir_value clients =
        JSON(arena, "{'spec': {'selector': $, 'ports': [{'port': " CLIENT_PORT "}]}}", labels);
    weir_value peers =
        JSON(arena,
             "{'spec': {'selector': $, 'ports': [{'port': " ROUTE_PORT "}], 'clusterIP': 'None',"
             " 'publishNotReadyAddresses': true}}",
             labels);
    return JSON(arena, "[$, $, $, $, $]",
                child_object(arena, service, SECRETS, name, labels, secret),
                child_object(arena, service, CONFIG_MAPS, name, labels, config),
                child_object(arena, service, SERVICES, name, labels, clients),
                child_object(arena, service, SERVICES, peers_name(arena, service), labels, peers),
                child_object(arena, service, STATEFUL_SETS, name, labels,
                             stateful_set(arena, service, labels)));
}

static struct finding judge_servers(struct arena *arena, const struct observed *observed) {
    if (observed->refusal)
        return (struct finding){false, "Refused", observed->refusal};
    weir_value service = observed->self;
    weir_value set =
        find_object(observed->world->of[STATEFUL_SETS], service, servers_name(arena, service));
    int64_t ready = is_owned_by(set, service) ? int_in(AT(set, "status", "readyReplicas")) : 0;
    bool has_quorum = 2 * ready > server_count(service);
    return (struct finding){has_quorum, has_quorum ? "Running" : "Starting",
                            arena_printf(arena, "%" PRId64 " of %" PRId64 " servers are ready",
                                         ready, server_count(service))};
}

static weir_value status_of(struct arena *arena, const struct observed *observed,
                            struct finding finding) {
    return JSON(arena, "{'observedGeneration': $, 'conditions': [$]}",
                AT(observed->self, "metadata", "generation"),
                condition(arena, observed, "Ready", finding));
}

static struct wanted reconcile_existing(struct arena *arena, const struct observed *observed) {
    weir_value answer = observed->answers[ERRAND_VISIT], error = AT(answer, "error");
    struct wanted wanted = {0};
    wanted.errands[ERRAND_VISIT] = JSON(arena, "{'login': $}", login_of(arena, observed->self));
    if (is_there(answer))
        wanted.status = status_of(
            arena, observed,
            is_there(error) ? (struct finding){false, "Unreachable", string_in(arena, error)}
                            : (struct finding){true, "Reachable"});
    return wanted;
}

struct wanted reconcile_buffer_service(struct arena *arena, const struct observed *observed) {
    if (is_being_deleted(observed->self))
        return (struct wanted){0};
    if (is_there(AT(observed->self, "spec", "existing")))
        return reconcile_existing(arena, observed);
    return (struct wanted){server_objects(arena, observed),
                           .status = status_of(arena, observed, judge_servers(arena, observed))};
}

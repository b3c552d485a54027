#include "kubernetes/objects.h"

enum {
    NOBODY = 65532 /* the user of the image in packaging/kubernetes */
};

const struct resource_names resources[RESOURCE_COUNT] = {
    [BUFFER_SERVICES] = {API_GROUP "/v1alpha1", "BufferService", "bufferservices"},
    [PIPELINES] = {API_GROUP "/v1alpha1", "Pipeline", "pipelines"},
    [VERTICES] = {API_GROUP "/v1alpha1", "Vertex", "vertices"},
    [CONFIG_MAPS] = {"v1", "ConfigMap", "configmaps"},
    [SERVICES] = {"v1", "Service", "services"},
    [DEPLOYMENTS] = {"apps/v1", "Deployment", "deployments"},
    [STATEFUL_SETS] = {"apps/v1", "StatefulSet", "statefulsets"},
    [PODS] = {"v1", "Pod", "pods"},
    [SECRETS] = {"v1", "Secret", "secrets"},
    [LEASES] = {"coordination.k8s.io/v1", "Lease", "leases"},
};

const char *resource_path(struct arena *arena, enum resource resource, weir_value space,
                          weir_value name) {
    const struct resource_names *names = &resources[resource];
    return arena_printf(arena, "/%s/%s%s%.*s/%s%s%.*s",
                        strchr(names->version, '/') ? "apis" : "api", names->version,
                        is_there(space) ? "/namespaces/" : "", SPELT(space), names->plural,
                        is_there(name) ? "/" : "", SPELT(name));
}

enum resource resource_of(weir_value object) {
    enum resource resource = 0;
    while (resource + 1 < RESOURCE_COUNT && !reads(AT(object, "kind"), resources[resource].kind))
        resource++;
    return resource;
}

bool has_current_status(weir_value object) {
    return is_there(object) && int_in(AT(object, "status", "observedGeneration")) ==
                                   int_in(AT(object, "metadata", "generation"));
}

weir_value owner_of(weir_value object) {
    EACH_ITEM (owner, AT(object, "metadata", "ownerReferences"))
        if (is_true(AT(owner, "controller")))
            return AT(owner, "uid");
    return weir_absent();
}

bool is_owned_by(weir_value object, weir_value owner) {
    return is_there(owner) && tree_equal(owner_of(object), AT(owner, "metadata", "uid"));
}

weir_value find_object(weir_value objects, weir_value neighbour, weir_value name) {
    EACH_ITEM (object, objects)
        if (tree_equal(name_of(object), name) &&
            tree_equal(namespace_of(object), namespace_of(neighbour)))
            return object;
    return weir_absent();
}

weir_value find_item(weir_value array, const char *member, weir_value text) {
    EACH_ITEM (item, array)
        if (tree_equal(AT(item, member), text))
            return item;
    return weir_absent();
}

weir_value condition_of(weir_value object, const char *type) {
    return find_item(AT(object, "status", "conditions"), "type", value_string(type));
}

weir_value child_object(struct arena *arena, weir_value owner, enum resource resource,
                        weir_value name, weir_value labels, weir_value body) {
    weir_value reference = JSON(
        arena, "{'apiVersion': $, 'kind': $, 'name': $, 'uid': $, 'controller': true}",
        AT(owner, "apiVersion"), AT(owner, "kind"), name_of(owner), AT(owner, "metadata", "uid"));
    return JSON(arena,
                "{'apiVersion': $, 'kind': $, 'metadata': {'name': $, 'namespace': $,"
                " 'labels': {'" MANAGER_LABEL "': '" MANAGER "', @}, 'ownerReferences': [$]}, @}",
                value_string(resources[resource].version), value_string(resources[resource].kind),
                name, namespace_of(owner), labels, reference, body);
}

weir_value bare_object(struct arena *arena, weir_value object, weir_value body) {
    return JSON(arena,
                "{'apiVersion': $, 'kind': $,"
                " 'metadata': {'name': $, 'namespace': $, 'resourceVersion': $, @}, 'spec': $,"
                " 'status': $}",
                AT(object, "apiVersion"), AT(object, "kind"), name_of(object), namespace_of(object),
                resource_version(object), AT(body, "metadata"), AT(body, "spec"),
                AT(body, "status"));
}

weir_value pod_security(struct arena *arena) {
    return JSON(arena,
                "{'runAsNonRoot': true, 'runAsUser': $, 'runAsGroup': $, 'fsGroup': $,"
                " 'fsGroupChangePolicy': 'OnRootMismatch',"
                " 'seccompProfile': {'type': 'RuntimeDefault'}}",
                weir_int(NOBODY), weir_int(NOBODY), weir_int(NOBODY));
}

weir_value container_security(struct arena *arena) {
    return JSON(arena,
                "{'allowPrivilegeEscalation': false, 'readOnlyRootFilesystem': true,"
                " 'capabilities': {'drop': [$]}}",
                value_string("ALL"));
}

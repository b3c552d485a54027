/* The kinds of object that the controller deals with, and what all objects have. */
#ifndef KUBERNETES_OBJECTS_H
#define KUBERNETES_OBJECTS_H

#include "kubernetes/tree.h"

#define API_GROUP "weir.dev"
#define MANAGER "weir-controller"
/* Whatever the controller makes has this label, with the value MANAGER. */
#define MANAGER_LABEL "app.kubernetes.io/managed-by"
#define SERVICE_LABEL API_GROUP "/buffer-service"
#define PIPELINE_LABEL API_GROUP "/pipeline"
#define VERTEX_LABEL API_GROUP "/vertex"
#define REVISION_LABEL API_GROUP "/revision"

enum resource {
    BUFFER_SERVICES,
    PIPELINES,
    VERTICES,
    CONFIG_MAPS, /* from here on, only the controller's own are seen */
    SERVICES,
    DEPLOYMENTS,
    STATEFUL_SETS,
    PODS,
    SECRETS, /* from here on, none is watched */
    LEASES,
    RESOURCE_COUNT,
};

enum {
    CUSTOM_COUNT = CONFIG_MAPS,
    WATCHED_COUNT = SECRETS,
};

extern const struct resource_names {
    const char *version, *kind, *plural;
} resources[RESOURCE_COUNT];

/* The objects as they were last seen: an array for each resource. */
struct world {
    weir_value of[WATCHED_COUNT];
};

/* With no `space` it is the path for all namespaces, and with no `name` that for all objects. */
const char *resource_path(struct arena *arena, enum resource resource, weir_value space,
                          weir_value name);
/* By its `kind`. */
enum resource resource_of(weir_value object);

static inline weir_value name_of(weir_value object) {
    return AT(object, "metadata", "name");
}

static inline weir_value namespace_of(weir_value object) {
    return AT(object, "metadata", "namespace");
}

static inline weir_value resource_version(weir_value object) {
    return AT(object, "metadata", "resourceVersion");
}

static inline weir_value label_of(weir_value object, const char *label) {
    return AT(object, "metadata", "labels", label);
}

static inline bool is_being_deleted(weir_value object) {
    return is_there(AT(object, "metadata", "deletionTimestamp"));
}

/* Whether its status tells of the spec that it has now. */
bool has_current_status(weir_value object);
/* The uid of its controlling owner. */
weir_value owner_of(weir_value object);
bool is_owned_by(weir_value object, weir_value owner);
/* The one of that name in the namespace of `neighbour`. */
weir_value find_object(weir_value objects, weir_value neighbour, weir_value name);
/* The first item with this text in a member. */
weir_value find_item(weir_value array, const char *member, weir_value text);
weir_value condition_of(weir_value object, const char *type);

/* An object that belongs to `owner`. `body` has the members besides its kind and metadata. */
weir_value child_object(struct arena *arena, weir_value owner, enum resource resource,
                        weir_value name, weir_value labels, weir_value body);
/* An object with nothing but what names it, down to its version, and `body`. */
weir_value bare_object(struct arena *arena, weir_value object, weir_value body);

/* What a pod and a container need for the "restricted" Pod Security Standard. */
weir_value pod_security(struct arena *arena);
weir_value container_security(struct arena *arena);

#endif

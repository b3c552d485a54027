#include "kubernetes/writer.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "io/clock.h"

#define AFTER_SUCCESS MINUTE
#define AFTER_FAILURE (2 * SECOND)

/* A request that has been made. */
struct memo {
    uint64_t target, content;
    uint64_t before, after; /* the object's versions; the informer may still show the first */
    int64_t until;
    char *error;
};

struct change {
    enum method method;
    enum resource resource;
    const char *path;
    weir_value body;
    weir_value seen;  /* the object, if the informer has it */
    weir_value owner; /* for one that is applied as a whole */
};

static struct memo *memo_for(struct writer *writer, const struct change *change) {
    uint64_t target = text_hash(weir_str(change->path)) + change->method;
    for (size_t i = 0; i < writer->memos.count; i++)
        if (writer->memos.items[i].target == target)
            return &writer->memos.items[i];
    VECTOR_PUSH(writer->memos) = (struct memo){target};
    return &writer->memos.items[writer->memos.count - 1];
}

/* One that the controller has made may be adopted once it has no owner. */
static bool may_own(weir_value owner, weir_value object) {
    return is_owned_by(object, owner) ||
           (!is_there(owner_of(object)) && reads(label_of(object, MANAGER_LABEL), MANAGER));
}

/* The informer shows only the controller's objects, so a name that is free there may be taken. */
static struct response claim(struct client *client, struct arena *arena,
                             const struct change *change) {
    struct response found = {HTTP_OK, change->seen};
    if (!is_there(change->seen))
        found = client_call(client, arena, METHOD_GET, change->path, weir_absent());
    if (!found.error && !may_own(change->owner, found.body))
        found.error = "the name is taken by an object that belongs to something else";
    if (found.error && found.status != HTTP_NOT_FOUND)
        return found;
    if (change->resource != SECRETS)
        return client_call(client, arena, METHOD_APPLY, change->path, change->body);
    const char *all = resource_path(arena, SECRETS, namespace_of(change->body), weir_absent());
    return found.error ? client_call(client, arena, METHOD_CREATE, all, change->body)
                       : (struct response){HTTP_OK};
}

/* Gives the reason for a failure, which lasts until the next call, or NULL. */
static const char *make(struct writer *writer, struct arena *arena, const struct change *change) {
    struct client *client = writer->lease->client;
    struct memo *memo = memo_for(writer, change);
    uint64_t content =
        tree_digest(change->resource == SECRETS ? AT(change->body, "metadata") : change->body);
    uint64_t version = tree_digest(resource_version(change->seen));
    if (version == memo->after)
        memo->before = version;
    if (content == memo->content && version == memo->before)
        return memo->error;
    if (!lease_hold(writer->lease))
        return "the controller has lost its Lease";
    struct response response = is_there(change->owner) ? claim(client, arena, change)
                                                       : client_call(client, arena, change->method,
                                                                     change->path, change->body);
    bool is_overtaken = !is_there(change->owner) &&
                        (response.status == HTTP_CONFLICT || response.status == HTTP_NOT_FOUND);
    if (response.error && !is_overtaken)
        log_line(LOG_WARNING, "%s: %s", change->path, response.error);
    memo->content = content;
    memo->before = version;
    memo->after = response.error ? version : tree_digest(resource_version(response.body));
    memo->until = clock_steady() + (response.error ? AFTER_FAILURE : AFTER_SUCCESS);
    free(memo->error);
    memo->error = response.error ? formatted("%s", response.error) : NULL;
    return memo->error;
}

static struct change change_of(struct arena *arena, enum method method, enum resource resource,
                               weir_value object) {
    return (struct change){method, resource,
                           resource_path(arena, resource, namespace_of(object), name_of(object)),
                           .seen = object};
}

static bool is_among(weir_value objects, enum resource resource, weir_value object) {
    EACH_ITEM (each, objects)
        if (resource_of(each) == resource && tree_equal(name_of(each), name_of(object)))
            return true;
    return false;
}

/* Only Vertices and ConfigMaps come and go while their owner stays. */
static void prune(struct writer *writer, struct arena *arena, const struct world *world,
                  weir_value owner, weir_value kept) {
    for (enum resource resource = VERTICES; resource <= CONFIG_MAPS; resource++) {
        EACH_ITEM (object, world->of[resource]) {
            if (!is_owned_by(object, owner) || is_being_deleted(object) ||
                is_among(kept, resource, object))
                continue;
            struct change change = change_of(arena, METHOD_DELETE, resource, object);
            make(writer, arena, &change);
        }
    }
}

const char *writer_own(struct writer *writer, struct arena *arena, const struct world *world,
                       weir_value owner, weir_value objects) {
    EACH_ITEM (object, objects) {
        struct change change = change_of(arena, METHOD_APPLY, resource_of(object), object);
        change.body = object;
        change.owner = owner;
        change.seen = (int)change.resource < WATCHED_COUNT
                          ? find_object(world->of[change.resource], object, name_of(object))
                          : weir_absent();
        const char *error = make(writer, arena, &change);
        if (error)
            return arena_printf(arena, "%s \"%.*s\": %s", resources[change.resource].kind,
                                SPELT(name_of(object)), error);
    }
    prune(writer, arena, world, owner, objects);
    return NULL;
}

void writer_patch(struct writer *writer, struct arena *arena, weir_value object, weir_value patch) {
    struct change change = change_of(arena, METHOD_MERGE, resource_of(object), object);
    change.body = bare_object(arena, object, patch);
    make(writer, arena, &change);
}

bool writer_set_status(struct writer *writer, struct arena *arena, weir_value object,
                       weir_value status) {
    struct change change = change_of(arena, METHOD_APPLY, resource_of(object), object);
    change.path = arena_printf(arena, "%s/status", change.path);
    change.body = bare_object(arena, object, JSON(arena, "{'status': $}", status));
    return !tree_equal(status, AT(object, "status")) && !make(writer, arena, &change);
}

static void forget(struct writer *writer, int64_t until) {
    for (size_t i = writer->memos.count; i--;) {
        if (writer->memos.items[i].until > until)
            continue;
        free(writer->memos.items[i].error);
        writer->memos.items[i] = writer->memos.items[--writer->memos.count];
    }
}

void writer_tidy(struct writer *writer) {
    forget(writer, clock_steady());
}

void writer_free(struct writer *writer) {
    forget(writer, NEVER);
    free(writer->memos.items);
}

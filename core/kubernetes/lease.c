#include "kubernetes/lease.h"

#include "base/log.h"
#include "base/time_text.h"
#include "base/units.h"
#include "io/clock.h"

#define DURATION (15 * SECOND)
/* It stops acting this long after a renewal, which leaves a last request time to end. */
#define TRUSTED (10 * SECOND)
#define INTERVAL (2 * SECOND)

static const char *path_of(struct arena *arena, const struct lease *lease, bool is_named) {
    return resource_path(arena, LEASES, lease->client->home,
                         is_named ? value_string(MANAGER) : weir_absent());
}

static struct response fetch(struct arena *arena, const struct lease *lease) {
    return client_call(lease->client, arena, METHOD_GET, path_of(arena, lease, true),
                       weir_absent());
}

static weir_value holder_of(weir_value object) {
    return AT(object, "spec", "holderIdentity");
}

/* It fails if the Lease has changed since it was `before`. */
static struct response store(struct arena *arena, const struct lease *lease, weir_value before,
                             const char *holder) {
    struct time_text clock = time_text(clock_wall());
    weir_value now = TEXT(arena, "%.*s000Z", (int)clock.size - 1, clock.text);
    bool stays = reads(holder_of(before), lease->identity);
    weir_value object = JSON(
        arena,
        "{'metadata': $, 'spec': {'holderIdentity': $, 'leaseDurationSeconds': $,"
        " 'renewTime': $, 'acquireTime': $, 'leaseTransitions': $}}",
        or_else(AT(before, "metadata"), JSON(arena, "{'name': $}", value_string(MANAGER))),
        value_string(holder), weir_int(DURATION / SECOND), now,
        stays ? AT(before, "spec", "acquireTime") : now,
        weir_int(int_in(AT(before, "spec", "leaseTransitions")) + (is_there(before) && !stays)));
    return client_call(lease->client, arena, is_there(before) ? METHOD_REPLACE : METHOD_CREATE,
                       path_of(arena, lease, is_there(before)), object);
}

static bool is_anothers(struct lease *lease, weir_value object) {
    uint64_t sighting = tree_digest(AT(object, "spec"));
    if (sighting != lease->sighting)
        lease->sighted = clock_steady();
    lease->sighting = sighting;
    return text_in(holder_of(object)).size && !reads(holder_of(object), lease->identity) &&
           clock_steady() - lease->sighted < DURATION;
}

static void try_to_hold(struct arena *arena, struct lease *lease) {
    struct response response = fetch(arena, lease);
    weir_value before = response.error ? weir_absent() : response.body;
    if (!response.error && is_anothers(lease, before)) {
        lease->renewed = 0;
        return;
    }
    if (!response.error || response.status == HTTP_NOT_FOUND)
        response = store(arena, lease, before, lease->identity);
    if (!response.error)
        lease->renewed = lease->tried;
    else if (response.status != HTTP_CONFLICT)
        log_line(LOG_WARNING, "cannot take the Lease: %s", response.error);
}

bool lease_hold(struct lease *lease) {
    if (!lease->tried || clock_steady() - lease->tried >= INTERVAL) {
        struct arena arena = {0};
        lease->tried = clock_steady();
        try_to_hold(&arena, lease);
        arena_free(&arena);
    }
    bool is_held = lease->renewed && clock_steady() - lease->renewed < TRUSTED;
    if (is_held != lease->is_held)
        log_line(LOG_INFO, "%s %s the Lease", lease->identity, is_held ? "holds" : "has lost");
    return lease->is_held = is_held;
}

void lease_release(struct lease *lease) {
    if (!lease->is_held)
        return;
    struct arena arena = {0};
    weir_value before = fetch(&arena, lease).body;
    if (reads(holder_of(before), lease->identity))
        store(&arena, lease, before, "");
    arena_free(&arena);
}

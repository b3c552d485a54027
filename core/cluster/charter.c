#include "cluster/charter.h"

#include <inttypes.h>
#include <unistd.h>

#include "cluster/layout.h"
#include "io/clock.h"

#define KEY "charter"

enum {
    FORMAT_VERSION = 1
};

bool charter_read(struct caller *caller, struct arena *arena, struct document *charter) {
    if (!depot_get(caller, BUCKET_STATE, KEY, arena, charter))
        return false;
    int64_t format = value_member(charter->value, "format").integer;
    return !charter->revision || format == FORMAT_VERSION ||
           FAIL(&caller->problem,
                "the cluster's state has format version %" PRId64
                " and this weir reads %d; it is from a later release",
                format, FORMAT_VERSION);
}

static weir_value part_value(struct arena *arena, const struct layout *layout,
                             const struct cluster_part *part) {
    const struct plan *plan = layout->plan;
    weir_value *stages = ARENA_NEW(arena, weir_value, plan->stages.count);
    size_t count = 0;
    for (size_t i = 0; i < plan->stages.count; i++)
        if (layout->part_of[i] == part)
            stages[count++] = value_string(plan->stages.items[i]->name);
    return RECORD(
        arena, {"name", value_string(part->head->name)}, {"stages", weir_array(stages, count)},
        {"tasks", weir_int((int64_t)part->task_count)}, {"keyed", weir_bool(part_is_keyed(part))},
        {"machine", part->machine ? value_string(part->machine) : weir_null()});
}

static weir_value crossing_value(struct arena *arena, const struct crossing *crossing) {
    return RECORD(arena, {"name", value_string(crossing->name)},
                  {"from", value_string(crossing->sender->head->name)},
                  {"to", value_string(crossing->receiver->head->name)});
}

weir_value charter_make(struct arena *arena, const struct layout *layout, const char *version,
                        weir_value before) {
    weir_value *parts = ARENA_NEW(arena, weir_value, layout->part_count);
    for (size_t i = 0; i < layout->part_count; i++)
        parts[i] = part_value(arena, layout, &layout->parts[i]);
    weir_value *buffers = ARENA_NEW(arena, weir_value, layout->crossing_count);
    for (size_t i = 0; i < layout->crossing_count; i++)
        buffers[i] = crossing_value(arena, &layout->crossings[i]);
    weir_value founded = value_member(before, "founded");
    return RECORD(arena, {"format", weir_int(FORMAT_VERSION)},
                  {"founded", founded.integer ? founded : weir_int(clock_wall())},
                  {"version", value_string(version)}, {"endless", weir_bool(layout->plan->endless)},
                  {"paused", weir_bool(value_member(before, "paused").integer)},
                  {"parts", weir_array(parts, layout->part_count)},
                  {"buffers", weir_array(buffers, layout->crossing_count)});
}

static bool has_buffer(const struct layout *layout, weir_value buffer) {
    for (size_t i = 0; i < layout->crossing_count; i++) {
        const struct crossing *crossing = &layout->crossings[i];
        if (text_is(weir_bytes(value_member(buffer, "name")), crossing->name))
            return text_is(weir_bytes(value_member(buffer, "from")), crossing->sender->head->name);
    }
    return false;
}

static bool refuse(const struct layout *layout, const char *what, weir_value thing,
                   const char *change, struct problem *problem) {
    weir_text name = weir_bytes(value_member(thing, "name"));
    return FAIL(problem,
                "%s: the cluster has state for the %s \"%.*s\", which %s. Undo the change; or "
                "carry the state over with `weir cluster export` on the version before and `weir "
                "cluster import` on this one; or drop it with `weir cluster reset`",
                layout->plan->path, what, SHOWN(name), change);
}

bool charter_allows(weir_value charter, const struct layout *layout, struct problem *problem) {
    weir_value parts = value_member(charter, "parts"), buffers = value_member(charter, "buffers");
    for (const weir_value *was = parts.items; was < parts.items + parts.size; was++) {
        const struct cluster_part *part =
            layout_part_named(layout, weir_bytes(value_member(*was, "name")));
        if (!part)
            return refuse(layout, "part", *was, "is gone", problem);
        if (part->task_count != (size_t)value_member(*was, "tasks").integer)
            return refuse(layout, "part", *was, "now has another number of shards", problem);
    }
    for (const weir_value *was = buffers.items; was < buffers.items + buffers.size; was++)
        if (!has_buffer(layout, *was))
            return refuse(layout, "buffer into", *was, "is gone, or is fed by another part",
                          problem);
    return charter_is_open(charter, problem);
}

enum reply charter_swap(struct caller *caller, struct document *charter) {
    return depot_swap(caller, BUCKET_STATE, KEY, charter);
}

weir_value charter_make_closed(struct arena *arena, const char *folder, int64_t ticket) {
    char host[256] = "", *path = realpath(folder, NULL);
    gethostname(host, sizeof host - 1);
    const char *place = arena_printf(arena, "%s on %s", path ? path : folder, host);
    free(path);
    return RECORD(arena, {"format", weir_int(FORMAT_VERSION)}, {"ticket", weir_int(ticket)},
                  {"place", value_string(place)});
}

bool charter_is_open(weir_value charter, struct problem *problem) {
    weir_value place = value_member(charter, "place");
    return !place.size || FAIL(problem,
                               "the cluster's state is in %.*s. Carry it over with `weir cluster "
                               "import`, or start over with `weir cluster reset`",
                               (int)place.size, place.text);
}

bool charter_clear_rest(struct caller *caller) {
    struct arena arena = {0};
    weir_value keys;
    bool cleared = depot_keys(caller, BUCKET_STATE, &arena, &keys);
    for (size_t i = 0; cleared && i < keys.size; i++)
        cleared = text_is(weir_bytes(keys.items[i]), KEY) ||
                  depot_remove(caller, BUCKET_STATE, keys.items[i].text);
    arena_free(&arena);
    return cleared && depot_drop_streams(caller);
}

bool charter_pause(struct caller *caller, bool paused) {
    struct arena arena = {0};
    enum reply reply = REPLY_CONFLICT;
    for (struct document charter;
         reply == REPLY_CONFLICT && charter_read(caller, &arena, &charter);) {
        charter.value = value_with(&arena, charter.value, "paused", weir_bool(paused));
        reply = charter.revision ? charter_swap(caller, &charter) : REPLY_DONE;
    }
    arena_free(&arena);
    return reply == REPLY_DONE;
}

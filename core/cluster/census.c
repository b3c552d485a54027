#include "cluster/census.h"

#include <math.h>

#include "cluster/charter.h"
#include "cluster/demand.h"
#include "cluster/ledger.h"
#include "cluster/slice.h"

#define EACH_ITEM(item, array)                                                                     \
    for (const weir_value *(item) = (array).items;                                                 \
         (array).size && (item) < (array).items + (array).size; (item)++)

/* What the manifests and leases say of one part. */
struct tally {
    weir_value part; /* as the charter has it */
    weir_value name;
    weir_value *manifests;
    size_t held;
    struct demand demand;
    bool is_over, is_stirring;
};

struct census {
    struct caller *caller;
    struct arena *arena;
    weir_value charter;
    struct tally *tallies;
    size_t count;
    uint64_t set_aside; /* outside any task */
};

static bool is_set(weir_value record, const char *name) {
    return value_member(record, name).integer;
}

static weir_value count_value(uint64_t count) {
    return weir_int((int64_t)count);
}

/* NULL if a worker of another version names a part that there is not. */
static struct tally *tally_named(const struct census *census, weir_value name) {
    for (size_t i = 0; i < census->count; i++)
        if (weir_text_equal(weir_bytes(census->tallies[i].name), weir_bytes(name)))
            return &census->tallies[i];
    return NULL;
}

static weir_value count_task(const struct census *census, struct tally *tally, weir_value pulse) {
    struct demand *demand = &tally->demand;
    size_t shard = (size_t)value_member(pulse, "shard").integer;
    tally->held++;
    tally->is_stirring |= !is_set(pulse, "resting");
    demand->rate += value_member(pulse, "rate").real;
    demand->is_behind |= is_set(pulse, "behind");
    demand->is_held_up |= is_set(pulse, "held_up");
    demand->is_restless |= is_set(pulse, "restless");
    bool keyed = is_set(tally->part, "keyed");
    return RECORD(
        census->arena, {"part", tally->name}, {"shard", count_value(shard)},
        {"first_group",
         keyed ? count_value(first_group_of(shard, demand->task_count)) : weir_null()},
        {"last_group",
         keyed ? count_value(first_group_of(shard + 1, demand->task_count) - 1) : weir_null()});
}

static weir_value count_worker(struct census *census, weir_value id, weir_value lease,
                               bool *has_heeded) {
    weir_value pulses = value_member(lease, "tasks");
    weir_value *tasks = ARENA_NEW(census->arena, weir_value, pulses.size), *next = tasks;
    const struct tally *last = NULL;
    EACH_ITEM (pulse, pulses) {
        struct tally *tally = tally_named(census, value_member(*pulse, "part"));
        if (!tally)
            continue;
        tally->demand.workers += tally != last;
        last = tally;
        *next++ = count_task(census, tally, *pulse);
    }
    *has_heeded &= is_set(lease, "paused") && is_set(lease, "settled");
    return RECORD(census->arena, {"id", id}, {"machine", value_member(lease, "machine")},
                  {"version", value_member(lease, "version")},
                  {"tasks", weir_array(tasks, (size_t)(next - tasks))});
}

static bool count_workers(struct census *census, weir_value *workers, bool *have_paused) {
    weir_value ids;
    if (!depot_keys(census->caller, BUCKET_WORKERS, census->arena, &ids))
        return false;
    weir_value *items = ARENA_NEW(census->arena, weir_value, ids.size), *next = items;
    EACH_ITEM (id, ids) {
        struct document lease;
        if (!depot_get(census->caller, BUCKET_WORKERS, id->text, census->arena, &lease))
            return false;
        if (lease.revision)
            *next++ = count_worker(census, *id, lease.value, have_paused);
    }
    *workers = weir_array(items, (size_t)(next - items));
    return true;
}

static bool read_manifests(struct census *census, struct tally *tally) {
    bool read = true, is_unattended = tally->held < tally->demand.task_count;
    tally->manifests = ARENA_NEW(census->arena, weir_value, tally->demand.task_count);
    tally->is_over = true;
    for (size_t shard = 0; read && shard < tally->demand.task_count; shard++) {
        struct manifest manifest;
        manifest_init(&manifest, census->caller,
                      arena_string(census->arena, weir_bytes(tally->name)), shard);
        read = manifest_read(&manifest);
        weir_value value = tally->manifests[shard] =
            value_copy(census->arena, manifest.document.value);
        tally->is_over &= is_set(value, "over");
        /* A worker that has died may have had input that no checkpoint tells of. */
        tally->demand.is_restless |= is_unattended && !is_set(value, "over") &&
                                     (weir_is_null(value) || is_set(value, "restless") ||
                                      value_member(value, "holder").size);
        manifest_free(&manifest);
    }
    return read;
}

/* One of a stage's counts, over all its part's tasks. */
static uint64_t total(const struct tally *tally, const char *stage, const char *count) {
    uint64_t sum = 0;
    for (size_t shard = 0; shard < tally->demand.task_count; shard++) {
        weir_value account = value_member(value_member(tally->manifests[shard], "accounts"), stage);
        sum += (uint64_t)value_member(account, count).integer;
    }
    return sum;
}

static weir_value count_buffer(struct census *census, weir_value buffer) {
    struct arena *arena = census->arena;
    weir_text name = weir_bytes(value_member(buffer, "name"));
    struct tally *from = tally_named(census, value_member(buffer, "from"));
    struct tally *to = tally_named(census, value_member(buffer, "to"));
    uint64_t sent =
        total(from, arena_printf(arena, "%.*s" SENDER_SUFFIX, (int)name.size, name.data), "in");
    uint64_t taken =
        total(to, arena_printf(arena, "%.*s" RECEIVER_SUFFIX, (int)name.size, name.data), "in");
    uint64_t pending = sent > taken ? sent - taken : 0;
    to->demand.pending += pending;
    to->demand.is_behind |= pending && from->demand.is_held_up;
    /* The end of its input is on its way, though that is no row. */
    to->demand.is_restless |= from->is_over && !to->is_over && !is_set(census->charter, "endless");
    return value_with(arena, buffer, "pending", count_value(pending));
}

static weir_value part_value(const struct census *census, const struct tally *tally) {
    const struct demand *demand = &tally->demand;
    weir_value machine = value_member(tally->part, "machine");
    size_t wanted = tally->is_over ? 0 : demand_workers(demand);
    return RECORD(census->arena, {"name", tally->name},
                  {"stages", value_member(tally->part, "stages")},
                  {"tasks", count_value(demand->task_count)}, {"held", count_value(tally->held)},
                  {"machine", machine}, {"pending", count_value(demand->pending)},
                  {"rate", weir_float(round(demand->rate * 100) / 100)},
                  {"held_up", weir_bool(demand->is_held_up)},
                  {"wanted_workers", count_value(machine.size ? LESSER(wanted, 1U) : wanted)});
}

/* A field that a shard's records lack may be in another's. */
static weir_value missed_fields(const struct census *census, const struct tally *tally,
                                const char *stage) {
    VECTOR(weir_value) missed = {0}, found = {0};
    for (size_t shard = 0; shard < tally->demand.task_count; shard++) {
        weir_value account = value_member(value_member(tally->manifests[shard], "accounts"), stage);
        weir_value fields = value_member(account, "fields");
        EACH_ITEM (field, fields)
            VECTOR_PUSH(found) = *field;
    }
    for (size_t shard = 0; tally->demand.task_count > 1 && shard < tally->demand.task_count;
         shard++) {
        weir_value account = value_member(value_member(tally->manifests[shard], "accounts"), stage);
        weir_value misses = value_member(account, "missed");
        EACH_ITEM (miss, misses) {
            weir_value name = value_member(*miss, "name");
            size_t known = 0;
            while (known < found.count &&
                   !weir_text_equal(weir_bytes(found.items[known]), weir_bytes(name)))
                known++;
            if (known == found.count) {
                VECTOR_PUSH(missed) = *miss;
                VECTOR_PUSH(found) = name;
            }
        }
    }
    weir_value all = value_copy(census->arena, weir_array(missed.items, missed.count));
    free(missed.items);
    free(found.items);
    return all;
}

static weir_value count_stages(const struct census *census, uint64_t *set_aside) {
    struct arena *arena = census->arena;
    VECTOR(weir_value) all = {0};
    for (const struct tally *tally = census->tallies; tally < census->tallies + census->count;
         tally++) {
        weir_value names = value_member(tally->part, "stages");
        EACH_ITEM (name, names) {
            const char *stage = arena_string(arena, weir_bytes(*name));
            uint64_t unread = total(tally, stage, "unread");
            VECTOR_PUSH(all) = RECORD(
                arena, {"name", *name}, {"in", count_value(total(tally, stage, "in"))},
                {"out", count_value(total(tally, stage, "out") - unread)},
                {"errors", count_value(total(tally, stage, "errors"))},
                {"unread", count_value(unread)}, {"missed", missed_fields(census, tally, stage)});
        }
        for (size_t shard = 0; shard < tally->demand.task_count; shard++)
            *set_aside += (uint64_t)value_member(tally->manifests[shard], "set_aside").integer;
    }
    weir_value stages = value_copy(arena, weir_array(all.items, all.count));
    free(all.items);
    return stages;
}

/* A worker may run every part, but can be on only one machine. */
static int64_t count_wanted(const weir_value *parts, size_t count) {
    int64_t most = 0, machines = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t wanted = value_member(parts[i], "wanted_workers").integer;
        weir_text machine = weir_bytes(value_member(parts[i], "machine"));
        bool is_another = wanted && machine.size;
        for (size_t j = 0; is_another && j < i; j++)
            is_another = !is_set(parts[j], "wanted_workers") ||
                         !weir_text_equal(machine, weir_bytes(value_member(parts[j], "machine")));
        most = GREATER(most, wanted);
        machines += is_another;
    }
    return GREATER(most, machines);
}

static weir_value sum_up(struct census *census, weir_value workers, bool is_drained) {
    struct arena *arena = census->arena;
    weir_value listed = value_member(census->charter, "buffers");
    weir_value *buffers = ARENA_NEW(arena, weir_value, listed.size);
    for (size_t i = 0; i < listed.size; i++)
        buffers[i] = count_buffer(census, listed.items[i]);
    weir_value *parts = ARENA_NEW(arena, weir_value, census->count);
    bool is_over = true;
    for (size_t i = 0; i < census->count; i++) {
        const struct tally *tally = &census->tallies[i];
        parts[i] = part_value(census, tally);
        is_over &= tally->is_over;
        is_drained &= !tally->demand.pending && !tally->is_stirring;
    }
    uint64_t set_aside = census->set_aside;
    weir_value stages = count_stages(census, &set_aside);
    return RECORD(arena, {"name", value_string(census->caller->depot->pipeline)},
                  {"version", value_member(census->charter, "version")},
                  {"paused", value_member(census->charter, "paused")},
                  {"drained", weir_bool(is_drained || is_over)}, {"over", weir_bool(is_over)},
                  {"wanted_workers", weir_int(count_wanted(parts, census->count))},
                  {"set_aside", count_value(set_aside)}, {"workers", workers},
                  {"parts", weir_array(parts, census->count)},
                  {"buffers", weir_array(buffers, listed.size)}, {"stages", stages});
}

/* Leases are read before manifests, and senders before their receivers. So nothing that is still on
 * its way can be missed by all of them. */
bool census_take(struct caller *caller, struct arena *arena, weir_value *told) {
    struct document charter;
    *told = weir_null();
    if (!charter_read(caller, arena, &charter) || !charter_is_open(charter.value, &caller->problem))
        return false;
    if (!charter.revision)
        return true;
    weir_value parts = value_member(charter.value, "parts"), workers;
    struct census census = {caller, arena, charter.value,
                            ARENA_NEW(arena, struct tally, parts.size), parts.size};
    for (size_t i = 0; i < parts.size; i++)
        census.tallies[i] = (struct tally){
            parts.items[i], value_member(parts.items[i], "name"),
            .demand.task_count = (size_t)value_member(parts.items[i], "tasks").integer};
    bool have_paused = is_set(charter.value, "paused");
    bool read =
        count_workers(&census, &workers, &have_paused) && ledger_count(caller, &census.set_aside);
    for (size_t i = 0; read && i < census.count; i++)
        read = read_manifests(&census, &census.tallies[i]);
    if (read)
        *told = sum_up(&census, workers, have_paused);
    return read;
}

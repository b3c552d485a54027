#include "cluster/roster.h"

#include <endian.h>

static const char *text_of(struct arena *arena, weir_value lease, const char *name) {
    weir_value text = value_member(lease, name);
    return text.size ? arena_string(arena, weir_bytes(text)) : "";
}

static bool enrol(struct roster *next, const struct roster *known, struct caller *caller,
                  const char *id) {
    struct arena *arena = &next->arena;
    for (const struct colleague *at = known->workers; at < known->workers + known->count; at++) {
        if (strcmp(at->id, id) == 0) {
            next->workers[next->count++] =
                (struct colleague){id, arena_string(arena, weir_str(at->machine)),
                                   arena_string(arena, weir_str(at->version)),
                                   arena_string(arena, weir_str(at->parts))};
            return true;
        }
    }
    struct document lease;
    if (!depot_get(caller, BUCKET_WORKERS, id, arena, &lease))
        return false;
    if (lease.revision)
        next->workers[next->count++] = (struct colleague){
            id, text_of(arena, lease.value, "machine"), text_of(arena, lease.value, "version"),
            text_of(arena, lease.value, "parts")};
    return true;
}

bool roster_update(struct roster *roster, struct caller *caller) {
    struct roster next = {0};
    weir_value ids;
    bool read = depot_keys(caller, BUCKET_WORKERS, &next.arena, &ids);
    next.workers = ARENA_NEW(&next.arena, struct colleague, ids.size);
    for (size_t i = 0; read && i < ids.size; i++)
        read = enrol(&next, roster, caller, ids.items[i].text);
    roster_free(read ? roster : &next);
    if (read)
        *roster = next;
    return read;
}

void roster_free(struct roster *roster) {
    arena_free(&roster->arena);
}

bool roster_is_empty(struct caller *caller) {
    struct arena arena = {0};
    weir_value ids;
    bool is_empty = depot_keys(caller, BUCKET_WORKERS, &arena, &ids) &&
                    (!ids.size || FAIL(&caller->problem,
                                       "the worker %s still has a lease; stop all workers first",
                                       ids.items->text));
    arena_free(&arena);
    return is_empty;
}

/* Whether `parts`, as a worker gives them, has this one. */
static bool parts_include(const char *parts, const char *name) {
    for (const char *at = parts; *at; at += *at == ',') {
        size_t size = strcspn(at, ",");
        if (text_is((weir_text){at, size}, name))
            return true;
        at += size;
    }
    return !*parts;
}

/* How much a worker and a task are drawn to each other, whoever else is there. */
struct bid {
    uint64_t strength;
    size_t task, worker;
};

static int compare_bids(const void *a, const void *b) {
    return ORDER_OF(((const struct bid *)b)->strength, ((const struct bid *)a)->strength);
}

struct auction {
    struct arena arena;
    const struct roster *roster;
    const char *version;
    size_t *lone_tasks; /* by worker: how many it has of parts with only one */
    const struct colleague **owners;
};

static bool may_take(const struct auction *auction, const struct colleague *worker,
                     const struct cluster_part *part) {
    return strcmp(worker->version, auction->version) == 0 &&
           parts_include(worker->parts, part->head->name) &&
           (!part->machine || strcmp(worker->machine, part->machine) == 0);
}

/* Strongest first. Gives how many workers have bid, each for every task. */
static size_t collect_bids(struct auction *auction, const struct cluster_part *part,
                           struct bid **bids) {
    const struct roster *roster = auction->roster;
    struct bid *next = *bids =
        ARENA_NEW(&auction->arena, struct bid, roster->count * part->task_count);
    for (size_t worker = 0; worker < roster->count; worker++) {
        if (!may_take(auction, &roster->workers[worker], part))
            continue;
        uint64_t both[] = {htole64(text_hash(weir_str(roster->workers[worker].id))),
                           htole64(text_hash(weir_str(part->head->name))), 0};
        for (size_t shard = 0; shard < part->task_count; shard++) {
            both[2] = htole64(shard);
            *next++ = (struct bid){text_hash((weir_text){(const char *)both, sizeof both}),
                                   part->first_task + shard, worker};
        }
    }
    qsort(*bids, (size_t)(next - *bids), sizeof *next, compare_bids);
    return (size_t)(next - *bids) / part->task_count;
}

static void assign_lone_task(struct auction *auction, const struct bid *bids, size_t bidders) {
    const struct bid *best = bids;
    for (const struct bid *bid = bids; bid < bids + bidders; bid++)
        if (auction->lone_tasks[bid->worker] < auction->lone_tasks[best->worker])
            best = bid;
    auction->lone_tasks[best->worker]++;
    auction->owners[best->task] = &auction->roster->workers[best->worker];
}

static void assign_shards(struct auction *auction, const struct bid *bids, size_t bidders,
                          size_t task_count) {
    size_t *won = ARENA_NEW(&auction->arena, size_t, auction->roster->count);
    size_t fair = task_count / bidders, spare = task_count % bidders;
    for (const struct bid *bid = bids; bid < bids + bidders * task_count; bid++) {
        if (auction->owners[bid->task] || won[bid->worker] >= fair + (spare > 0))
            continue;
        spare -= won[bid->worker]++ == fair;
        auction->owners[bid->task] = &auction->roster->workers[bid->worker];
    }
}

/* A source may fill only its first few shards, so those too must be spread evenly. It has little
 * state to move. */
static void deal_shards(struct auction *auction, const struct bid *bids, size_t bidders,
                        const struct cluster_part *part) {
    const struct colleague **owners = auction->owners + part->first_task;
    size_t dealt = 0;
    for (const struct bid *bid = bids; dealt < LESSER(bidders, part->task_count); bid++)
        if (bid->task == part->first_task)
            owners[dealt++] = &auction->roster->workers[bid->worker];
    for (; dealt < part->task_count; dealt++)
        owners[dealt] = owners[dealt - bidders];
}

void roster_assign(const struct roster *roster, const char *version, const struct layout *layout,
                   const struct colleague **owners) {
    struct auction auction = {.roster = roster, .version = version, .owners = owners};
    auction.lone_tasks = ARENA_NEW(&auction.arena, size_t, roster->count);
    for (size_t i = 0; i < layout->task_count; i++)
        owners[i] = NULL;
    for (size_t i = 0; i < layout->part_count; i++) {
        const struct cluster_part *part = &layout->parts[i];
        struct bid *bids;
        size_t bidders = collect_bids(&auction, part, &bids);
        if (bidders && part->task_count == 1)
            assign_lone_task(&auction, bids, bidders);
        else if (bidders && part->head->kind == WEIR_SOURCE)
            deal_shards(&auction, bids, bidders, part);
        else if (bidders)
            assign_shards(&auction, bids, bidders, part->task_count);
    }
    arena_free(&auction.arena);
}

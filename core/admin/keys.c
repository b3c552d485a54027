#include "admin/keys.h"

#include "engine/inspect.h"

weir_value keys_list(struct tenant *tenant, const struct stage *stage, struct arena *arena) {
    struct key_listing listing = {arena};
    bool is_whole = true, is_running = tenant->worker;
    for (struct tour tour = {tenant}; tour_next(&tour);) {
        struct account *account = tour_account(&tour, stage);
        is_running = true;
        is_whole = is_whole && (!account || inspect_keys(account, &listing));
    }
    return is_running && is_whole ? key_listing_value(&listing, stage) : weir_absent();
}

weir_value keys_find(struct tenant *tenant, const struct stage *stage, weir_value fields,
                     struct arena *arena) {
    weir_value told = weir_absent();
    size_t shard = 0;
    if (tenant->worker) {
        const struct cluster_part *part = worker_layout(tenant->worker)->part_of[stage->index];
        unsigned group = inspect_group(arena, fields);
        shard = shard_of_group(group, part->task_count);
        told = RECORD(
            arena, {"key", fields},
            {"elsewhere", RECORD(arena, {"part", value_string(part->head->name)},
                                 {"shard", weir_int((int64_t)shard)}, {"group", weir_int(group)})});
    }
    for (struct tour tour = {tenant}; tour_next(&tour);) {
        struct account *account = tour_account(&tour, stage);
        if (account && account->stage->facts.shard == shard)
            told = inspect_key(account, arena, fields);
    }
    return told;
}

static bool has_task(weir_value worker, weir_value wanted) {
    weir_value tasks = value_member(worker, "tasks");
    for (size_t i = 0; i < tasks.size; i++)
        if (weir_text_equal(weir_bytes(value_member(tasks.items[i], "part")),
                            weir_bytes(value_member(wanted, "part"))) &&
            value_member(tasks.items[i], "shard").integer == value_member(wanted, "shard").integer)
            return true;
    return false;
}

weir_value keys_locate(weir_value elsewhere, weir_value census, struct arena *arena) {
    weir_value workers = value_member(census, "workers"), holder = weir_null();
    for (size_t i = 0; i < workers.size; i++)
        if (has_task(workers.items[i], elsewhere))
            holder = value_member(workers.items[i], "id");
    return value_with(arena, elsewhere, "worker", holder);
}

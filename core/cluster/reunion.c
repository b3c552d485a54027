#include "cluster/reunion.h"

#include "engine/division.h"

/* An instance that is never opened, with the state of one shard, or with all. */
static struct context *revive(const struct stage *source, size_t shard, size_t shard_count,
                              const block_list *blocks) {
    struct context *context = stage_instantiate(source, PART_MAIN);
    context_head(context)->facts.shard = (uint32_t)shard;
    context_head(context)->facts.shard_count = (uint32_t)shard_count;
    struct store *store = store_new(context, false, 0);
    for (size_t i = 0; i < blocks->count; i++)
        if (context->status == WEIR_OK && text_is(blocks->items[i].space, source->name))
            snapshot_load(store, &blocks->items[i]);
    store_select_whole(store);
    return context;
}

static bool dismiss(struct cargo *cargo, struct context *context) {
    bool is_sound = context->status == WEIR_OK || FAIL(cargo->problem, "%s", context->failure.text);
    store_free(context->store);
    context_free(context);
    return is_sound;
}

/* A later block's entry takes the place of an earlier one's. */
static void add_blocks(struct cargo *cargo, const struct stage *source, struct store *store) {
    block_list written = {0};
    snapshot_write(store, weir_str(source->name), 1, &written);
    for (size_t i = 0; i < written.count; i++) {
        struct block block = written.items[i];
        VECTOR_PUSH(cargo->blocks) = (struct block){
            block.space, block.group, .bytes = arena_text(&cargo->arena, block.bytes)};
        free((char *)block.bytes.data);
    }
    free(written.items);
}

bool reunion_add(struct cargo *cargo, const struct stage *source, size_t shard, size_t shard_count,
                 const block_list *blocks, weir_value *space) {
    if (!text_is(weir_bytes(value_member(*space, "definition")), source->definition))
        return FAIL(cargo->problem, "%s: it has been changed; export with the file that last ran",
                    source->name);
    struct context *share = revive(source, shard, shard_count, blocks),
                   *whole = revive(source, 0, 1, &cargo->blocks);
    struct instance *head = context_head(whole);
    if (share->status == WEIR_OK && whole->status == WEIR_OK &&
        context_check(whole,
                      head->plugin->merge(head->self, &head->host, store_state(whole->store, 0),
                                          store_state(share->store, 0))))
        add_blocks(cargo, source, whole->store);
    *space = division_cede(&cargo->arena, *space, share);
    bool has_loaded = dismiss(cargo, share);
    return dismiss(cargo, whole) && has_loaded;
}

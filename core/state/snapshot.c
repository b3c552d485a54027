#include "state/snapshot.h"

#include "io/clock.h"
#include "record/value.h"

/* What follows an entry's key: these, and above them a bit for each slice. */
enum {
    HAS_USED = 1,
    HAS_AGENDA = 2,
    FLAG_BITS = 2,
};

enum {
    LEAST_REWRITE = 64 * 1024, /* bytes, in each checkpoint */
    PREFETCH_DISTANCE = 8,
    SCRATCH_LIMIT = 32 * 1024,
};

/* Scratch memory for save() and load(), which is freed every few entries. */
struct workbench {
    struct store *store;
    struct arena scratch, *scratch_before;
};

static void begin_work(struct workbench *bench, struct store *store) {
    *bench = (struct workbench){store, .scratch_before = store->context->scratch};
    store->context->scratch = &bench->scratch;
}

static void end_work(struct workbench *bench) {
    bench->store->context->scratch = bench->scratch_before;
    arena_free(&bench->scratch);
}

void snapshot_write_row(struct packer *packer, const struct held *held) {
    pack_signed(packer, held->public.row.time);
    pack_unsigned(packer, held->public.row.origin);
    pack_unsigned(packer, held->public.row.port);
    pack_signed(packer, held->public.arrived);
    pack_unsigned(packer, held->sequence);
    pack_value(packer, weir_nested(held->public.row.record));
}

static void write_agenda(const struct store *store, struct packer *packer) {
    const struct agenda *agenda = entry_agenda(store, store->current);
    for (uint32_t clock = 0; clock < CLOCK_COUNT; clock++) {
        const struct timer_list *list = &agenda->timers[clock];
        pack_unsigned(packer, list->count);
        for (uint32_t i = 0; i < list->count; i++) {
            pack_signed(packer, time_plus(list->items[i].time, store_lead(store, clock)));
            pack_unsigned(packer, list->items[i].member);
            pack_unsigned(packer, list->items[i].tag);
        }
    }
    size_t count = 0;
    for (const struct held *held = agenda->held; held; held = held->earlier)
        count++;
    pack_unsigned(packer, count);
    for (const struct held *held = agenda->held; held; held = held->earlier)
        snapshot_write_row(packer, held);
}

static void write_entry(struct workbench *bench, struct entry *entry, struct packer *packer) {
    struct store *store = bench->store;
    bool pending = entry_is_pending(store, entry), used = store->ttl && entry->live;
    pack_bytes(packer, entry_key(entry));
    pack_unsigned(packer, (unsigned)entry->live << FLAG_BITS | (pending ? HAS_AGENDA : 0) |
                              (used ? HAS_USED : 0));
    if (used)
        pack_signed(packer, *entry_used(store, entry));
    store->current = entry;
    for (uint32_t member = 0; entry->live >> member; member++) {
        if (!(entry->live & 1U << member))
            continue;
        struct instance *instance = store->context->family.items[member];
        pack_value(packer, instance_save_state(instance, entry_slice(store, entry, member)));
    }
    if (pending)
        write_agenda(store, packer);
    store->current = NULL;
    if (bench->scratch.size > SCRATCH_LIMIT)
        arena_free(&bench->scratch);
}

static bool has_content(const struct store *store, const struct entry *entry) {
    return entry->live || entry_is_pending(store, entry);
}

/* Asks for an entry, and for what a nearer one's state may point to; a prefetch of any other number
 * does no harm. A compiler drops a call that only prefetches. */
__attribute__((always_inline)) static inline void
prefetch(const struct store *store, const struct entry *far, const struct entry *near) {
    if (far) {
        __builtin_prefetch((const char *)far - sizeof(uint64_t));
        __builtin_prefetch(entry_slice(store, far, 0));
    }
    if (near && store->entry_size > store->slice_at[0]) {
        const void *pointer;
        memcpy(&pointer, entry_slice(store, near, 0), sizeof pointer);
        __builtin_prefetch(pointer);
    }
}

static void write_whole(struct workbench *bench, const struct group *group, struct packer *packer) {
    for (size_t i = 0; i <= group->mask; i++) {
        prefetch(bench->store,
                 group->slots[(i + 4 * (size_t)PREFETCH_DISTANCE) & group->mask].entry,
                 group->slots[(i + 2 * (size_t)PREFETCH_DISTANCE) & group->mask].entry);
        struct entry *entry = group->slots[i].entry;
        if (entry && has_content(bench->store, entry))
            write_entry(bench, entry, packer);
    }
}

static void write_changes(struct workbench *bench, const struct group *group,
                          struct packer *packer) {
    struct entry *const *changes = group->changes.items;
    for (size_t i = 0; i < group->changes.count; i++) {
        if (i + 2 * (size_t)PREFETCH_DISTANCE < group->changes.count)
            prefetch(bench->store, changes[i + 2 * (size_t)PREFETCH_DISTANCE],
                     changes[i + PREFETCH_DISTANCE]);
        write_entry(bench, changes[i], packer);
    }
}

static void forget_changes(struct store *store, struct group *group) {
    for (size_t i = 0; i < group->changes.count; i++) {
        struct entry *entry = group->changes.items[i];
        entry->change = 0;
        entry->saved = has_content(store, entry);
        store_tidy(store, entry);
    }
    free(group->changes.items);
    memset(&group->changes, 0, sizeof group->changes);
}

/* Groups take turns to be rewritten, as fast as changes pile up. So a checkpoint writes about twice
 * what has changed, and the files hold a few times the state. */
static void choose_rewrites(struct store *store, bool whole[GROUP_COUNT]) {
    size_t total = 0;
    for (size_t i = 0; i < GROUP_COUNT; i++)
        total += store->groups[i].saved_size;
    store->rewrite_credit = GREATER(store->rewrite_credit, (size_t)LEAST_REWRITE);
    for (size_t turn = 0; turn < GROUP_COUNT; turn++) {
        size_t cost = store->groups[store->rewrite_group].saved_size;
        if (cost > store->rewrite_credit)
            break;
        store->rewrite_credit -= cost;
        whole[store->rewrite_group] = true;
        store->rewrite_group = (store->rewrite_group + 1) % GROUP_COUNT;
    }
    store->rewrite_credit = LESSER(store->rewrite_credit + total / GROUP_COUNT, total);
}

void snapshot_write(struct store *store, weir_text space, uint64_t checkpoint, block_list *blocks) {
    struct workbench bench;
    begin_work(&bench, store);
    store_enter(store, NULL);
    bool whole[GROUP_COUNT] = {false};
    choose_rewrites(store, whole);
    size_t changed_size = 0;
    for (uint32_t i = 0; i < GROUP_COUNT; i++) {
        struct group *group = &store->groups[i];
        if (!group->slots)
            continue;
        struct packer packer = {0};
        if (whole[i] || !group->base || 2 * group->changes.count >= group->count) {
            write_whole(&bench, group, &packer);
            group->base = packer.out.size ? checkpoint : 0;
            group->saved_size = packer.out.size;
        } else if (group->changes.count) {
            write_changes(&bench, group, &packer);
            group->saved_size =
                GREATER(group->saved_size, packer.out.size / group->changes.count * group->count);
            changed_size += packer.out.size;
        }
        forget_changes(store, group);
        if (packer.out.size)
            VECTOR_PUSH(*blocks) = (struct block){space, i, checkpoint, buffer_text(&packer.out)};
    }
    store->rewrite_credit += changed_size / 2;
    end_work(&bench);
}

void snapshot_read_row(struct unpacker *unpacker, struct saved_row *saved) {
    weir_row *row = &saved->held.row;
    row->time = unpack_signed(unpacker);
    row->origin = unpack_unsigned(unpacker);
    row->port = (uint32_t)unpack_unsigned(unpacker);
    saved->held.arrived = unpack_signed(unpacker);
    saved->sequence = unpack_unsigned(unpacker);
    weir_value record = unpack_value(unpacker);
    row->record = record.record;
    unpacker->damaged |= record.type != WEIR_RECORD;
}

static void read_agenda(struct unpacker *unpacker, struct saved_entry *entry) {
    for (struct timer_list *list = entry->timers; list < entry->timers + CLOCK_COUNT; list++) {
        list->count = (uint32_t)unpack_count(unpacker);
        list->items = ARENA_NEW(unpacker->arena, struct timer, list->count);
        for (struct timer *timer = list->items; timer < list->items + list->count; timer++) {
            timer->time = unpack_signed(unpacker);
            timer->member = (uint16_t)unpack_unsigned(unpacker);
            timer->tag = (uint32_t)unpack_unsigned(unpacker);
        }
    }
    entry->row_count = unpack_count(unpacker);
    entry->rows = ARENA_NEW(unpacker->arena, struct saved_row, entry->row_count);
    for (size_t i = entry->row_count; i-- > 0;)
        snapshot_read_row(unpacker, &entry->rows[i]);
}

void snapshot_read_entry(struct unpacker *unpacker, struct saved_entry *entry) {
    entry->key = unpack_bytes(unpacker);
    uint64_t flags = unpack_unsigned(unpacker);
    entry->used = flags & HAS_USED ? unpack_signed(unpacker) : WEIR_TIME_START;
    entry->live = (uint16_t)(flags >> FLAG_BITS);
    for (uint32_t member = 0; entry->live >> member; member++)
        entry->slices[member] = entry->live & 1U << member ? unpack_value(unpacker) : weir_null();
    memset(entry->timers, 0, sizeof entry->timers);
    entry->row_count = 0;
    if (flags & HAS_AGENDA)
        read_agenda(unpacker, entry);
}

static bool load_slice(struct store *store, uint32_t member, weir_value saved) {
    struct context *context = store->context;
    if (member >= context->family.count)
        return context_fail(context, "it holds the state of a plugin that is gone");
    return instance_load_state(context->family.items[member], store_state(store, member), saved);
}

static bool load_agenda(struct store *store, const struct saved_entry *saved) {
    struct context *context = store->context;
    for (int clock = 0; clock < CLOCK_COUNT; clock++) {
        for (uint32_t i = 0; i < saved->timers[clock].count; i++) {
            struct timer timer = saved->timers[clock].items[i];
            if (!context_head(context)->plugin->on_timer || timer.member >= context->family.count)
                return context_fail(context, "it holds timers, and there is no on_timer");
            timer.time = time_plus(timer.time, -store_lead(store, (uint32_t)clock));
            timers_set(store, store->current, (weir_clock)clock, timer);
        }
    }
    if (saved->row_count && !store->agenda_at)
        return context_fail(context, "it holds records for ordering, which is now turned off");
    for (size_t i = 0; i < saved->row_count; i++)
        reorder_hold(store, &saved->rows[i].held, saved->rows[i].sequence, WEIR_TIME_START);
    return true;
}

static bool load_entry(struct store *store, const struct saved_entry *saved) {
    struct entry *entry = store_entry(store, key_of(saved->key));
    store_enter(store, entry);
    store_forget_all(store);
    timers_clear(store, entry);
    for (const struct agenda *agenda = entry_agenda(store, entry); agenda && agenda->held;)
        reorder_withdraw(store, agenda->held);
    if (store->ttl)
        *entry_used(store, entry) = saved->used;
    for (uint32_t member = 0; saved->live >> member; member++)
        if (saved->live & 1U << member && !load_slice(store, member, saved->slices[member]))
            return false;
    store_change(store, entry);
    return load_agenda(store, saved);
}

bool snapshot_needs(weir_value notes, const struct block *block) {
    weir_value stages = value_member(notes, "stages");
    int32_t slot = stages.type == WEIR_RECORD ? shape_find(stages.record->shape, block->space) : -1;
    if (slot < 0)
        return false;
    weir_value bases = value_member(stages.record->values[slot], "bases");
    uint64_t base = block->group < bases.size ? (uint64_t)bases.items[block->group].integer : 0;
    return base && block->checkpoint >= base;
}

void snapshot_prepare(struct store *store, weir_value space) {
    weir_value leads = value_member(space, "leads");
    for (size_t i = 0; i < LESSER(leads.size, (size_t)GROUP_COUNT); i++)
        store->groups[i].lead = leads.items[i].integer;
}

bool snapshot_load(struct store *store, const struct block *block) {
    struct workbench bench;
    begin_work(&bench, store);
    struct context *context = store->context;
    /* Shapes that do not last are in the arena too, so it must stay for the whole block. */
    struct unpacker unpacker = {block->bytes, &context->shaper, &bench.scratch};
    struct saved_entry saved;
    for (bool loaded = true; loaded && unpacker.rest.size;) {
        snapshot_read_entry(&unpacker, &saved);
        loaded = unpacker.damaged ? context_fail(context, "it cannot be read")
                                  : load_entry(store, &saved);
    }
    store_enter(store, NULL);
    struct group *group = &store->groups[block->group];
    forget_changes(store, group);
    if (!group->base) {
        group->base = block->checkpoint;
        group->saved_size = block->bytes.size;
    }
    end_work(&bench);
    return context->status == WEIR_OK;
}

void snapshot_loaded(struct store *store) {
    timers_settle(store);
    /* Rewriting goes on with the oldest group, or short runs would never get round to it. */
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        const struct group *group = &store->groups[i];
        if (group->base && group->base < oldest) {
            oldest = group->base;
            store->rewrite_group = i;
            store->rewrite_credit = group->saved_size;
        }
    }
}

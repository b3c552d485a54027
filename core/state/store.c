#include "state/store.h"

#include "io/clock.h"

weir_value key_field(weir_text key, size_t index) {
    for (const char *at = key.data, *end = at + key.size;; index--) {
        const char *stop = memchr(at, KEY_SEPARATOR, (size_t)(end - at));
        weir_text field = {at, (size_t)((stop ? stop : end) - at)};
        if (!index)
            return field.size == 1 && *at == KEY_NULL ? weir_null() : weir_string(field);
        if (!stop)
            return weir_absent();
        at = stop + 1;
    }
}

static const weir_state_type *type_of(const struct store *store, uint32_t member) {
    return &store->context->family.items[member]->plugin->state;
}

struct store *store_new(struct context *context, bool pending, int64_t ttl) {
    struct store *store = context->store = NEW(struct store);
    store->context = context;
    store->ttl = ttl;
    store->now = WEIR_TIME_START;
    size_t size = sizeof(struct entry);
    if (pending) {
        store->agenda_at = size;
        size += aligned8(sizeof(struct agenda *));
    }
    if (ttl) {
        store->used_at = size;
        size += sizeof(int64_t);
    }
    for (uint32_t i = 0; i < context->family.count; i++) {
        store->slice_at[i] = size;
        size += aligned8(type_of(store, i)->size);
    }
    store->entry_size = size;
    reorder_init(&store->reorder, context->facts.out_of_order);
    return store;
}

void store_free(struct store *store) {
    if (!store)
        return;
    bool drops = false;
    for (uint32_t i = 0; i < store->context->family.count; i++)
        drops |= type_of(store, i)->drop != NULL;
    for (struct group *group = store->groups; group < store->groups + GROUP_COUNT; group++) {
        for (size_t i = 0; drops && group->slots && i <= group->mask; i++)
            if ((store->current = group->slots[i].entry))
                store_forget_all(store);
        free(group->slots);
        free(group->changes.items);
    }
    timers_free(&store->timers);
    reorder_free(&store->reorder);
    store->context->store = NULL;
    free(store);
}

size_t store_size(const struct store *store) {
    return pool_size(&store->context->pool) + store->table_size + timers_size(&store->timers) +
           reorder_size(&store->reorder);
}

static void grow(struct store *store, struct group *group) {
    size_t old_size = group->slots ? group->mask + 1 : 0, size = GREATER(2 * old_size, 8U);
    struct slot *slots = NEW_ARRAY(struct slot, size);
    for (size_t i = 0; i < old_size; i++) {
        if (!group->slots[i].entry)
            continue;
        size_t at = group->slots[i].hash & (size - 1);
        while (slots[at].entry)
            at = (at + 1) & (size - 1);
        slots[at] = group->slots[i];
    }
    free(group->slots);
    group->slots = slots;
    group->mask = size - 1;
    store->table_size += (size - old_size) * sizeof *slots;
}

/* The key's slot, or the empty one where it belongs. */
static inline struct slot *find_slot(const struct group *group, struct key key) {
    uint32_t hash = (uint32_t)(key.hash >> 32);
    size_t at = hash & group->mask;
    while (group->slots[at].entry &&
           !(group->slots[at].hash == hash &&
             text_equal_short(entry_key(group->slots[at].entry), key.text)))
        at = (at + 1) & group->mask;
    return &group->slots[at];
}

const struct entry *store_find(const struct store *store, struct key key) {
    const struct group *group = &store->groups[key_group(key)];
    return group->slots ? find_slot(group, key)->entry : NULL;
}

struct entry *store_entry(struct store *store, struct key key) {
    struct group *group = &store->groups[key_group(key)];
    /* A small table is kept sparse, since a second probe costs more than its memory. */
    if (group->count >= (group->mask < 1024 ? group->mask / 4 : group->mask / 4 * 3))
        grow(store, group);
    struct slot *slot = find_slot(group, key);
    if (slot->entry)
        return slot->entry;

    uint32_t hash = (uint32_t)(key.hash >> 32);
    size_t key_room = aligned8(key.text.size);
    char *memory = pool_take(&store->context->pool, key_room + store->entry_size);
    struct entry *entry = memset(memory + key_room, 0, store->entry_size);
    *entry = (struct entry){hash, (uint32_t)key.text.size, .group = (uint8_t)key_group(key)};
    put_bytes((char *)entry - key.text.size, key.text.data, key.text.size);
    if (store->ttl)
        *entry_used(store, entry) = WEIR_TIME_START;
    *slot = (struct slot){entry, hash};
    group->count++;
    return entry;
}

static void remove_entry(struct store *store, struct entry *entry) {
    struct group *group = &store->groups[entry->group];
    if (entry->change) {
        struct entry *last = group->changes.items[--group->changes.count];
        group->changes.items[entry->change - 1] = last;
        last->change = entry->change;
    }
    size_t mask = group->mask, hole = entry->hash & mask;
    while (group->slots[hole].entry != entry)
        hole = (hole + 1) & mask;
    /* Whatever was pushed past the hole moves back, so that no search ends too soon. */
    for (size_t at = (hole + 1) & mask; group->slots[at].entry; at = (at + 1) & mask) {
        if (((at - group->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            group->slots[hole] = group->slots[at];
            hole = at;
        }
    }
    group->slots[hole].entry = NULL;
    group->count--;
    size_t key_room = aligned8(entry->key_size);
    pool_give(&store->context->pool, (char *)entry - key_room, key_room + store->entry_size);
}

static bool has_timers(const struct agenda *agenda) {
    return agenda->timers[WEIR_EVENT_CLOCK].count || agenda->timers[WEIR_WALL_CLOCK].count ||
           agenda->timers[WEIR_QUIET_CLOCK].count;
}

bool entry_is_pending(const struct store *store, const struct entry *entry) {
    const struct agenda *agenda = entry_agenda(store, entry);
    return agenda && (agenda->held || has_timers(agenda));
}

struct agenda *store_agenda(struct store *store, struct entry *entry) {
    struct agenda **agenda = (struct agenda **)((char *)entry + store->agenda_at);
    if (!*agenda)
        *agenda = memset(pool_take(&store->context->pool, sizeof **agenda), 0, sizeof **agenda);
    return *agenda;
}

void store_tidy(struct store *store, struct entry *entry) {
    struct agenda *agenda = entry_agenda(store, entry);
    /* Each list of timers has a pin. */
    if (entry == store->current || (agenda && (agenda->pins || agenda->held)))
        return;
    if (agenda) {
        pool_give(&store->context->pool, agenda, sizeof *agenda);
        *(struct agenda **)((char *)entry + store->agenda_at) = NULL;
    }
    if (!entry->live && !entry->saved)
        remove_entry(store, entry);
}

void store_enter(struct store *store, struct entry *entry) {
    struct entry *before = store->current;
    store->current = entry;
    if (before)
        store_tidy(store, before);
}

static bool has_expired(const struct store *store, const struct entry *entry) {
    const struct agenda *agenda = entry_agenda(store, entry);
    int64_t used = *entry_used(store, entry);
    return entry->live && used != WEIR_TIME_START && store->now >= time_plus(used, store->ttl) &&
           !(agenda && (has_timers(agenda) || agenda->last_call));
}

void store_select(struct store *store, struct key key) {
    if (key.text.size || !store->current || store->current->key_size)
        store_enter(store, store_entry(store, key));
    if (store->ttl && has_expired(store, store->current))
        store_forget_all(store);
}

void store_select_whole(struct store *store) {
    if (!store->current || store->current->key_size || store->ttl)
        store_select(store, key_of(weir_str("")));
}

void *store_state(struct store *store, uint32_t member) {
    store->uses++;
    store_change(store, store->current);
    store->current->live |= (uint16_t)(1U << member);
    return entry_slice(store, store->current, member);
}

void store_forget(struct store *store, uint32_t member) {
    struct entry *entry = store->current;
    store->uses++;
    if (!(entry->live & 1U << member))
        return;
    struct instance *instance = store->context->family.items[member];
    const weir_state_type *type = type_of(store, member);
    void *slice = entry_slice(store, entry, member);
    if (type->drop)
        type->drop(instance->self, &instance->host, slice);
    memset(slice, 0, type->size);
    entry->live &= (uint16_t) ~(1U << member);
    if (entry->saved)
        store_change(store, entry);
}

void store_forget_all(struct store *store) {
    for (uint32_t member = 0; store->current->live >> member; member++)
        store_forget(store, member);
}

void store_pass_time(struct store *store, int64_t now) {
    store->now = GREATER(store->now, now);
    if (has_expired(store, store->current))
        store_forget_all(store);
}

void store_note_use(struct store *store, int64_t time) {
    int64_t *used = entry_used(store, store->current);
    time = GREATER(time, store->now);
    if (time > *used) {
        *used = time;
        store_change(store, store->current);
    }
}

void store_resume(struct store *store, int64_t now) {
    store->now = now;
    for (struct group *group = store->groups; group < store->groups + GROUP_COUNT; group++) {
        for (size_t i = 0; store->ttl && group->slots && i <= group->mask; i++) {
            struct entry *entry = group->slots[i].entry;
            if (entry && entry->live && *entry_used(store, entry) == WEIR_TIME_START) {
                *entry_used(store, entry) = now;
                store_change(store, entry);
            }
        }
    }
}

void store_sweep(struct store *store, size_t slots) {
    for (; slots; slots--) {
        const struct group *group = &store->groups[store->sweep_group];
        if (!group->slots || store->sweep_slot > group->mask) {
            store->sweep_group = (store->sweep_group + 1) % GROUP_COUNT;
            store->sweep_slot = 0;
            continue;
        }
        struct entry *entry = group->slots[store->sweep_slot++].entry;
        if (entry && has_expired(store, entry)) {
            store_enter(store, entry);
            store_forget_all(store);
        }
    }
}

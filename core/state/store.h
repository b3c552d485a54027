/* One instance's keyed state: an entry for each key, with a slice for each plugin of the family. */
#ifndef STATE_STORE_H
#define STATE_STORE_H

#include "plugin/instance.h"
#include "state/reorder.h"
#include "state/timers.h"

/* Keys fall into a fixed number of groups, which are what threads and checkpoints divide up. */
enum {
    GROUP_COUNT = 128
};

/* Fields' texts are joined by one byte that UTF-8 lacks, and null is another. */
#define KEY_SEPARATOR '\xFF'
#define KEY_NULL '\xFE'

struct key {
    weir_text text;
    uint64_t hash;
};

static inline struct key key_of(weir_text text) {
    return (struct key){text, text_hash(text)};
}

static inline unsigned key_group(struct key key) {
    return key.hash % GROUP_COUNT;
}

/* One of a key's fields; WEIR_ABSENT if it has not so many. */
weir_value key_field(weir_text key, size_t index);

/* Its key lies before it, and behind it what the store has offsets for. */
struct entry {
    uint32_t hash, key_size;
    uint32_t change; /* 1 more than its place among the group's changes, or 0 */
    uint16_t live;   /* a bit for each slice that is in use */
    uint8_t group;
    bool saved; /* a checkpoint has it, so the next must say if it is gone */
};

/* What is pending for a key. An entry has one only while something is. */
struct agenda {
    struct timer_list timers[CLOCK_COUNT];
    struct held *held;    /* the latest of a list */
    weir_call *last_call; /* see engine/calls.c */
    uint32_t pins;        /* pointers to the entry from elsewhere */
};

struct __attribute__((packed, aligned(4))) slot {
    struct entry *entry;
    uint32_t hash;
};

struct group {
    struct slot *slots; /* open addressing */
    size_t mask, count;
    VECTOR(struct entry *) changes; /* since the last checkpoint */
    uint64_t base;                  /* the checkpoint that last had all of it, or 0 */
    size_t saved_size;              /* about what it would take to write all of it */
    /* How far the quiet clock that its keys see is ahead of the engine's. Plugins keep its times in
     * their state, so a group that comes from another engine goes on by that one's clock. */
    int64_t lead;
};

struct store {
    struct context *context;
    struct entry *current;
    uint64_t uses;             /* counts the plugin's requests for state and timers */
    size_t agenda_at, used_at; /* 0 if entries have none */
    size_t slice_at[LARGEST_FAMILY], entry_size;
    int64_t ttl, now; /* in event time */
    size_t table_size;
    size_t sweep_group, sweep_slot;
    size_t rewrite_group, rewrite_credit;
    struct timers timers;
    struct reorder reorder;
    struct group groups[GROUP_COUNT];
};

/* Becomes the context's store. Without `pending` its entries can have no agenda. */
struct store *store_new(struct context *context, bool pending, int64_t ttl);
void store_free(struct store *store);
size_t store_size(const struct store *store);

/* Makes an entry current, or the entry of a key, which is made if need be. The one before it is
 * removed if it is empty. */
void store_enter(struct store *store, struct entry *entry);
void store_select(struct store *store, struct key key);
/* The same, with no key: for a stage that has none. */
void store_select_whole(struct store *store);
/* The entry of a key, which may be new, with no regard to `ttl`. */
struct entry *store_entry(struct store *store, struct key key);
/* NULL if it has none. */
const struct entry *store_find(const struct store *store, struct key key);
/* Removes an entry that is empty and not current, or what it no longer needs. */
void store_tidy(struct store *store, struct entry *entry);

/* As weir_state() and weir_forget(), for a member of the family. */
void *store_state(struct store *store, uint32_t member);
void store_forget(struct store *store, uint32_t member);
void store_forget_all(struct store *store);

/* These two are for a store with a ttl. The first moves `now`, and may expire the current key. */
void store_pass_time(struct store *store, int64_t now);
void store_note_use(struct store *store, int64_t time);
/* Sets `now` after loading. Keys that were saved without a ttl count as used then. */
void store_resume(struct store *store, int64_t now);
/* Looks at so many slots for state that has outlived its ttl. */
void store_sweep(struct store *store, size_t slots);

struct agenda *store_agenda(struct store *store, struct entry *entry);

static inline struct agenda *entry_agenda(const struct store *store, const struct entry *entry) {
    return store->agenda_at ? *(struct agenda **)((char *)entry + store->agenda_at) : NULL;
}

static inline int64_t *entry_used(const struct store *store, const struct entry *entry) {
    return (int64_t *)((char *)entry + store->used_at);
}

static inline void *entry_slice(const struct store *store, const struct entry *entry,
                                uint32_t member) {
    return (char *)entry + store->slice_at[member];
}

static inline weir_text entry_key(const struct entry *entry) {
    return (weir_text){(const char *)entry - entry->key_size, entry->key_size};
}

/* What turns a time of the engine's into one of the current key's. */
static inline int64_t store_lead(const struct store *store, uint32_t clock) {
    return clock == WEIR_QUIET_CLOCK && store && store->current
               ? store->groups[store->current->group].lead
               : 0;
}

/* Whether it has timers or held rows. */
bool entry_is_pending(const struct store *store, const struct entry *entry);

/* Puts an entry in the next checkpoint. */
static inline void store_change(struct store *store, struct entry *entry) {
    if (!entry->change) {
        struct group *group = &store->groups[entry->group];
        VECTOR_PUSH(group->changes) = entry;
        entry->change = (uint32_t)group->changes.count;
    }
}

/* Asks for the slot, or else the entry, that a key will soon need. Unless it is inlined, the
 * compiler drops it as having no effect. */
__attribute__((always_inline)) static inline void store_prefetch(const struct store *store,
                                                                 struct key key, bool entry) {
    const struct group *group = &store->groups[key_group(key)];
    if (group->slots) {
        const struct slot *slot = &group->slots[(key.hash >> 32) & group->mask];
        __builtin_prefetch(entry ? (const void *)slot->entry : slot);
    }
}

#endif

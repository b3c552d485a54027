#include "engine/inspect.h"

#include "base/units.h"
#include "engine/lane.h"
#include "engine/scheduler.h"

enum {
    MOST_TIMERS = 20, /* on each clock */
};

#define PATIENCE (SECOND / 2)

bool inspect_can(const struct account *account) {
    return account->stage->kind == WEIR_TRANSFORM && account->keepers.count;
}

static weir_value key_value(struct arena *arena, const struct stage *stage, weir_text key) {
    size_t count = stage->rules.key.count ? stage->rules.key.count : key.size != 0;
    weir_value *fields = ARENA_NEW(arena, weir_value, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = stage->rules.key.count ? key_field(key, i) : weir_string(key);
        fields[i] = weir_is_null(fields[i])
                        ? weir_null()
                        : weir_string(text_made_utf8(arena, weir_bytes(fields[i])));
    }
    return weir_array(fields, count);
}

static weir_text key_text(struct arena *arena, weir_value fields) {
    weir_buffer joined = {0};
    for (size_t i = 0; i < fields.size; i++) {
        if (i)
            buffer_add_byte(&joined, KEY_SEPARATOR);
        if (weir_is_null(fields.items[i]))
            buffer_add_byte(&joined, KEY_NULL);
        else
            buffer_add(&joined, value_text(arena, fields.items[i]));
    }
    weir_text text = arena_text(arena, buffer_text(&joined));
    free(joined.data);
    return text;
}

static void list_keys(struct key_listing *listing, const struct store *store) {
    for (const struct group *group = store->groups; group < store->groups + GROUP_COUNT; group++) {
        listing->count += group->count;
        for (size_t i = 0; group->slots && i <= group->mask && listing->shown < MOST_LISTED_KEYS;
             i++) {
            const struct entry *entry = group->slots[i].entry;
            if (entry && (entry->live || entry_is_pending(store, entry)))
                listing->keys[listing->shown++] = arena_text(listing->arena, entry_key(entry));
        }
    }
}

static int compare_keys(const void *a, const void *b) {
    return text_compare(*(const weir_text *)a, *(const weir_text *)b);
}

bool inspect_keys(struct account *account, struct key_listing *listing) {
    if (!listing->deadline)
        listing->deadline = clock_steady() + 2 * PATIENCE;
    for (size_t i = 0; i < account->keepers.count; i++) {
        struct context *context = step_visit(account->keepers.items[i],
                                             LESSER(PATIENCE, listing->deadline - clock_steady()));
        if (!context)
            return false;
        list_keys(listing, context->store);
        step_leave(context->step);
    }
    return true;
}

weir_value key_listing_value(struct key_listing *listing, const struct stage *stage) {
    struct arena *arena = listing->arena;
    qsort(listing->keys, listing->shown, sizeof *listing->keys, compare_keys);
    weir_value *keys = ARENA_NEW(arena, weir_value, listing->shown);
    for (size_t i = 0; i < listing->shown; i++)
        keys[i] = key_value(arena, stage, listing->keys[i]);
    /* The count includes keys that have only just gone, which a full listing tells apart. */
    size_t count = listing->shown < MOST_LISTED_KEYS ? listing->shown : listing->count;
    return RECORD(arena, {"count", weir_int((int64_t)count)},
                  {"keys", weir_array(keys, listing->shown)});
}

unsigned inspect_group(struct arena *arena, weir_value fields) {
    return key_group(key_of(key_text(arena, fields)));
}

/* A time on the quiet clock is shown as the wall time that it will be if nothing is held up. */
static weir_value timers_value(struct arena *arena, const struct agenda *agenda,
                               const struct wave *now) {
    static const char *const clocks[CLOCK_COUNT] = {"event", "wall", "quiet"};
    weir_value *timers = ARENA_NEW(arena, weir_value, (size_t)CLOCK_COUNT * MOST_TIMERS);
    size_t count = 0;
    for (size_t clock = 0; agenda && clock < CLOCK_COUNT; clock++) {
        const struct timer_list *list = &agenda->timers[clock];
        int64_t shift = clock == WEIR_QUIET_CLOCK ? now->wall - now->quiet : 0;
        for (size_t i = 0; i < LESSER(list->count, (size_t)MOST_TIMERS); i++)
            timers[count++] =
                RECORD(arena, {"clock", value_string(clocks[clock])},
                       {"time", time_value(arena, time_plus(list->items[i].time, shift))});
    }
    return weir_array(timers, count);
}

static weir_value describe(struct context *context, struct arena *arena, const struct entry *entry,
                           struct batch *clocks) {
    struct instance *head = context_head(context);
    if (!entry || !(entry->live & 1) || !head->plugin->describe)
        return weir_null();
    struct arena *scratch = context->scratch;
    context->scratch = arena;
    context->out = clocks;
    struct entry *current = context->store->current;
    context->store->current = (struct entry *)entry; /* whose quiet clock it reads */
    weir_value told =
        head->plugin->describe(head->self, &head->host, entry_slice(context->store, entry, 0));
    context->store->current = current;
    context->out = NULL;
    context->scratch = scratch;
    return weir_is_null(told) ? weir_null() : value_copy(arena, told);
}

weir_value inspect_key(struct account *account, struct arena *arena, weir_value fields) {
    struct key key = key_of(key_text(arena, fields));
    struct context *context =
        step_visit(account->keepers.items[key_group(key) % account->keepers.count], PATIENCE);
    if (!context)
        return weir_absent();
    struct batch *clocks = batch_new();
    pthread_mutex_lock(&account->engine->lock);
    clocks->wave = (struct wave){clock_wall(), quiet_now(&account->engine->quiet)};
    pthread_mutex_unlock(&account->engine->lock);

    const struct entry *entry = store_find(context->store, key);
    const struct agenda *agenda = entry ? entry_agenda(context->store, entry) : NULL;
    int64_t held = 0;
    for (const struct held *row = agenda ? agenda->held : NULL; row; row = row->earlier)
        held++;
    weir_value answer =
        RECORD(arena, {"key", key_value(arena, account->stage, key.text)},
               {"watermark", time_value(arena, lane_of(context)->watermark)},
               {"held", weir_int(held)}, {"timers", timers_value(arena, agenda, &clocks->wave)},
               {"state", describe(context, arena, entry, clocks)});
    step_leave(context->step);
    batch_release(clocks);
    return answer;
}

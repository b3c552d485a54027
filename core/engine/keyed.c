#include "engine/keyed.h"

#include "engine/turns.h"
#include "record/value.h"

/* NULL, with the context failed, if no key is current. */
static struct store *store_of(weir_host *host) {
    struct context *context = context_of(host);
    if (context->store && context->store->current)
        return context->store;
    if (!context->closed)
        context_fail(context, "there is no state here: a parallel stage has none, and one with a "
                              "key has it only for a record or a timer");
    return NULL;
}

static void *state(weir_host *host) {
    struct store *store = store_of(host);
    if (store)
        return store_state(store, instance_of(host)->member);
    return arena_zeroed(context_of(host)->scratch, instance_of(host)->plugin->state.size);
}

static void forget(weir_host *host) {
    struct store *store = store_of(host);
    if (store)
        store_forget(store, instance_of(host)->member);
}

static void select_key(weir_host *host, weir_text key) {
    struct context *context = context_of(host);
    struct lane *lane = lane_of(context);
    if (!lane || lane->keyed) {
        context_fail(context, "weir_select() is for a transform with state and no key");
        return;
    }
    store_select(lane->store, key_of(key));
    if (lane->store->ttl)
        store_note_use(lane->store, context->turn.time);
}

static weir_value key(weir_host *host, size_t index) {
    struct context *context = context_of(host);
    struct store *store = context->store;
    if (!store || !store->current)
        return weir_null();
    weir_text text = entry_key(store->current);
    weir_value field = context->facts.key.count ? key_field(text, index) : weir_string(text);
    return value_copy(context->scratch, field.type == WEIR_ABSENT ? weir_null() : field);
}

static int64_t now(weir_host *host, uint32_t clock) {
    const struct context *context = context_of(host);
    const struct wave *wave = context->out ? &context->out->wave : &(struct wave){0};
    if (clock == WEIR_EVENT_CLOCK)
        return context->turn.watermark;
    if (clock == WEIR_QUIET_CLOCK)
        return wave->quiet + store_lead(context->store, clock);
    return wave->wall ? wave->wall : clock_wall();
}

static bool ending(weir_host *host) {
    return context_of(host)->turn.ending;
}

static int64_t arrived(weir_host *host) {
    return context_of(host)->turn.arrived;
}

static void set_timer(weir_host *host, uint32_t clock, int64_t time, uint32_t tag) {
    struct context *context = context_of(host);
    if (!lane_of(context) || !context_head(context)->plugin->on_timer || clock >= CLOCK_COUNT ||
        context->facts.kind != WEIR_TRANSFORM) {
        context_fail(context, "timers are for a transform that has on_timer and is not parallel");
        return;
    }
    struct store *store = store_of(host);
    if (!store)
        return;
    /* Otherwise a timer that sets itself for "now" would keep the wave from ever passing. */
    if (clock != WEIR_EVENT_CLOCK)
        time = time_plus(GREATER(time, now(host, clock) + 1), -store_lead(store, clock));
    store->uses++;
    timers_set(store, store->current, clock,
               (struct timer){time, tag, (uint16_t)instance_of(host)->member});
}

static void hold(weir_host *host, int64_t time) {
    struct lane *lane = lane_of(context_of(host));
    if (lane && lane->count == 1)
        lane->hold = time;
    else if (lane)
        context_fail(lane->context, "weir_hold() needs WEIR_SINGLE");
}

static const weir_held *held_rows(weir_host *host, size_t *count) {
    struct store *store = store_of(host);
    *count = 0;
    struct held **rows = store ? reorder_rows(store, count) : NULL;
    weir_held *copies = ARENA_NEW(context_of(host)->scratch, weir_held, *count);
    for (size_t i = 0; rows && i < *count; i++)
        copies[i] = rows[i]->public;
    return copies;
}

static weir_status release(weir_host *host, int64_t until) {
    struct context *context = context_of(host);
    struct lane *lane = lane_of(context);
    if (!lane || !store_of(host))
        return context->status;
    struct turn turn = context->turn;
    size_t count;
    struct held **rows = reorder_rows(lane->store, &count);
    for (size_t i = 0; i < count && rows[i]->public.row.time <= until; i++) {
        reorder_withdraw(lane->store, rows[i]);
        turns_release(lane, &rows[i]->public);
    }
    context->turn = turn;
    return context->status;
}

void keyed_offer(weir_api *api) {
    api->state = state;
    api->forget = forget;
    api->select = select_key;
    api->key = key;
    api->now = now;
    api->ending = ending;
    api->arrived = arrived;
    api->timer = set_timer;
    api->hold = hold;
    api->held = held_rows;
    api->release = release;
}

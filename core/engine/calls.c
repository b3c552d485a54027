#include "engine/calls.h"

#include "base/heap.h"
#include "engine/barrier.h"
#include "engine/scheduler.h"
#include "engine/turns.h"

/* Finished calls wait behind a slow one, up to so many for each that may be deferred. */
enum {
    BACKLOG_FACTOR = 16,
    LEAST_BACKLOG = 1024,
};

struct weir_call {
    struct calls *calls;
    weir_call *earlier, *later; /* in input order */
    weir_call *next;            /* among those that can start */
    weir_call *next_of_key;
    struct batch *results; /* its arena holds the call */
    struct entry *entry;
    weir_row row; /* with no record for a timer */
    weir_timer timer;
    struct turn turn;
    uint64_t number; /* in input order, from 1 */
    void *data;
    bool deferred, finished, unrepeatable;
};

struct completion {
    int64_t time; /* on the steady clock */
    uint64_t order;
    weir_call *call;
};

static bool completion_before(const struct completion *a, const struct completion *b) {
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

DEFINE_HEAP(completions, struct completion, completion_before)

struct calls {
    struct lane *lane;
    size_t concurrency;
    bool any_order;
    weir_call *oldest, *newest, *current;
    weir_call *startable, *last_startable;
    size_t count, deferred_count, unrepeatable_count;
    uint64_t submitted, newest_started, newest_unrepeatable; /* numbers of calls */
    const struct barrier *barrier;                           /* which waits */

    pthread_mutex_t lock; /* for the rest */
    VECTOR(struct completion) completions;
    uint64_t completed;
    int64_t armed_for;
    struct watch *watch; /* NULL once stopped */
};

/* A lane that has a batch in hand goes on with it; any other needs a wave to put results in. */
static void wake(void *data) {
    struct step *step = &((struct calls *)data)->lane->step;
    step_wake(step);
    engine_tick(step->engine);
}

/* The shards that one worker runs share the stage's `concurrency`. */
static size_t concurrency_of(const struct calls *calls) {
    const struct ties *ties = calls->lane->step.engine->setup.ties;
    size_t sharers = ties ? ties->neighbours : 1;
    return GREATER(calls->concurrency / sharers, 1U);
}

struct calls *calls_new(struct lane *lane) {
    const struct rules *rules = &lane->step.account->stage->rules;
    struct calls *calls = NEW(struct calls);
    *calls = (struct calls){lane, (size_t)rules->concurrency, rules->order == ORDER_ANY};
    pthread_mutex_init(&calls->lock, NULL);
    calls->watch = watch_new(lane->step.engine->setup.loop, wake, calls);
    return calls;
}

void calls_stop(struct calls *calls) {
    pthread_mutex_lock(&calls->lock);
    struct watch *watch = calls->watch;
    calls->watch = NULL;
    pthread_mutex_unlock(&calls->lock);
    watch_free(watch);
}

static void remove_call(struct calls *calls, weir_call *call) {
    *(call->earlier ? &call->earlier->later : &calls->oldest) = call->later;
    *(call->later ? &call->later->earlier : &calls->newest) = call->earlier;
    calls->count--;
    calls->unrepeatable_count -= call->unrepeatable;
    batch_release(call->results);
}

void calls_free(struct calls *calls) {
    if (!calls)
        return;
    while (calls->oldest)
        remove_call(calls, calls->oldest);
    free(calls->completions.items);
    free(calls);
}

static void make_startable(struct calls *calls, weir_call *call) {
    *(calls->startable ? &calls->last_startable->next : &calls->startable) = call;
    calls->last_startable = call;
}

static void make_unrepeatable(struct calls *calls, weir_call *call) {
    calls->unrepeatable_count += !call->unrepeatable;
    call->unrepeatable = true;
    calls->newest_unrepeatable = GREATER(calls->newest_unrepeatable, call->number);
}

void calls_submit(struct calls *calls, const weir_row *row, const weir_timer *timer) {
    struct lane *lane = calls->lane;
    struct batch *results = batch_new();
    weir_call *call = ARENA_NEW(&results->arena, weir_call, 1);
    *call = (weir_call){calls,
                        calls->newest,
                        .results = results,
                        .entry = lane->store->current,
                        .turn = lane->context->turn,
                        .number = ++calls->submitted};
    call->turn.abridged = NULL;
    if (row) {
        call->row = *row;
        call->row.record = value_copy(&results->arena, weir_nested(row->record)).record;
    } else {
        call->timer = *timer;
    }
    *(calls->newest ? &calls->newest->later : &calls->oldest) = call;
    calls->newest = call;
    calls->count++;
    if (!row || lane->context->facts.kind == WEIR_SINK)
        make_unrepeatable(calls, call);

    struct agenda *agenda = store_agenda(lane->store, call->entry);
    agenda->pins++;
    if (agenda->last_call)
        agenda->last_call->next_of_key = call;
    else
        make_startable(calls, call);
    if (lane->keyed)
        agenda->last_call = call;
}

static void hand_on(struct calls *calls, weir_call *call) {
    struct lane *lane = calls->lane;
    const row_list *rows = &call->results->rows;
    if (rows->count) {
        batch_depend(lane->out, call->results);
        /* So that what is late further on does not depend on which calls finish together. */
        turns_pass_mark(lane, calls_watermark(calls, WEIR_TIME_END));
        lane->own_position++;
    }
    for (size_t i = 0; i < rows->count; i++) {
        weir_row row = rows->items[i];
        row.position = lane->own_position;
        batch_add(lane->out, row);
    }
    remove_call(calls, call);
}

static void finish(struct calls *calls, weir_call *call) {
    struct store *store = calls->lane->store;
    struct agenda *agenda = entry_agenda(store, call->entry);
    call->finished = true;
    if (call->next_of_key)
        make_startable(calls, call->next_of_key);
    else if (agenda->last_call == call)
        agenda->last_call = NULL;
    if (calls->any_order) {
        agenda->pins--;
        store_tidy(store, call->entry);
        hand_on(calls, call);
    }
}

static void give_turn(struct calls *calls, weir_call *call) {
    struct lane *lane = calls->lane;
    struct context *context = lane->context;
    struct instance *instance = lane->instance;
    struct turn turn = context->turn;
    uint64_t uses = lane->store->uses;
    const weir_row *row = call->row.record ? &call->row : NULL;
    call->results->wave = lane->input->wave;
    context_direct(context, call->results);
    context->turn = call->turn;
    store_enter(lane->store, call->entry);
    calls->current = call;
    if (call->deferred) {
        call->deferred = false;
        calls->deferred_count--;
        context_check(context,
                      instance->plugin->resume(instance->self, &instance->host, row, call->data));
    } else {
        turns_call(lane, row, &call->timer);
    }
    calls->current = NULL;
    lane->changed = true;
    context_direct(context, lane->out);
    context->turn = turn;
    if (lane->store->uses != uses)
        make_unrepeatable(calls, call);
    if (!call->deferred)
        finish(calls, call);
}

static weir_call *next_completed(struct calls *calls) {
    weir_call *call = NULL;
    pthread_mutex_lock(&calls->lock);
    struct completion *first = calls->completions.items;
    if (calls->completions.count && first->time <= clock_steady()) {
        call = first->call;
        *first = first[--calls->completions.count];
        completions_sink(first, calls->completions.count);
    } else if (calls->completions.count && first->time != calls->armed_for) {
        calls->armed_for = first->time;
        watch_after(calls->watch, first->time - clock_steady());
    }
    pthread_mutex_unlock(&calls->lock);
    return call;
}

/* Results leave in order, so a barrier that waits for one call also waits for those before it. */
static uint64_t newest_to_start(const struct calls *calls) {
    if (!calls->barrier)
        return UINT64_MAX;
    return calls->barrier->final ? GREATER(calls->newest_started, calls->newest_unrepeatable)
                                 : calls->newest_unrepeatable;
}

static weir_call *next_to_start(struct calls *calls) {
    uint64_t newest = newest_to_start(calls);
    weir_call *before = NULL, *call = calls->startable;
    for (; call && call->number > newest; call = call->next)
        before = call;
    if (!call)
        return NULL;
    *(before ? &before->next : &calls->startable) = call->next;
    if (!call->next)
        calls->last_startable = before;
    calls->newest_started = GREATER(calls->newest_started, call->number);
    return call;
}

void calls_await(struct calls *calls, const struct barrier *barrier) {
    calls->barrier = barrier;
}

bool calls_can_start(const struct calls *calls) {
    return calls->startable && calls->deferred_count < concurrency_of(calls);
}

void calls_advance(struct calls *calls) {
    struct lane *lane = calls->lane;
    while (lane->context->status == WEIR_OK) {
        weir_call *call = calls->deferred_count ? next_completed(calls) : NULL;
        if (!call && calls_can_start(calls))
            call = next_to_start(calls);
        if (!call)
            break;
        give_turn(calls, call);
    }
    for (weir_call *call; (call = calls->oldest) && call->finished;) {
        entry_agenda(lane->store, call->entry)->pins--;
        store_tidy(lane->store, call->entry);
        hand_on(calls, call);
    }
}

bool calls_are_full(const struct calls *calls) {
    return calls->startable || calls->count >= BACKLOG_FACTOR * calls->concurrency + LEAST_BACKLOG;
}

bool calls_are_pending(const struct calls *calls) {
    return calls->oldest;
}

bool calls_are_out(struct calls *calls) {
    pthread_mutex_lock(&calls->lock);
    bool out = calls->deferred_count > calls->completions.count;
    pthread_mutex_unlock(&calls->lock);
    return out;
}

int64_t calls_watermark(const struct calls *calls, int64_t otherwise) {
    if (!calls->oldest)
        return otherwise;
    /* A timer's turn has its own time for a watermark, and its results have that time too. */
    const weir_call *call = calls->oldest;
    return LESSER(otherwise, time_plus(call->turn.watermark, call->row.record ? 0 : -1));
}

bool calls_can_be_saved(const struct calls *calls) {
    if (!calls->barrier->final)
        return !calls->unrepeatable_count;
    return !calls->oldest || calls->oldest->number > newest_to_start(calls);
}

weir_value calls_save(const struct calls *calls, struct arena *arena) {
    weir_value *items = ARENA_NEW(arena, weir_value, calls->count), *item = items;
    for (const weir_call *call = calls->oldest; call; call = call->later)
        *item++ = RECORD(arena, {"key", weir_string(entry_key(call->entry))},
                         {"watermark", weir_int(call->turn.watermark)},
                         {"row", row_to_value(arena, &call->row)});
    return weir_array(items, calls->count);
}

void calls_restore(struct calls *calls, weir_value saved) {
    struct arena arena = {0};
    for (size_t i = 0; i < saved.size; i++) {
        weir_row row = row_from_value(&arena, value_member(saved.items[i], "row"));
        store_select(calls->lane->store, key_of(weir_bytes(value_member(saved.items[i], "key"))));
        calls_submit(calls, &row, NULL);
        calls->newest->turn.time = row.time;
        calls->newest->turn.watermark = value_member(saved.items[i], "watermark").integer;
    }
    arena_free(&arena);
}

static weir_call *defer(weir_host *host, void *data) {
    struct lane *lane = lane_of(context_of(host));
    weir_call *call = lane && lane->calls ? lane->calls->current : NULL;
    if (!call || call->deferred) {
        context_fail(context_of(host), "weir_defer() needs WEIR_WAITS, and is for once in a turn");
        return NULL;
    }
    call->deferred = true;
    call->data = data;
    call->calls->deferred_count++;
    return call;
}

static void complete(weir_host *host, weir_call *call, int64_t delay) {
    if (!call)
        return;
    struct calls *calls = call->calls;
    /* The real clock drops fractions, and a wait must never be short. */
    int64_t wait = delay > 0 ? time_plus(delay, !clock_is_driven()) : 0;
    pthread_mutex_lock(&calls->lock);
    VECTOR_PUSH(calls->completions) =
        (struct completion){time_plus(clock_steady(), wait), calls->completed++, call};
    completions_rise(calls->completions.items, calls->completions.count);
    if (calls->watch && calls->completions.items->call == call) {
        calls->armed_for = calls->completions.items->time;
        watch_after(calls->watch, wait);
    }
    pthread_mutex_unlock(&calls->lock);
}

void calls_offer(weir_api *api) {
    api->defer = defer;
    api->complete = complete;
}

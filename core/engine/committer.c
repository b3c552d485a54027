#include "engine/committer.h"

#include "base/units.h"
#include "engine/barrier.h"
#include "engine/scheduler.h"

enum {
    /* Checkpoints grow rarer where saving state would otherwise take over a twentieth of the time.
     */
    STALL_FACTOR = 20,
};

/* While anything is in flight, this thread looks around this often. */
#define ROUND SECOND
/* An endless run's output waits for its checkpoints. */
#define LONGEST_REST (5 * SECOND)

/* A call into a source or sink between two of its turns. */
struct errand {
    weir_status (*run)(struct errand *errand, struct instance *instance);
    weir_value notes;
    bool recovering;
    bool unfinished; /* one of them gave WEIR_WAIT */
};

static bool send_on(struct errand *errand, struct account *account) {
    struct step *step = account->keepers.items[0];
    struct context *context = step_claim(step);
    struct arena scratch = {0};
    context->scratch = &scratch;
    store_select_whole(context->store);
    weir_status status = errand->run(errand, context_head(context));
    errand->unfinished |= status == WEIR_WAIT;
    context_check(context, status);
    context->scratch = &context->lasting;
    arena_free(&scratch);
    bool sound = engine_check(account->engine, context);
    step_yield(step);
    return sound;
}

static bool send_to_all(struct engine *engine, weir_kind kind, struct errand *errand) {
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        struct account *account = &engine->accounts[i];
        const struct stage *stage = account->stage;
        if (stage->kind == kind && account->keepers.count &&
            (kind == WEIR_SINK || stage->parts[PART_MAIN].plugin->commit) &&
            !send_on(errand, account))
            return false;
    }
    return true;
}

static weir_status commit(struct errand *errand, struct instance *instance) {
    const weir_plugin *plugin = instance->plugin;
    struct context *context = instance->context;
    weir_value token = value_member(space_notes(errand->notes, context->facts.stage), "token");
    if (plugin->commit && token.type != WEIR_ABSENT &&
        (!errand->recovering || context->facts.resumed))
        context_check(context, plugin->commit(instance->self, &instance->host, token));
    return errand->recovering && plugin->abort && context->status == WEIR_OK
               ? plugin->abort(instance->self, &instance->host)
               : WEIR_OK;
}

static weir_status flush(struct errand *errand, struct instance *sink) {
    return sink->plugin->flush ? sink->plugin->flush(sink->self, &sink->host) : WEIR_OK;
}

bool committer_recover(struct engine *engine, bool only_sinks) {
    struct errand errand = {commit, engine->setup.notes, .recovering = true};
    return send_to_all(engine, WEIR_SINK, &errand) &&
           (only_sinks || send_to_all(engine, WEIR_SOURCE, &errand));
}

static bool check_fields(struct engine *engine, bool end) {
    struct problem problem;
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++)
        if (!account_check_fields(&engine->accounts[i], end, &problem))
            return engine_fail(engine, OUTCOME_MISTAKEN, problem.text);
    return true;
}

/* Under the lock. */
static void wait_for_news(struct engine *engine, int64_t delay) {
    bool busy = engine->running || engine->waves_in_flight || engine->changed;
    clock_wait(&engine->news_came, &engine->lock, busy ? LESSER(delay, ROUND) : delay);
    scheduler_report_stuck(engine);
    log_sum_up(engine->setup.plan->scope->book, false);
}

static void note_the_rest(struct engine *engine, struct barrier *barrier) {
    struct arena arena = {0};
    barrier_note(barrier, NULL, "phase",
                 value_string(barrier->last ? PHASE_ENDING : PHASE_RUNNING));
    barrier_note(barrier, NULL, "time", weir_int(clock_wall()));
    if (engine->setup.plan->endless)
        labels_thin_out(&engine->labels);
    barrier_note(barrier, NULL, "labels", labels_save(&engine->labels, &arena));
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        struct account *account = &engine->accounts[i];
        const struct stage *stage = account->stage;
        barrier_note(barrier, stage->name, "definition", value_string(stage->definition));
        barrier_note(barrier, stage->name, "account", account_save(account, &arena));
    }
    arena_free(&arena);
}

/* Sets how long to wait before the next. False if the engine has failed. */
static bool take_checkpoint(struct engine *engine, bool last, bool final, int64_t *pause) {
    struct vault *vault = engine->setup.vault;
    struct barrier *barrier = barrier_new(vault->newest + 1);
    int64_t began = clock_nanos();
    barrier->last = last;
    barrier->final = final;
    pthread_mutex_lock(&engine->lock);
    engine->barrier = barrier;
    engine->changed = engine->sink_has_news = engine->crowded = false;
    engine->is_saving = true;
    scheduler_notify(engine);
    while (!barrier->arrived && !engine->failed)
        wait_for_news(engine, ROUND);
    /* After a failure, steps may still hold the barrier, so it stays with the engine. */
    bool arrived = !engine->failed;
    if (arrived)
        engine->barrier = NULL;
    pthread_mutex_unlock(&engine->lock);
    if (!arrived)
        return false;

    const struct plan *plan = engine->setup.plan;
    int64_t rest = STALL_FACTOR * barrier->stall / (int64_t)engine->setup.threads;
    *pause = GREATER(plan->checkpoint_interval, plan->endless ? LESSER(rest, LONGEST_REST) : rest);
    note_the_rest(engine, barrier);
    struct problem problem;
    const struct checkpoint_hook *hook = &engine->setup.checkpointed;
    bool published = barrier_publish(barrier, vault, &problem) &&
                     (!hook->call || hook->call(hook->data, &problem));
    barrier_free(barrier);
    if (!published)
        return engine_fail(engine, OUTCOME_FAILED, problem.text);
    if (engine->setup.monitor)
        monitor_checkpoint(engine->setup.monitor, vault->newest, clock_nanos() - began,
                           vault->newest_size);
    struct errand errand = {commit, vault->notes};
    bool committed =
        send_to_all(engine, WEIR_SINK, &errand) && send_to_all(engine, WEIR_SOURCE, &errand);
    pthread_mutex_lock(&engine->lock);
    engine->is_saving = false;
    pthread_mutex_unlock(&engine->lock);
    return committed;
}

static bool any_sink_flushes(const struct plan *plan) {
    for (size_t i = 0; i < plan->stages.count; i++)
        if (plan->stages.items[i]->parts[PART_MAIN].plugin->flush)
            return true;
    return false;
}

/* What a server refuses after a commit needs another checkpoint, whose records another sink may
 * have to deliver. The run is over only once nothing of the kind is left. */
static bool conclude(struct engine *engine, bool last) {
    struct errand flushing = {flush};
    int64_t pause;
    for (bool goes_on = any_sink_flushes(engine->setup.plan); goes_on;) {
        if (!take_checkpoint(engine, false, false, &pause) ||
            !send_to_all(engine, WEIR_SINK, &flushing))
            return false;
        pthread_mutex_lock(&engine->lock);
        goes_on = engine->sink_has_news && !flushing.unfinished;
        pthread_mutex_unlock(&engine->lock);
    }
    last &= !flushing.unfinished;
    return take_checkpoint(engine, last, true, &pause) &&
           send_to_all(engine, WEIR_SINK, &flushing) && last;
}

struct situation {
    bool failed, ended, stopping, due;
};

static struct situation look_around(struct engine *engine, int64_t last_time, int64_t pause) {
    bool saves = engine->setup.vault;
    /* A field that was missed just before a checkpoint is warned of just after it. */
    bool active_lately = clock_steady() - last_time < 2 * ROUND;
    int64_t due_time = time_plus(last_time, pause);
    pthread_mutex_lock(&engine->lock);
    struct situation now = {0};
    for (int round = 0; round < 2; round++) {
        int64_t delay = engine->changed && saves ? due_time - clock_steady() : NEVER;
        now = (struct situation){engine->failed, engine->ended,
                                 engine->stopping && !engine->setup.drain,
                                 delay <= 0 || engine->crowded};
        if (round || now.failed || now.ended || now.stopping || now.due)
            break;
        wait_for_news(engine, LESSER(delay, active_lately ? ROUND : NEVER));
    }
    pthread_mutex_unlock(&engine->lock);
    return now;
}

bool committer_run(struct engine *engine) {
    const struct plan *plan = engine->setup.plan;
    int64_t pause = plan->checkpoint_interval, last_time = clock_steady();
    for (;;) {
        struct situation now = look_around(engine, last_time, pause);
        bool final = now.ended || now.stopping, last = now.ended && !plan->endless;
        if (now.failed || !check_fields(engine, now.ended || (final && plan->endless)))
            return false;
        if (final)
            return engine->setup.vault ? conclude(engine, last) : last;
        if (now.due) {
            last_time = clock_steady();
            if (!take_checkpoint(engine, false, false, &pause))
                return false;
        }
    }
}

#include "engine/engine.h"

#include "engine/alarm.h"
#include "engine/barrier.h"
#include "engine/blocking.h"
#include "engine/budget.h"
#include "engine/calls.h"
#include "engine/codec.h"
#include "engine/committer.h"
#include "engine/emit.h"
#include "engine/intake.h"
#include "engine/keyed.h"
#include "engine/lookups.h"
#include "engine/merge.h"
#include "engine/outfall.h"
#include "engine/recovery.h"
#include "engine/requests.h"
#include "engine/scheduler.h"
#include "engine/sequencer.h"
#include "engine/transform.h"
#include "engine/writer.h"
#include "plugin/services.h"

static weir_api api = {sizeof api};

struct engine *engine_of(weir_host *host) {
    const struct step *step = context_of(host)->step;
    return step ? step->engine : NULL;
}

static bool is_stopping(weir_host *host) {
    struct engine *engine = engine_of(host);
    if (!engine)
        return true;
    pthread_mutex_lock(&engine->lock);
    bool stopping = engine->stopping || engine->halted;
    pthread_mutex_unlock(&engine->lock);
    return stopping;
}

__attribute__((format(printf, 2, 0))) static void halt(weir_host *host, const char *format,
                                                       va_list arguments) {
    struct engine *engine = engine_of(host);
    if (!engine) {
        context_vfail(context_of(host), WEIR_FATAL, NULL, format, arguments);
        return;
    }
    struct problem problem;
    problem_vset(&problem, format, arguments);
    problem_set(&problem, "%s: %s", weir_about(host)->stage, problem.text);
    engine_fail(engine, OUTCOME_FAILED, problem.text);
}

static void assemble_api(void) {
    api.stopping = is_stopping;
    api.halt = halt;
    services_offer(&api);
    emit_offer(&api);
    keyed_offer(&api);
    reader_offer(&api);
    writer_offer(&api);
    calls_offer(&api);
    blocking_offer(&api);
    codec_offer(&api);
    requests_offer(&api);
    lookups_offer(&api);
    gauge_offer(&api);
}

const weir_api *engine_api(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, assemble_api);
    return &api;
}

static void find_who_wants_marks(struct engine *engine) {
    for (size_t i = engine->setup.plan->stages.count; i-- > 0;) {
        struct account *account = &engine->accounts[i];
        const struct stage *stage = account->stage;
        account->wants_marks = account->marks_wanted || stage_reads_marks(stage);
        for (size_t j = 0; j < stage->inputs.count; j++)
            engine->accounts[stage->inputs.items[j].from->index].marks_wanted |=
                account->wants_marks;
    }
}

static void add_sources(struct engine *engine) {
    size_t count = engine->setup.plan->source_count;
    struct reader **readers = NEW_ARRAY(struct reader *, count);
    struct step **intakes = NEW_ARRAY(struct step *, count);
    for (size_t i = 0; i < count; i++) {
        readers[i] = reader_new(&engine->accounts[i]);
        intakes[i] = intake_new(&engine->accounts[i], &readers[i]->step);
    }
    sequencer_new(engine, readers, intakes, count);
    free(readers);
    free(intakes);
}

static void add_stage(struct account *account) {
    const struct stage *stage = account->stage;
    struct outlet *inputs = NEW_ARRAY(struct outlet, stage->inputs.count);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        struct edge edge = stage->inputs.items[i];
        inputs[i] = (struct outlet){account->engine->accounts[edge.from->index].last, edge.port};
    }
    struct outlet input =
        merge_inputs(account->engine, inputs, stage->inputs.count, account->wants_marks);
    free(inputs);
    bool writes = stage->kind == WEIR_SINK && stage->parts[PART_FORMAT].plugin;
    account->last = (stage->crosses ? account->engine->setup.ties->sender_new
                     : writes       ? writer_new
                                    : transform_new)(account, input);
}

struct engine *engine_new(const struct engine_setup *setup) {
    const struct plan *plan = setup->plan;
    struct engine *engine = NEW(struct engine);
    engine->setup = *setup;
    engine->born = clock_nanos();
    engine->wave_limit = setup->threads + 2;
    engine->state_budget = budget_default();
    engine->first_checkpoint = setup->vault ? setup->vault->newest + 1 : 0;
    engine->keepsakes = batch_new();
    engine->quiet.since = clock_steady();
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->work_came, NULL);
    clock_init_condition(&engine->news_came);
    labels_init(&engine->labels, value_member(setup->notes, "labels"));
    if (setup->ties && weir_is_null(setup->notes))
        labels_set_apart(&engine->labels, setup->ties->number);
    alarm_start(engine);

    engine->accounts = NEW_ARRAY(struct account, plan->stages.count);
    for (size_t i = 0; i < plan->stages.count; i++)
        account_init(&engine->accounts[i], engine, plan->stages.items[i]);
    find_who_wants_marks(engine);
    add_sources(engine);
    for (size_t i = plan->source_count; i < plan->stages.count; i++)
        add_stage(&engine->accounts[i]);
    outfall_new(engine);
    if (setup->monitor)
        gauges_start(engine);
    return engine;
}

static bool open_context(struct engine *engine, struct context *context) {
    const struct stage *stage = context->step->account->stage;
    context->facts.folder = arena_printf(&context->lasting, "%s/stage-%s",
                                         engine->setup.plan->state_folder, stage->name);
    context->facts.can_resume = engine->setup.can_resume;
    context->facts.time_matters =
        context->step->account->marks_wanted && (stage->orderable || !stage->by_arrival);
    if (context->store && !context->facts.key.count)
        store_select_whole(context->store);
    context_open(context);
    account_recall(context->step->account, context);
    return engine_check(engine, context);
}

static bool open_all(struct engine *engine, bool only_sinks) {
    for (size_t i = 0; i < engine->contexts.count; i++) {
        if (!engine_check(engine, engine->contexts.items[i]))
            return false;
        engine->contexts.items[i]->shaper.lavish = false; /* the names in saved state are data */
    }
    if (!recovery_restore(engine))
        return false;
    for (size_t i = 0; i < engine->contexts.count; i++) {
        struct context *context = engine->contexts.items[i];
        if (context->step->account && (!only_sinks || context->facts.kind == WEIR_SINK) &&
            !open_context(engine, context))
            return false;
    }
    for (size_t i = 0; i < engine->steps.count; i++)
        if (engine->steps.items[i]->type->open)
            engine->steps.items[i]->type->open(engine->steps.items[i]);
    return committer_recover(engine, only_sinks);
}

static enum outcome close_all(struct engine *engine, bool ended) {
    pthread_mutex_lock(&engine->lock);
    engine->halted = true;
    pthread_mutex_unlock(&engine->lock);
    watch_free(engine->alarm);
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++)
        requests_cancel(&engine->accounts[i]);
    for (size_t i = 0; i < engine->steps.count; i++)
        if (engine->steps.items[i]->type->stop)
            engine->steps.items[i]->type->stop(engine->steps.items[i]);
    for (size_t i = 0; i < engine->contexts.count; i++) {
        struct context *context = engine->contexts.items[i];
        context->scratch = &context->lasting;
        store_free(context->store);
        context_close(context);
        engine_check(engine, context);
    }
    return engine->failed ? engine->outcome : ended ? OUTCOME_ENDED : OUTCOME_STOPPED;
}

enum outcome engine_run(struct engine *engine) {
    bool ended = false;
    if (open_all(engine, false)) {
        struct workers workers = {0};
        scheduler_start(engine, &workers);
        ended = committer_run(engine);
        scheduler_halt(engine, &workers);
    }
    return close_all(engine, ended);
}

enum outcome engine_finish(struct engine *engine) {
    return close_all(engine, open_all(engine, true));
}

void engine_free(struct engine *engine) {
    size_t stage_count = engine->setup.plan->stages.count;
    for (size_t i = 0; i < stage_count; i++)
        requests_free(&engine->accounts[i]);
    for (size_t i = 0; i < engine->steps.count; i++)
        step_free(engine->steps.items[i]);
    for (size_t i = 0; i < engine->contexts.count; i++)
        context_free(engine->contexts.items[i]);
    for (size_t i = 0; i < stage_count; i++)
        account_free(&engine->accounts[i]);
    engine->setup.plan->scope->state_size -= engine->state_size;
    barrier_free(engine->barrier);
    batch_release(engine->keepsakes);
    labels_free(&engine->labels);
    free(engine->steps.items);
    free(engine->contexts.items);
    free(engine->accounts);
    free(engine);
}

void engine_stop(struct engine *engine, bool may_drain) {
    pthread_mutex_lock(&engine->lock);
    engine->setup.drain &= may_drain;
    engine->stopping = true;
    engine->stop_time = clock_steady();
    pthread_cond_broadcast(&engine->news_came);
    scheduler_notify(engine);
    pthread_mutex_unlock(&engine->lock);
}

void engine_ask_for_checkpoint(struct engine *engine) {
    pthread_mutex_lock(&engine->lock);
    engine->sink_has_news = true;
    engine_note_change(engine);
    pthread_mutex_unlock(&engine->lock);
}

bool engine_is_at_rest(struct engine *engine) {
    pthread_mutex_lock(&engine->lock);
    bool resting = !engine->quiet.behind && !engine->waves_in_flight && !engine->running &&
                   sequencer_is_empty(engine);
    pthread_mutex_unlock(&engine->lock);
    return resting;
}

bool engine_fail(struct engine *engine, enum outcome outcome, const char *text) {
    pthread_mutex_lock(&engine->lock);
    if (!engine->failed) {
        engine->outcome = outcome;
        problem_set(&engine->failure, "%s", text);
    }
    engine->failed = engine->halted = true;
    pthread_cond_broadcast(&engine->news_came);
    pthread_mutex_unlock(&engine->lock);
    return false;
}

#include "engine/scheduler.h"

#include "base/log.h"
#include "base/units.h"

#define STUCK_AFTER (10 * SECOND)

static bool has_input(const struct step *step) {
    if (step->is_parked && !step->woken)
        return false;
    for (const struct inlet *inlet = step->inlets; inlet < step->inlets + step->inlet_count;
         inlet++)
        if (!inlet->count && !inlet->current && !inlet->wave_done)
            return false;
    return true;
}

/* Waves in flight are limited, so only partial batches can fill a queue. */
static bool has_room(const struct step *step) {
    for (size_t i = 0; i < step->consumers.count; i++)
        if (step->consumers.items[i]->count > step->engine->wave_limit)
            return false;
    return true;
}

static bool is_ready(const struct step *step) {
    const struct engine *engine = step->engine;
    /* A step that is running may be changing its inlets, so that is asked first. */
    return step->running < step->seat_count && !step->claimed &&
           (step->type->ready ? step->type->ready(step) : has_input(step)) &&
           step->tickets_given - step->tickets_served < TICKETS_PER_SEAT * step->seat_count &&
           (step->blocks || engine->running - engine->running_blocked < engine->setup.threads);
}

/* How far down a parallel step's queue the worker's first own batch is; SIZE_MAX if none is near.
 */
static size_t find_own_batch(const struct step *step, size_t worker) {
    size_t tickets_left =
        TICKETS_PER_SEAT * step->seat_count - (size_t)(step->tickets_given - step->tickets_served);
    for (size_t i = 0; i < LESSER(step->inlets->count, tickets_left); i++) {
        const struct batch *batch = *inlet_at(step->inlets, i);
        if (batch && batch->home == worker)
            return i;
    }
    return SIZE_MAX;
}

/* A step with one seat and no home of its own follows its next batch. */
static bool is_at_home(const struct step *step, size_t worker) {
    if (step->seat_count > 1)
        return find_own_batch(step, worker) != SIZE_MAX;
    size_t home = step->home;
    if (home == ANY_WORKER && step->inlet_count && step->inlets->count)
        home = (*inlet_at(step->inlets, 0))->home;
    return home == ANY_WORKER || home == worker;
}

/* A batch, and a lane's state, should stay in one core's cache. So another worker takes them only
 * as a last resort. */
static struct step *choose(const struct engine *engine, size_t worker) {
    struct step *cramped = NULL, *foreign = NULL;
    bool all_still = !engine->running, held_up = false;
    for (size_t i = engine->steps.count; i-- > 0;) {
        struct step *step = engine->steps.items[i];
        all_still &= !step->claimed;
        if (!is_ready(step)) {
            /* A parked step is reason enough for full queues before it, but not for those after. */
            held_up |= step->is_parked && step->inlet_count;
            continue;
        }
        if (!has_room(step))
            cramped = cramped || held_up ? cramped : step;
        else if (is_at_home(step, worker))
            return step;
        else
            foreign = foreign ? foreign : step;
    }
    if (foreign)
        return foreign;
    /* Branches that meet again can each wait for the other. Then one must outgrow its queue. */
    return all_still ? cramped : NULL;
}

bool scheduler_has_work(const struct engine *engine) {
    return choose(engine, ANY_WORKER);
}

void scheduler_notify(struct engine *engine) {
    if (engine->idle_workers && choose(engine, ANY_WORKER))
        pthread_cond_signal(&engine->work_came);
}

struct job {
    struct step *step;
    struct seat *seat;
    size_t worker;
    uint64_t ticket;
    struct batch *batch;
    int64_t began, ended; /* in nanoseconds */
};

/* A batch that is taken out of turn leaves a gap, which keeps the tickets of the others right. */
static void take_batch(struct job *job) {
    struct step *step = job->step;
    struct inlet *inlet = step->inlets;
    size_t place = step->seat_count > 1 ? find_own_batch(step, job->worker) : 0;
    place = place == SIZE_MAX ? 0 : place;
    job->ticket += place;
    job->batch = *inlet_at(inlet, place);
    *inlet_at(inlet, place) = NULL;
    for (; inlet->count && !*inlet_at(inlet, 0); step->tickets_given++)
        inlet_pop(inlet);
}

/* A worker prefers the seat with its own number, whose context is then in its cache. */
static struct job begin(struct step *step, size_t worker) {
    size_t seat = worker % step->seat_count;
    while (step->seats[seat].taken)
        seat = (seat + 1) % step->seat_count;
    struct job job = {step, &step->seats[seat], worker, step->tickets_given};
    job.seat->taken = true;
    job.seat->since = 0;
    step->running++;
    step->engine->running++;
    step->engine->running_blocked += step->blocks;
    if (!step->type->resumable) {
        take_batch(&job);
    } else if (step->type->begin) {
        step->tickets_given++;
        step->type->begin(step);
    } else {
        step->tickets_given++;
        for (struct inlet *inlet = step->inlets; inlet < step->inlets + step->inlet_count; inlet++)
            if (inlet->count && !inlet->current && !inlet->wave_done)
                inlet->current = inlet_pop(inlet);
    }
    step->woken = step->is_parked = false;
    return job;
}

static void perform(struct job *job) {
    struct step *step = job->step;
    struct context *context = job->seat->context;
    struct batch *input = job->batch ? batch_port(job->batch, step->inlets->port) : NULL;
    job->began = clock_nanos();
    job->batch = step->type->run(step, context, input);
    job->ended = clock_nanos();
    if (job->batch && job->batch->home == ANY_WORKER)
        job->batch->home = job->worker;
    struct account *account = step->account;
    if (context) {
        context->out = NULL;
        if (account)
            account_survey(account, context);
        engine_check(step->engine, context);
    }
    /* Freeing is not for under the lock. */
    if (!step->consumers.count) {
        batch_release(job->batch);
        job->batch = NULL;
    }
}

static void hand_on(const struct step *step, struct batch *batch) {
    if (step->account && step->account->last == step) {
        account_count(step->account, batch);
        if (step->account->gauge.probe)
            gauge_pass(step->account, batch, clock_nanos());
    }
    for (size_t i = 0; i < step->consumers.count; i++)
        inlet_push(step->consumers.items[i], i ? batch_retain(batch) : batch);
}

static void end(const struct job *job) {
    struct step *step = job->step;
    size_t slots = TICKETS_PER_SEAT * step->seat_count;
    step->finished[job->ticket % slots] = job->batch;
    if (!job->batch)
        step->tickets_served++;
    for (struct batch **next; *(next = &step->finished[step->tickets_served % slots]);) {
        hand_on(step, *next);
        *next = NULL;
        step->tickets_served++;
    }
    if (step->account)
        step->account->gauge.busy += (uint64_t)(job->ended - job->began);
    step->is_parked = step->parked;
    job->seat->taken = job->seat->reported = false;
    step->running--;
    step->engine->running--;
    step->engine->running_blocked -= step->blocks;
    if (step->type->end)
        step->type->end(step);
    if (step->claimed)
        pthread_cond_broadcast(&step->engine->news_came);
}

struct worker {
    struct engine *engine;
    size_t number;
};

static void *work(void *data) {
    struct worker worker = *(struct worker *)data;
    free(data);
    struct engine *engine = worker.engine;
    pthread_mutex_lock(&engine->lock);
    while (!engine->halted) {
        struct step *step = choose(engine, worker.number);
        if (!step) {
            engine->idle_workers++;
            pthread_cond_wait(&engine->work_came, &engine->lock);
            engine->idle_workers--;
            continue;
        }
        struct job job = begin(step, worker.number);
        scheduler_notify(engine);
        pthread_mutex_unlock(&engine->lock);
        perform(&job);
        pthread_mutex_lock(&engine->lock);
        end(&job);
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}

void scheduler_start(struct engine *engine, struct workers *workers) {
    size_t count = engine->setup.threads;
    for (size_t i = 0; i < engine->steps.count; i++)
        if (engine->steps.items[i]->blocks)
            count += engine->steps.items[i]->seat_count;
    for (size_t i = 0; i < count; i++) {
        struct worker *worker = NEW(struct worker);
        *worker = (struct worker){engine, i};
        VECTOR_PUSH(workers->threads) = thread_start(work, worker);
    }
    pthread_mutex_lock(&engine->lock);
    engine->started = true;
    pthread_mutex_unlock(&engine->lock);
}

void scheduler_halt(struct engine *engine, struct workers *workers) {
    pthread_mutex_lock(&engine->lock);
    engine->halted = true;
    pthread_cond_broadcast(&engine->work_came);
    while (engine->visitors)
        pthread_cond_wait(&engine->news_came, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
    for (size_t i = 0; i < workers->threads.count; i++)
        pthread_join(workers->threads.items[i], NULL);
    free(workers->threads.items);
}

void step_wake(struct step *step) {
    pthread_mutex_lock(&step->engine->lock);
    step->woken = true;
    scheduler_notify(step->engine);
    pthread_mutex_unlock(&step->engine->lock);
}

struct context *step_claim(struct step *step) {
    pthread_mutex_lock(&step->engine->lock);
    step->claimed = true;
    while (step->running)
        pthread_cond_wait(&step->engine->news_came, &step->engine->lock);
    pthread_mutex_unlock(&step->engine->lock);
    return step_context(step);
}

void step_yield(struct step *step) {
    pthread_mutex_lock(&step->engine->lock);
    step->claimed = false;
    scheduler_notify(step->engine);
    pthread_mutex_unlock(&step->engine->lock);
}

struct context *step_visit(struct step *step, int64_t patience) {
    struct engine *engine = step->engine;
    int64_t until = clock_steady() + patience;
    pthread_mutex_lock(&engine->lock);
    bool is_running = engine->started && !engine->halted;
    engine->visitors++;
    step->claimed = true;
    while (is_running && step->running && (patience = until - clock_steady()) > 0)
        clock_wait(&engine->news_came, &engine->lock, patience);
    bool is_free = is_running && !step->running;
    pthread_mutex_unlock(&engine->lock);
    if (!is_free)
        step_leave(step);
    return is_free ? step_context(step) : NULL;
}

void step_leave(struct step *step) {
    step_yield(step);
    pthread_mutex_lock(&step->engine->lock);
    step->engine->visitors--;
    pthread_cond_broadcast(&step->engine->news_came);
    pthread_mutex_unlock(&step->engine->lock);
}

/* A call's age counts from when it is first seen here, so that workers need not read the clock. */
void scheduler_report_stuck(struct engine *engine) {
    int64_t now = clock_steady();
    for (size_t i = 0; i < engine->steps.count; i++) {
        const struct step *step = engine->steps.items[i];
        for (struct seat *seat = step->seats; seat < step->seats + step->seat_count; seat++) {
            if (!seat->taken || seat->reported || !step->account)
                continue;
            seat->since = seat->since ? seat->since : now;
            seat->reported = now - seat->since >= STUCK_AFTER;
            if (seat->reported)
                plan_log(engine->setup.plan, LOG_WARNING, step->account->stage->name,
                         "one call has lasted over %s, and may be stuck",
                         duration_text(STUCK_AFTER).text);
        }
    }
}

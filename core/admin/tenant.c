#include "admin/tenant.h"

#include <malloc.h>

#include "admin/control.h"
#include "admin/reading.h"
#include "io/disk.h"

struct tenant *tenant_new(struct terms *terms, const char *path) {
    struct tenant *tenant = NEW(struct tenant);
    *tenant = (struct tenant){terms, allocated(strdup(path)), .fresh = terms->fresh};
    const char *file = path_name(path), *folder = terms->request.state_folder;
    int stem = (int)(strlen(file) - (text_ends_with(file, ".conf") ? strlen(".conf") : 0));
    if (folder)
        tenant->state_folder =
            terms->shared ? formatted("%s/%.*s", folder, stem, file) : formatted("%s", folder);
    tenant->name = formatted("%.*s", stem, file);
    monitor_init(&tenant->monitor, (struct log_book){tenant->name, terms->shared}, terms->watched);
    lookout_init(&tenant->lookout);
    pthread_mutex_init(&tenant->lock, NULL);
    return tenant;
}

static void drop(struct plan **plan) {
    if (*plan)
        plan_free(*plan);
    *plan = NULL;
}

/* Under the lock, with no thread. */
static void clear_run(struct tenant *tenant) {
    struct plan *plan = (struct plan *)tenant->run.plan;
    if (!plan)
        return;
    pilot_board(&tenant->run.pilot, NULL);
    plan_free(plan);
}

static void join(struct tenant *tenant) {
    if (tenant->has_thread)
        pthread_join(tenant->thread, NULL);
    tenant->has_thread = false;
}

void tenant_free(struct tenant *tenant) {
    tenant_stop(tenant);
    join(tenant);
    clear_run(tenant);
    drop(&tenant->next);
    readings_free(tenant->readings);
    monitor_free(&tenant->monitor);
    stamps_free(&tenant->stamps);
    free(tenant->path);
    free(tenant->name);
    free(tenant->state_folder);
    free(tenant);
}

/* Under the lock. */
static bool is_active(const struct tenant *tenant) {
    return tenant->status == STATUS_ACTIVE;
}

bool tenant_is_active(struct tenant *tenant) {
    pthread_mutex_lock(&tenant->lock);
    bool active = is_active(tenant);
    pthread_mutex_unlock(&tenant->lock);
    return active;
}

/* Under the lock. */
static void refuse_edit(struct tenant *tenant, const struct problem *problem) {
    tenant->error = *problem;
    log_in(&tenant->monitor.book, LOG_ERROR, NULL, "%s%s", problem->text,
           is_active(tenant) ? "\nthe edit is refused, and the version before it goes on" : "");
}

/* A new reader of a pipe would begin in the middle of a record, and without the header. */
static bool reads_pipe(const struct plan *plan) {
    for (size_t i = 0; i < plan->source_count; i++)
        if (plan->stages.items[i]->pattern && !stage_has(plan->stages.items[i], WEIR_REPLAYS))
            return true;
    for (size_t i = 0; i < plan->tables.count; i++)
        if (reads_pipe(plan->tables.items[i]->plan))
            return true;
    return false;
}

static bool can_take_over(const struct plan *old, const struct plan *plan,
                          struct problem *problem) {
    if (reads_pipe(old))
        return FAIL(problem, "%s: a run that reads a pipe allows no reload", plan->path);
    if (!plan_can_resume(old) || !plan_can_resume(plan))
        return FAIL(problem, "%s: a source that ends and cannot be read again allows no reload",
                    plan->path);
    return strcmp(old->state_folder, plan->state_folder) == 0 ||
           FAIL(problem, "%s: another state folder needs a restart", plan->path);
}

void tenant_offer(struct tenant *tenant, struct plan *plan) {
    struct problem problem;
    /* Among several, only the file's name is sure to tell it from the others. */
    if (!tenant->terms->shared && !tenant->has_run) {
        free(tenant->name);
        tenant->monitor.book.pipeline = tenant->name = formatted("%s", plan->name);
    }
    pthread_mutex_lock(&tenant->lock);
    struct plan *spare = plan;
    if (is_active(tenant) && !can_take_over(tenant->run.plan, plan, &problem)) {
        refuse_edit(tenant, &problem);
    } else if (!tenant->stopping) {
        spare = tenant->next;
        tenant->next = plan;
        if (is_active(tenant))
            pilot_interrupt(&tenant->run.pilot);
    }
    pthread_mutex_unlock(&tenant->lock);
    drop(&spare);
}

bool tenant_load(struct tenant *tenant) {
    struct problem problem;
    struct plan_request request = tenant->terms->request;
    request.path = tenant->path;
    request.state_folder = tenant->state_folder;
    request.book = &tenant->monitor.book;
    request.stamps = &tenant->stamps;
    stamps_free(&tenant->stamps);
    struct plan *plan = plan_load(&request, &problem);
    if (plan) {
        tenant_offer(tenant, plan);
        return true;
    }
    pthread_mutex_lock(&tenant->lock);
    refuse_edit(tenant, &problem);
    pthread_mutex_unlock(&tenant->lock);
    return false;
}

bool tenant_is_stale(struct tenant *tenant, bool settled) {
    uint64_t before = tenant->last_look;
    tenant->last_look = stamps_now(&tenant->stamps);
    bool is_unread = !tenant->stamps.paths.count;
    if (is_unread)
        tenant->last_look = stamp_of(tenant->path);
    return (is_unread || tenant->last_look != tenant->stamps.then) &&
           (!settled || tenant->last_look == before);
}

/* The version before cannot go on from another's checkpoint. */
static bool on_checkpoint(void *data, struct problem *problem) {
    struct tenant *tenant = data;
    drop(&tenant->former);
    return true;
}

/* Under the lock. Whether a stop that should have drained the run was overtaken by a reload. */
static bool owes_drain(const struct tenant *tenant) {
    const struct engine *engine = tenant->run.pilot.engine;
    return tenant->stopping && tenant->run.drain &&
           (engine ? !engine->setup.drain : !!tenant->former);
}

/* Under the lock. The version to run after this one, which may be the same; or NULL. */
static struct plan *successor(const struct tenant *tenant, enum outcome outcome) {
    if (outcome == OUTCOME_ENDED)
        return NULL;
    if (tenant->next && !tenant->stopping)
        return tenant->next;
    /* A mistake that shows only in the records may have cost the run its checkpoint. */
    if (outcome != OUTCOME_STOPPED)
        return outcome == OUTCOME_MISTAKEN ? NULL : tenant->former;
    if (!owes_drain(tenant))
        return NULL;
    return tenant->former ? tenant->former : (struct plan *)tenant->run.plan;
}

/* Under the lock. Gives the version that is no longer needed, if any. */
static struct plan *take_next(struct tenant *tenant, struct plan *old) {
    tenant->next = NULL;
    tenant->reloads++;
    *tenant->error.text = '\0';
    log_in(&tenant->monitor.book, LOG_INFO, NULL, "reloading %s", tenant->path);
    if (tenant->former)
        return old;
    tenant->former = old;
    return NULL;
}

/* A new version's threads get other heaps of the C library, and each heap would stay as large as it
 * has ever been. */
static void return_free_memory(void) {
#ifdef M_TRIM_THRESHOLD
    malloc_trim(0);
#endif
}

/* False if there is none to run. */
static bool change_version(struct tenant *tenant, enum outcome outcome) {
    struct run *run = &tenant->run;
    struct plan *old = (struct plan *)run->plan, *spare = NULL;
    pthread_mutex_lock(&tenant->lock);
    struct plan *plan = successor(tenant, outcome);
    if (plan) {
        pilot_reset(&run->pilot);
        if (tenant->stopping)
            pilot_stop(&run->pilot);
        run->plan = plan;
    }
    if (plan && plan == tenant->next) {
        spare = take_next(tenant, old);
    } else if (plan && plan == tenant->former) {
        spare = old;
        tenant->former = NULL;
        tenant->reloads--;
        if (outcome != OUTCOME_STOPPED)
            refuse_edit(tenant, &run->failure);
    }
    pthread_mutex_unlock(&tenant->lock);
    drop(&spare);
    if (plan)
        return_free_memory();
    return plan;
}

static enum outcome run_versions(struct tenant *tenant) {
    struct control *control = control_start(tenant, tenant->run.plan->state_folder);
    enum outcome outcome;
    do {
        outcome = run_execute(&tenant->run);
    } while (change_version(tenant, outcome));
    drop(&tenant->former);
    control_stop(control);
    return outcome;
}

static void set_worker(struct tenant *tenant, struct worker *worker) {
    pthread_mutex_lock(&tenant->lock);
    tenant->worker = worker;
    pthread_mutex_unlock(&tenant->lock);
}

static enum outcome run_in_cluster(struct tenant *tenant) {
    enum outcome outcome;
    struct worker *worker =
        worker_open(&tenant->run, &tenant->terms->cluster, &tenant->stamps, &outcome);
    if (!worker)
        return outcome;
    set_worker(tenant, worker);
    lookout_start(&tenant->lookout, worker_depot(worker));
    struct control *control = control_start(tenant, worker_folder(worker));
    outcome = worker_run(worker);
    control_stop(control);
    lookout_stop(&tenant->lookout);
    set_worker(tenant, NULL);
    worker_close(worker);
    return outcome;
}

static void *live(void *data) {
    struct tenant *tenant = data;
    struct run *run = &tenant->run;
    int64_t began = clock_steady();
    enum outcome outcome = tenant->terms->cluster.urls ? run_in_cluster(tenant)
                           : run_open(run)             ? run_versions(tenant)
                                                       : OUTCOME_FAILED;
    log_sum_up(&tenant->monitor.book, true);
    tenant->terms->report(run, outcome, clock_steady() - began);
    pthread_mutex_lock(&tenant->lock);
    tenant->set_aside = run->rejects.count;
    run_close(run);
    tenant->outcome = outcome;
    tenant->status = outcome == OUTCOME_ENDED     ? STATUS_ENDED
                     : outcome == OUTCOME_STOPPED ? STATUS_STOPPED
                                                  : STATUS_FAILED;
    if (outcome >= OUTCOME_RETRY)
        tenant->error = run->failure;
    pthread_mutex_unlock(&tenant->lock);
    tenant->terms->finished(tenant->terms);
    return NULL;
}

void tenant_start(struct tenant *tenant) {
    const struct terms *terms = tenant->terms;
    if (tenant_is_active(tenant))
        return;
    join(tenant);
    pthread_mutex_lock(&tenant->lock);
    if (tenant->next && !tenant->stopping &&
        (tenant->status != STATUS_ENDED || tenant->may_rerun)) {
        clear_run(tenant);
        tenant->run = (struct run){tenant->next,           terms->loop,
                                   terms->threads,         tenant->fresh && !tenant->has_run,
                                   terms->drain,           &tenant->monitor,
                                   {on_checkpoint, tenant}};
        run_init(&tenant->run);
        tenant->next = NULL;
        tenant->status = STATUS_ACTIVE;
        *tenant->error.text = '\0';
        tenant->started = clock_wall();
        tenant->thread = thread_start(live, tenant);
        tenant->has_thread = tenant->has_run = true;
    }
    pthread_mutex_unlock(&tenant->lock);
}

void tenant_stop(struct tenant *tenant) {
    pthread_mutex_lock(&tenant->lock);
    tenant->stopping = true;
    if (is_active(tenant))
        pilot_stop(&tenant->run.pilot);
    pthread_mutex_unlock(&tenant->lock);
}

/* A worker's pilot has no engine, and its lock must stay free for the renewal of the lease. */
static bool has_own_engine(const struct tenant *tenant) {
    return tenant->run.plan && !tenant->worker;
}

struct engine *tenant_enter(struct tenant *tenant) {
    pthread_mutex_lock(&tenant->lock);
    if (!has_own_engine(tenant))
        return NULL;
    pthread_mutex_lock(&tenant->run.pilot.lock);
    return tenant->run.pilot.engine;
}

void tenant_leave(struct tenant *tenant) {
    if (has_own_engine(tenant))
        pthread_mutex_unlock(&tenant->run.pilot.lock);
    pthread_mutex_unlock(&tenant->lock);
}

static bool is_running(struct engine *engine) {
    pthread_mutex_lock(&engine->lock);
    bool running = engine->started && !engine->failed;
    pthread_mutex_unlock(&engine->lock);
    return running;
}

const char *tenant_status(const struct tenant *tenant, struct engine *engine) {
    static const char *const names[] = {"invalid", "starting", "ended", "stopped", "failed"};
    if (tenant->worker && worker_is_running(tenant->worker))
        return "running";
    if (!is_active(tenant) || !engine)
        return names[tenant->status];
    return is_running(engine) ? "running" : "starting";
}

/* A task lasts while its engine is entered, so the worker is left at once. */
static void enter_next_task(struct tour *tour) {
    size_t count;
    struct task *const *tasks = worker_enter(tour->tenant->worker, &count);
    while (!tour->task && tour->next < count) {
        struct task *task = tasks[tour->next++];
        if (!task)
            continue;
        tour->engine = task_enter(task);
        if (tour->engine && is_running(tour->engine))
            tour->task = task;
        else
            task_leave(task);
    }
    worker_leave(tour->tenant->worker);
}

bool tour_next(struct tour *tour) {
    const struct tenant *tenant = tour->tenant;
    if (!tenant->worker) {
        tour->engine = !tour->next++ && tenant->run.plan ? tenant->run.pilot.engine : NULL;
        return tour->engine;
    }
    if (tour->task)
        task_leave(tour->task);
    tour->task = NULL;
    enter_next_task(tour);
    return tour->task;
}

struct account *tour_account(const struct tour *tour, const struct stage *stage) {
    const struct plan *plan = tour->engine->setup.plan;
    if (!tour->task)
        return &tour->engine->accounts[stage->index];
    for (size_t i = 0; i < plan->stages.count; i++)
        if (strcmp(plan->stages.items[i]->name, stage->name) == 0)
            return &tour->engine->accounts[i];
    return NULL;
}

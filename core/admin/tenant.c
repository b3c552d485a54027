#include "admin/tenant.h"

#include "admin/control.h"
#include "admin/reading.h"
#include "io/disk.h"
#include "table/table.h"

static struct plan *load(struct tenant *tenant, bool only_settings, struct problem *problem) {
    struct plan_request request = tenant->terms->request;
    request.path = tenant->path;
    request.state_folder = tenant->state_folder;
    request.book = &tenant->monitor.book;
    request.stamps = only_settings ? NULL : &tenant->stamps;
    request.only_settings = only_settings;
    return plan_load(&request, problem);
}

struct tenant *tenant_new(struct terms *terms, const char *path) {
    struct tenant *tenant = NEW(struct tenant);
    *tenant = (struct tenant){terms, allocated(strdup(path))};
    const char *file = path_name(path), *folder = terms->request.state_folder;
    int stem = (int)(strlen(file) - (text_ends_with(file, ".conf") ? strlen(".conf") : 0));
    if (folder)
        tenant->state_folder =
            terms->shared ? formatted("%s/%.*s", folder, stem, file) : formatted("%s", folder);
    /* Among several, only the file's name is sure to tell it from the others. */
    struct plan *named = terms->shared ? NULL : load(tenant, true, &tenant->error);
    tenant->name = named ? formatted("%s", named->name) : formatted("%.*s", stem, file);
    if (named)
        plan_free(named);
    monitor_init(&tenant->monitor, (struct log_book){tenant->name, terms->shared}, terms->watched);
    pthread_mutex_init(&tenant->lock, NULL);
    return tenant;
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
    if (tenant->next)
        plan_free(tenant->next);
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

static enum status status_of(struct tenant *tenant) {
    pthread_mutex_lock(&tenant->lock);
    enum status status = tenant->status;
    pthread_mutex_unlock(&tenant->lock);
    return status;
}

bool tenant_is_active(struct tenant *tenant) {
    return status_of(tenant) == STATUS_ACTIVE;
}

bool tenant_has_ended(struct tenant *tenant) {
    return status_of(tenant) == STATUS_ENDED;
}

/* Under the lock. */
static void refuse_edit(struct tenant *tenant, const struct problem *problem) {
    tenant->error = *problem;
    log_in(&tenant->monitor.book, LOG_ERROR, NULL, "%s%s", problem->text,
           is_active(tenant) ? "\nthe edit is refused, and the version before it goes on" : "");
}

static bool can_take_over(const struct plan *old, const struct plan *plan,
                          struct problem *problem) {
    if (!plan_can_resume(old) || !plan_can_resume(plan))
        return FAIL(problem, "%s: a source that ends and cannot be read again allows no reload",
                    plan->path);
    return strcmp(old->state_folder, plan->state_folder) == 0 ||
           FAIL(problem, "%s: another state folder needs a restart", plan->path);
}

void tenant_offer(struct tenant *tenant, struct plan *plan) {
    struct problem problem;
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
    if (spare)
        plan_free(spare);
}

bool tenant_load(struct tenant *tenant) {
    struct problem problem;
    stamps_free(&tenant->stamps);
    struct plan *plan = load(tenant, false, &problem);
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

static void drop(struct plan **plan) {
    if (*plan)
        plan_free(*plan);
    *plan = NULL;
}

/* Puts the next version in place, or goes back to `proven` if this one has failed. That is the last
 * one to have taken a checkpoint, if this one has taken none. False if there is none to run. */
static bool change_version(struct tenant *tenant, enum outcome outcome, struct plan **proven) {
    struct run *run = &tenant->run;
    struct plan *old = (struct plan *)run->plan;
    pthread_mutex_lock(&tenant->lock);
    bool goes_back = !tenant->next && outcome >= OUTCOME_RETRY && *proven;
    bool goes_on = (tenant->next || goes_back) && !tenant->stopping && outcome != OUTCOME_ENDED;
    if (goes_on) {
        struct plan **successor = goes_back ? proven : &tenant->next;
        pilot_reset(&run->pilot);
        run->plan = *successor;
        *successor = NULL;
        *tenant->error.text = '\0';
        tenant->reloads += goes_back ? UINT64_MAX : 1;
        if (goes_back)
            refuse_edit(tenant, &run->failure);
        else
            log_in(&tenant->monitor.book, LOG_INFO, NULL, "reloading %s", tenant->path);
    }
    pthread_mutex_unlock(&tenant->lock);
    if (goes_on && (goes_back || *proven)) {
        plan_free(old);
    } else if (goes_on) {
        *proven = old;
        for (size_t i = 0; i < old->tables.count; i++)
            table_replace(old->tables.items[i]->table); /* by nothing, since it loads them anew */
    }
    return goes_on;
}

static enum outcome run_versions(struct tenant *tenant) {
    struct run *run = &tenant->run;
    struct control *control = control_start(tenant, run->plan->state_folder);
    struct plan *proven = NULL;
    enum outcome outcome;
    do {
        uint64_t checkpoint = run->vault.newest;
        outcome = run_execute(run);
        if (run->vault.newest != checkpoint)
            drop(&proven);
    } while (change_version(tenant, outcome, &proven));
    drop(&proven);
    control_stop(control);
    return outcome;
}

static void *live(void *data) {
    struct tenant *tenant = data;
    struct run *run = &tenant->run;
    int64_t began = clock_steady();
    enum outcome outcome = run_open(run) ? run_versions(tenant) : OUTCOME_FAILED;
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
    if (tenant->next && !tenant->stopping) {
        clear_run(tenant);
        tenant->run = (struct run){tenant->next,   terms->loop,
                                   terms->threads, terms->fresh && !tenant->has_run,
                                   terms->drain,   &tenant->monitor};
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

struct engine *tenant_enter(struct tenant *tenant) {
    pthread_mutex_lock(&tenant->lock);
    if (!tenant->run.plan)
        return NULL;
    pthread_mutex_lock(&tenant->run.pilot.lock);
    return tenant->run.pilot.engine;
}

void tenant_leave(struct tenant *tenant) {
    if (tenant->run.plan)
        pthread_mutex_unlock(&tenant->run.pilot.lock);
    pthread_mutex_unlock(&tenant->lock);
}

const char *tenant_status(const struct tenant *tenant, struct engine *engine) {
    static const char *const names[] = {"invalid", "starting", "ended", "stopped", "failed"};
    if (!is_active(tenant) || !engine)
        return names[tenant->status];
    pthread_mutex_lock(&engine->lock);
    bool is_running = engine->started && !engine->failed;
    pthread_mutex_unlock(&engine->lock);
    return is_running ? "running" : "starting";
}

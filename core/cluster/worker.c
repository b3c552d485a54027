#include "cluster/worker.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "cluster/admission.h"
#include "cluster/census.h"
#include "cluster/charter.h"
#include "cluster/durability.h"
#include "cluster/shift.h"
#include "cluster/supply.h"
#include "cluster/verdict.h"
#include "cluster/version.h"
#include "io/disk.h"

/* In milliseconds. */
enum {
    ROUND_INTERVAL = 500,
    GLANCE = 20, /* while tasks end */
};

struct worker {
    struct run *host;
    struct arena arena;
    struct colleague self;
    struct layout layout;
    struct quarters quarters;
    struct board board;
    struct depot depot;
    struct site site;
    struct shift shift;
    atomic_bool is_running;

    struct caller caller;
    struct roster roster;
    int64_t founded;
    int64_t lease_end; /* on the steady clock; 0 while it has none */
    bool *wanted;      /* by task */
    size_t last_count; /* of the workers, as last logged */
    weir_value census; /* once the pipeline is over */
};

#define worker_log(worker, level, ...) plan_log((worker)->host->plan, level, NULL, __VA_ARGS__)

static bool check_parts(const struct worker *worker, struct problem *problem) {
    for (const char *at = worker->self.parts; *at; at += *at == ',') {
        weir_text name = {at, strcspn(at, ",")};
        if (!layout_part_named(&worker->layout, name))
            return FAIL(problem,
                        "--parts: there is no part \"%.*s\"; `weir check --cluster` lists them",
                        SHOWN(name));
        at += name.size;
    }
    return true;
}

static void introduce(struct worker *worker, const struct cluster_terms *terms,
                      const struct stamps *files) {
    struct arena *arena = &worker->arena;
    char host_name[256] = "";
    uint32_t chance = 0;
    gethostname(host_name, sizeof host_name - 1);
    uv_random(NULL, NULL, &chance, sizeof chance, 0, NULL);
    const char *machine =
        terms->machine ? terms->machine : arena_string(arena, weir_str(host_name));
    worker->self = (struct colleague){
        arena_printf(arena, "%s-%08" PRIx32, depot_word(arena, machine), chance), machine,
        arena_string(arena, weir_str(version_of(worker->host->plan, files).text)),
        terms->parts ? terms->parts : ""};
}

struct worker *worker_open(struct run *host, const struct cluster_terms *terms,
                           const struct stamps *files, enum outcome *outcome) {
    const struct plan *plan = host->plan;
    struct problem *problem = &host->failure;
    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){host, .quarters.locks = {-1, -1}, .census = weir_null()};
    introduce(worker, terms, files);
    bool is_fit = layout_make(&worker->layout, plan, problem) && check_parts(worker, problem);
    board_init(&worker->board, &worker->layout);
    worker->site =
        (struct site){&worker->layout, &worker->depot, &worker->board, host, worker->self.id};
    shift_init(&worker->shift, &worker->site);
    worker->wanted = ARENA_NEW(&worker->arena, bool, worker->layout.task_count);
    worker->caller = (struct caller){&worker->depot, 2 * SECOND};
    *outcome = is_fit ? OUTCOME_FAILED : OUTCOME_REFUSED;
    if (is_fit && quarters_take(&worker->quarters, plan->state_folder, problem) &&
        depot_open(&worker->depot, terms->urls, terms->name ? terms->name : plan->name,
                   (struct listener){NULL, board_hear, &worker->board}, problem))
        return worker;
    worker_close(worker);
    return NULL;
}

void worker_close(struct worker *worker) {
    depot_close(&worker->depot);
    shift_free(&worker->shift);
    board_free(&worker->board);
    roster_free(&worker->roster);
    quarters_leave(&worker->quarters);
    layout_free(&worker->layout);
    arena_free(&worker->arena);
    free(worker);
}

/* A worker of another version may only have died, so its lease is waited out. */
static enum outcome seek_admission(struct worker *worker) {
    struct caller *caller = &worker->caller;
    for (int64_t deadline = NEVER;;) {
        enum admission verdict =
            admission_seek(caller, &worker->layout, worker->self.version, &worker->founded);
        if (verdict == ADMITTED)
            return OUTCOME_ENDED;
        if (verdict == ADMISSION_BARRED)
            deadline = LESSER(deadline, clock_steady() + LEASE + 2 * SECOND);
        if (verdict == ADMISSION_FAILED && caller->is_unheard) {
            worker_log(worker, LOG_WARNING, "%s; trying again", caller->problem.text);
            worker->depot.module->hang_up(worker->depot.exchange);
        } else if (verdict != ADMISSION_BARRED || clock_steady() >= deadline) {
            worker->host->failure = caller->problem;
            return verdict == ADMISSION_FAILED ? OUTCOME_FAILED : OUTCOME_REFUSED;
        }
        if (!pilot_pause(&worker->host->pilot, ROUND_INTERVAL))
            return OUTCOME_STOPPED;
    }
}

/* The others may take its tasks from now on, so they must end before they do anything more. */
static void check_lease(struct worker *worker) {
    if (!worker->lease_end || clock_steady() < worker->lease_end)
        return;
    shift_abandon(&worker->shift);
    worker->lease_end = 0;
    worker->site.term++;
    worker->last_count = 0;
    worker->is_running = false;
    worker_log(worker, LOG_WARNING, "the lease has run out, so this worker gives its tasks up%s%s",
               worker->caller.is_unheard ? ": " : "",
               worker->caller.is_unheard ? worker->caller.problem.text : "");
}

static bool renew_lease(struct worker *worker, struct arena *arena) {
    check_lease(worker);
    size_t held = shift_reap(&worker->shift);
    weir_value pulses = shift_beat(&worker->shift, arena);
    weir_value lease =
        RECORD(arena, {"machine", value_string(worker->self.machine)},
               {"version", value_string(worker->self.version)},
               {"parts", value_string(worker->self.parts)}, {"term", weir_int(worker->site.term)},
               {"paused", weir_bool(worker->shift.paused)},
               {"settled", weir_bool(pulses.size == held)}, {"tasks", pulses});
    int64_t sent = clock_steady();
    bool renewed = depot_put(&worker->caller, BUCKET_WORKERS, worker->self.id, lease);
    check_lease(worker);
    if (renewed)
        worker->lease_end = sent + LEASE;
    else if (!worker->lease_end) /* its server may be the one that is cut off */
        worker->depot.module->hang_up(worker->depot.exchange);
    return renewed;
}

static bool heed_charter(struct worker *worker, struct arena *arena) {
    struct document charter;
    if (!charter_read(&worker->caller, arena, &charter))
        return false;
    /* A stream that is only changing its leader may seem to be gone. */
    if (!charter.revision)
        return worker->caller.is_unheard = true,
               FAIL(&worker->caller.problem, "the cluster's state is gone");
    if (value_member(charter.value, "founded").integer != worker->founded ||
        !text_is(weir_bytes(value_member(charter.value, "version")), worker->self.version)) {
        shift_abandon(&worker->shift);
        return FAIL(&worker->caller.problem,
                    "the cluster has been reset, or now runs another version of %s",
                    worker->host->plan->path);
    }
    shift_pause(&worker->shift, value_member(charter.value, "paused").integer);
    return true;
}

static void log_share(struct worker *worker, const struct colleague **owners, size_t own) {
    if (worker->last_count == worker->roster.count)
        return;
    worker->last_count = worker->roster.count;
    worker_log(worker, LOG_INFO, "worker %s, one of %zu, takes %zu of %zu tasks", worker->self.id,
               worker->roster.count, own, worker->layout.task_count);
    for (size_t i = 0; i < worker->layout.part_count; i++) {
        const struct cluster_part *part = &worker->layout.parts[i];
        if (part->machine && !owners[part->first_task])
            plan_log(worker->host->plan, LOG_WARNING, part->head->name,
                     "it waits for a worker on the machine \"%s\"", part->machine);
    }
}

/* True if all that falls to it is over. */
static bool take_share(struct worker *worker, struct arena *arena) {
    size_t count = worker->layout.task_count, own = 0, over = 0;
    const struct colleague **owners = ARENA_NEW(arena, const struct colleague *, count);
    roster_assign(&worker->roster, worker->self.version, &worker->layout, owners);
    for (size_t i = 0; i < count; i++) {
        own += worker->wanted[i] = owners[i] && strcmp(owners[i]->id, worker->self.id) == 0;
        over += worker->wanted[i] && worker->shift.is_over[i];
    }
    log_share(worker, owners, own);
    shift_keep(&worker->shift, worker->wanted);
    return own == over;
}

static bool look_for_end(struct worker *worker, struct arena *arena) {
    weir_value census;
    if (!census_take(&worker->caller, arena, &census))
        return false;
    if (value_member(census, "over").integer)
        worker->census = value_copy(&worker->arena, census);
    return true;
}

/* In its first round with a lease it takes nothing, so that workers which start together, or come
 * back together, see each other first. */
static bool make_round(struct worker *worker, struct arena *arena) {
    check_lease(worker);
    bool is_new = !worker->lease_end;
    if (!renew_lease(worker, arena) || !heed_charter(worker, arena))
        return false;
    if (is_new)
        return true;
    if (!roster_update(&worker->roster, &worker->caller))
        return false;
    check_lease(worker);
    worker->is_running = worker->lease_end;
    return !worker->lease_end || !take_share(worker, arena) || look_for_end(worker, arena);
}

/* It keeps its lease until its tasks have taken their last checkpoints. */
static void hand_over(struct worker *worker) {
    worker->is_running = false;
    shift_keep(&worker->shift, NULL);
    for (int64_t renewal = clock_steady() + ROUND_INTERVAL; shift_reap(&worker->shift);) {
        poll(NULL, 0, GLANCE);
        if (clock_steady() < renewal)
            continue;
        struct arena arena = {0};
        renew_lease(worker, &arena);
        arena_free(&arena);
        renewal = clock_steady() + ROUND_INTERVAL;
    }
    depot_remove(&worker->caller, BUCKET_WORKERS, worker->self.id);
}

static enum outcome make_rounds(struct worker *worker) {
    struct run *host = worker->host;
    worker->caller.patience = SECOND;
    do {
        struct arena arena = {0};
        bool heard = make_round(worker, &arena);
        arena_free(&arena);
        host->failure = worker->caller.problem;
        if (!heard && !worker->caller.is_unheard)
            return OUTCOME_FAILED;
        if (!heard && !worker->lease_end)
            worker_log(worker, LOG_WARNING, "%s; trying again", worker->caller.problem.text);
        if (!weir_is_null(worker->census))
            return OUTCOME_ENDED;
        log_sum_up(host->plan->scope->book, false);
    } while (!worker->shift.has_failed && pilot_pause(&host->pilot, ROUND_INTERVAL));
    return OUTCOME_STOPPED;
}

static enum outcome work(void *data) {
    struct worker *worker = data;
    enum outcome outcome = make_rounds(worker);
    hand_over(worker);
    if (outcome == OUTCOME_ENDED)
        return verdict_give(worker->host, worker->census);
    if (!worker->shift.has_failed || outcome == OUTCOME_FAILED)
        return outcome;
    worker->host->failure = worker->shift.failure;
    return worker->shift.outcome;
}

enum outcome worker_run(struct worker *worker) {
    const struct plan *plan = worker->host->plan;
    enum outcome outcome = seek_admission(worker);
    if (outcome != OUTCOME_ENDED)
        return outcome;
    durability_check(&worker->depot, plan->scope->book);
    board_open(&worker->board, worker->founded);
    worker->site.cache = path_from(&worker->arena, worker->quarters.folder, "tasks");
    worker->site.home =
        arena_printf(&worker->arena, "%s/pinned-%" PRId64, plan->state_folder, worker->founded);
    if (!disk_remove_tree(worker->site.cache, &worker->host->failure))
        return OUTCOME_FAILED;
    return supply_while(worker->host, &worker->site, worker->self.machine, work, worker);
}

const char *worker_folder(const struct worker *worker) {
    return worker->quarters.is_first ? worker->host->plan->state_folder : worker->quarters.folder;
}

bool worker_is_running(struct worker *worker) {
    return worker->is_running;
}

const struct depot *worker_depot(const struct worker *worker) {
    return &worker->depot;
}

const struct layout *worker_layout(const struct worker *worker) {
    return &worker->layout;
}

const char *worker_id(const struct worker *worker) {
    return worker->self.id;
}

struct task *const *worker_enter(struct worker *worker, size_t *count) {
    pthread_mutex_lock(&worker->shift.lock);
    *count = worker->layout.task_count;
    return worker->shift.tasks;
}

void worker_leave(struct worker *worker) {
    pthread_mutex_unlock(&worker->shift.lock);
}

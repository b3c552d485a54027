#include "cluster/task.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "cluster/pulse.h"
#include "cluster/sender.h"
#include "io/disk.h"

/* How often it looks whether the task has come free. */
#define CLAIM_PAUSE INT64_C(100)

static bool is_pinned(const struct task *task) {
    return task->part->machine;
}

static const char *folder_of(const struct task *task) {
    return task->slice.plan.state_folder;
}

/* A pinned task's files must never have two writers, not even one that is frozen. So it waits for
 * the other to end. Gives the descriptor that holds the lock, or -1. */
static int lock_folder(struct task *task) {
    struct arena *arena = &task->slice.plan.arena;
    struct problem *problem = &task->caller.problem;
    const char *path = arena_printf(arena, "%s.lock", folder_of(task));
    if (!disk_make_folder(path_folder(arena, path), problem))
        return -1;
    int lock = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        disk_failed(problem, "lock", path);
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (!pilot_pause(&task->run.pilot, CLAIM_PAUSE)) {
            close(lock);
            lock = -1;
        }
    }
    return lock;
}

static bool is_over(const struct task *task) {
    return manifest_member(&task->manifest, "over").integer;
}

/* Sets `is_held` if another worker has the task, under a lease that still runs. */
static bool look_at_holder(struct task *task, bool *is_held) {
    struct arena arena = {0};
    struct document lease = {0};
    bool read = manifest_read(&task->manifest);
    weir_value holder = manifest_member(&task->manifest, "holder");
    if (read && holder.size && !text_is(weir_bytes(holder), task->site->worker))
        read = depot_get(&task->caller, BUCKET_WORKERS, arena_string(&arena, weir_bytes(holder)),
                         &arena, &lease);
    *is_held = lease.revision && value_member(lease.value, "term").integer ==
                                     manifest_member(&task->manifest, "term").integer;
    arena_free(&arena);
    return read;
}

/* False if it has been stopped or is over, too. */
static bool claim(struct task *task) {
    for (int64_t pause = 0; pilot_pause(&task->run.pilot, pause); pause = CLAIM_PAUSE) {
        bool is_held;
        if (!look_at_holder(task, &is_held) || is_over(task))
            return false;
        if (is_held)
            continue;
        if (manifest_claim(&task->manifest, task->site->worker, task->term)) {
            task->epoch = (uint64_t)manifest_member(&task->manifest, "epoch").integer;
            return true;
        }
        if (!task->manifest.is_lost)
            return false;
    }
    return false;
}

static bool is_elsewhere(struct task *task) {
    return FAIL(&task->caller.problem,
                "%s: its state is only on the machine that last ran it, and not in %s. Start a "
                "worker there with the state folder that it had; a clean stop lets the state move",
                task->part->head->name, folder_of(task));
}

/* The folder appears whole or not at all. */
static bool fetch_state(struct task *task) {
    struct problem *problem = &task->caller.problem;
    struct arena *arena = &task->slice.plan.arena;
    const char *folder = folder_of(task);
    if (!manifest_member(&task->manifest, "whole").integer)
        return is_pinned(task) || is_elsewhere(task);
    struct mirror mirror = task->manifest.mirror;
    mirror.folder = arena_printf(arena, "%s.partial", folder);
    return disk_remove_tree(mirror.folder, problem) &&
           mirror_pull(&mirror, manifest_member(&task->manifest, "files")) &&
           disk_remove_tree(folder, problem) &&
           (rename(mirror.folder, folder) == 0 || disk_failed(problem, "write", folder)) &&
           disk_sync_folder(path_folder(arena, folder), problem);
}

/* A pinned task is copied whole only when it stops. */
static bool publish(struct task *task, bool released, bool over) {
    struct engine *engine = task->run.pilot.engine;
    struct standing standing = {&task->run.vault, released || !is_pinned(task),
                                !over && (!engine || pulse_is_restless(engine)), over, released};
    return manifest_publish(&task->manifest, &standing);
}

/* Nothing is committed unless this has won. Nor may a stage that fails meanwhile have the task
 * restart, since that would commit the checkpoint from the folder. */
static bool on_checkpoint(void *data, struct problem *problem) {
    struct task *task = data;
    if (publish(task, false, false))
        return true;
    task_stop(task);
    return FAIL(problem, "%s", task->caller.problem.text);
}

/* From the moment that a pinned task runs, its folder is ahead of any copy. */
static bool settle_in(struct task *task) {
    if (!fetch_state(task))
        return false;
    if (!run_open(&task->run))
        return FAIL(&task->caller.problem, "%s", task->run.failure.text);
    if (task->run.vault.newest < (uint64_t)manifest_member(&task->manifest, "checkpoint").integer)
        return is_elsewhere(task);
    return !is_pinned(task) || publish(task, false, false);
}

static bool run_and_release(struct task *task) {
    struct run *run = &task->run;
    task->outcome = run_execute(run);
    if (task->outcome == OUTCOME_RETRY) { /* it was stopped, so the next holder makes the restart */
        task->outcome = OUTCOME_FAILED;
        return manifest_release(&task->manifest);
    }
    if (task->outcome > OUTCOME_RETRY)
        return FAIL(&task->caller.problem, "%s", run->failure.text);
    /* In an endless pipeline, a task whose input has ended stops by itself. */
    bool over =
        task->outcome == OUTCOME_ENDED || (run->pilot.engine->ended && pilot_pause(&run->pilot, 0));
    task->outcome = OUTCOME_FAILED;
    return publish(task, true, over);
}

/* Whatever fails after another worker has taken over is that one's doing. */
static bool has_been_taken(struct task *task) {
    uint64_t epoch = task->epoch;
    return task->manifest.is_lost ||
           (epoch && manifest_read(&task->manifest) &&
            (uint64_t)manifest_member(&task->manifest, "epoch").integer != epoch);
}

static enum task_end serve(struct task *task) {
    bool claimed = claim(task);
    if (claimed ? settle_in(task) && run_and_release(task)
                : is_over(task) || !pilot_pause(&task->run.pilot, 0))
        return is_over(task) ? TASK_OVER : TASK_RELEASED;
    task->run.failure = task->caller.problem;
    return has_been_taken(task) || task->is_abandoned ? TASK_LOST : TASK_FAILED;
}

static void *live(void *data) {
    struct task *task = data;
    int lock = lock_folder(task);
    task->run.failure = task->caller.problem;
    enum task_end end = lock >= 0                          ? serve(task)
                        : pilot_pause(&task->run.pilot, 0) ? TASK_FAILED
                                                           : TASK_RELEASED;
    run_free(&task->run);
    if (!is_pinned(task))
        disk_remove_tree(folder_of(task), &task->caller.problem);
    if (lock >= 0)
        close(lock);
    task->end = end;
    return NULL;
}

struct task *task_start(const struct site *site, const struct cluster_part *part, size_t shard,
                        bool paused, size_t neighbours) {
    const struct run *host = site->host;
    struct task *task = NEW(struct task);
    *task = (struct task){{sender_new, paused, neighbours, part->first_task + shard},
                          site,
                          part,
                          shard,
                          site->term,
                          .outcome = OUTCOME_FAILED};
    struct plan *plan = &task->slice.plan;
    slice_init(&task->slice, site->layout, part, shard);
    plan->state_folder = path_from(&plan->arena, is_pinned(task) ? site->home : site->cache,
                                   task_word(&plan->arena, part->head->name, shard));
    task->clocks = ARENA_NEW(&plan->arena, int64_t, plan->source_count);
    task->caller = (struct caller){site->depot, NEVER, &task->is_abandoned};
    manifest_init(&task->manifest, &task->caller, part->head->name, shard);
    task->manifest.mirror.folder = plan->state_folder;
    /* The shards of a part are its threads. */
    task->run = (struct run){plan,
                             host->loop,
                             part->task_count > 1 ? 1 : host->threads,
                             .monitor = host->monitor,
                             .checkpointed = {on_checkpoint, task},
                             .ties = &task->ties};
    run_init(&task->run);
    task->thread = thread_start(live, task);
    return task;
}

void task_stop(struct task *task) {
    pilot_stop(&task->run.pilot);
}

void task_abandon(struct task *task) {
    task->is_abandoned = true;
    struct engine *engine = task_enter(task);
    if (engine)
        engine_fail(engine, OUTCOME_FAILED, "the task was abandoned");
    task_leave(task);
    task_stop(task);
}

void task_free(struct task *task) {
    pthread_join(task->thread, NULL);
    manifest_free(&task->manifest);
    slice_free(&task->slice);
    free(task);
}

struct engine *task_enter(struct task *task) {
    pthread_mutex_lock(&task->run.pilot.lock);
    return task->run.pilot.engine;
}

void task_leave(struct task *task) {
    pthread_mutex_unlock(&task->run.pilot.lock);
}

#include "cluster/admission.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "cluster/bale.h"
#include "cluster/charter.h"
#include "engine/barrier.h"
#include "io/disk.h"

int folder_lock(const char *folder, int how, struct problem *problem) {
    if (!disk_make_folder(folder, problem))
        return errno = 0, -1;
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, how | LOCK_NB) == 0)
        return lock;
    int reason = errno;
    disk_failed(problem, "lock", folder);
    if (lock >= 0)
        close(lock);
    return errno = reason, -1;
}

bool quarters_take(struct quarters *quarters, const char *state_folder, struct problem *problem) {
    *quarters = (struct quarters){.locks = {folder_lock(state_folder, LOCK_SH, problem), -1}};
    if (quarters->locks[0] < 0)
        return errno == EWOULDBLOCK &&
               FAIL(problem, "%s is locked by a run without --cluster", state_folder);
    for (unsigned number = 1;; number++) {
        free(quarters->folder);
        quarters->folder = formatted("%s/worker-%u", state_folder, number);
        quarters->is_first = number == 1;
        quarters->locks[1] = folder_lock(quarters->folder, LOCK_EX, problem);
        if (quarters->locks[1] >= 0 || errno != EWOULDBLOCK)
            return quarters->locks[1] >= 0;
    }
}

void quarters_leave(struct quarters *quarters) {
    for (size_t i = 0; i < COUNT_OF(quarters->locks); i++)
        if (quarters->locks[i] >= 0)
            close(quarters->locks[i]);
    free(quarters->folder);
}

/* A new cluster would start afresh, and repeat what that run has committed. */
static bool check_no_run_is_left(const struct plan *plan, struct problem *problem) {
    struct vault vault;
    bool opened = vault_open(&vault, plan->state_folder, VAULT_READ, problem);
    bool is_left = text_is(weir_bytes(value_member(vault.notes, "phase")), PHASE_RUNNING);
    vault_close(&vault);
    return opened &&
           (!is_left || FAIL(problem,
                             "%s has the state of a run on one machine. Carry it over "
                             "with `weir cluster import`, or drop it with `weir state reset`",
                             plan->state_folder));
}

static enum admission check_rivals(struct caller *caller, const struct layout *layout,
                                   const char *version) {
    struct roster roster = {0};
    enum admission verdict = roster_update(&roster, caller) ? ADMITTED : ADMISSION_FAILED;
    for (size_t i = 0; verdict == ADMITTED && i < roster.count; i++) {
        if (strcmp(roster.workers[i].version, version) == 0)
            continue;
        problem_set(&caller->problem,
                    "%s, or a script of it, differs from what the worker %s runs as \"%s\". Give "
                    "all workers the same files; for an edit, stop them all first",
                    layout->plan->path, roster.workers[i].id, caller->depot->pipeline);
        verdict = ADMISSION_BARRED;
    }
    roster_free(&roster);
    return verdict;
}

/* The buffers are there before any charter names them. */
static enum admission amend(struct caller *caller, const struct layout *layout, const char *version,
                            struct arena *arena, struct document *charter) {
    if (!charter->revision && !check_no_run_is_left(layout->plan, &caller->problem))
        return ADMISSION_REFUSED;
    enum admission verdict = check_rivals(caller, layout, version);
    if (verdict != ADMITTED)
        return verdict;
    if (!charter_allows(charter->value, layout, &caller->problem))
        return ADMISSION_REFUSED;
    charter->value = charter_make(arena, layout, version, charter->value);
    bool tried = depot_create(caller, (int)layout->plan->cluster.replicas) &&
                 buffers_create(caller, layout) && charter_swap(caller, charter) != REPLY_REFUSED;
    return tried ? ADMITTED : ADMISSION_FAILED;
}

enum admission admission_seek(struct caller *caller, const struct layout *layout,
                              const char *version, int64_t *founded) {
    struct arena arena = {0};
    enum admission verdict = ADMITTED;
    while (verdict == ADMITTED) {
        struct document charter;
        if (!charter_read(caller, &arena, &charter)) {
            verdict = ADMISSION_FAILED;
        } else if (text_is(weir_bytes(value_member(charter.value, "version")), version)) {
            *founded = value_member(charter.value, "founded").integer;
            break;
        } else {
            verdict = amend(caller, layout, version, &arena, &charter);
        }
    }
    arena_free(&arena);
    return verdict;
}

#include "cluster/carry.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cluster/bale.h"
#include "cluster/census.h"
#include "cluster/charter.h"
#include "cluster/fusion.h"
#include "cluster/ledger.h"
#include "cluster/portion.h"
#include "cluster/roster.h"
#include "engine/recovery.h"
#include "io/disk.h"
#include "run/rejects.h"
#include "state/spill.h"

/* It holds manifests with no lease, so any worker may take them over. */
#define HOLDER "carry"

struct carry {
    struct caller *caller;
    struct problem *problem; /* the caller's */
    const struct plan *plan;
    struct arena arena;
    struct vault vault;
    struct document charter;
    const char *bench; /* a folder for one task at a time */
    const char *rejects;
};

static weir_value note(const struct carry *carry, const char *name) {
    return value_member(carry->vault.notes, name);
}

static bool is_in_phase(const struct carry *carry, const char *phase) {
    return text_is(weir_bytes(note(carry, "phase")), phase);
}

/* Whether an import or an export was cut short while the folder had the state, or a copy. */
static bool is_under_way(const struct carry *carry) {
    return is_in_phase(carry, PHASE_CARRIED) && note(carry, "stages").type == WEIR_RECORD;
}

/* Whether that was with this charter. A closed one has a "ticket", and an open one "founded". */
static bool is_under_way_by(const struct carry *carry, const char *name) {
    return is_under_way(carry) &&
           note(carry, name).integer == value_member(carry->charter.value, name).integer;
}

static bool is_closed(const struct carry *carry) {
    return value_member(carry->charter.value, "ticket").integer;
}

static bool swap_charter(struct carry *carry, weir_value value) {
    carry->charter.value = value;
    enum reply reply = charter_swap(carry->caller, &carry->charter);
    return reply == REPLY_DONE ||
           (reply == REPLY_CONFLICT &&
            FAIL(carry->problem, "a worker or another command has changed the cluster meanwhile; "
                                 "stop that, and try again"));
}

static weir_value as_carried(struct carry *carry, weir_value notes, int64_t founded,
                             int64_t ticket) {
    notes = value_with(&carry->arena, notes, "phase", value_string(PHASE_CARRIED));
    notes = value_with(&carry->arena, notes, "founded", weir_int(founded));
    return value_with(&carry->arena, notes, "ticket", weir_int(ticket));
}

/* Publishes the same state with other notes. */
static bool restate(struct carry *carry, weir_value notes) {
    return vault_publish(&carry->vault, notes, NULL, 0, carry->vault.oldest, carry->problem);
}

/* Leaves the folder with no more than word that its state is in a cluster. */
static bool let_go(struct carry *carry) {
    struct arena *arena = &carry->arena;
    const char *folder = carry->vault.folder;
    weir_value notes =
        RECORD(arena, {"phase", value_string(PHASE_CARRIED)}, {"time", weir_int(clock_wall())});
    if (!vault_publish(&carry->vault, notes, NULL, 0, carry->vault.newest + 1, carry->problem))
        return false;
    spill_delete_files(folder);
    bool done = unlink(carry->rejects) == 0 || errno == ENOENT ||
                disk_failed(carry->problem, "delete", carry->rejects);
    for (size_t i = 0; done && i < carry->plan->stages.count; i++)
        done = disk_remove_tree(
            arena_printf(arena, "%s/stage-%s", folder, carry->plan->stages.items[i]->name),
            carry->problem);
    return done;
}

/* A worker could not say as well as a run on one machine how to drop state that does not fit. */
static bool check_spaces(struct carry *carry) {
    const weir_record *spaces = note(carry, "stages").record;
    for (size_t i = 0; i < spaces->shape->count; i++) {
        weir_text name = spaces->shape->names[i];
        const struct stage *stage = cargo_stage_of(carry->plan, name);
        weir_value was = value_member(spaces->values[i], "definition");
        if (space_has_state(spaces->values[i]) &&
            (!stage || (was.size && !text_is(weir_bytes(was), stage->definition))))
            return FAIL(carry->problem,
                        "%.*s: it has saved state, and %s. Undo the change, or drop that state "
                        "with: weir state reset %s %.*s --state %s",
                        SHOWN(name), stage ? "has been changed" : "is no longer in the pipeline",
                        carry->plan->path, (int)name.size, name.data, carry->vault.folder);
    }
    return true;
}

static bool send_task(struct carry *carry, const struct portion *portion) {
    struct vault vault = {.lock = -1};
    struct manifest manifest;
    manifest_init(&manifest, carry->caller, portion->part->head->name, portion->shard);
    manifest.mirror.folder = carry->bench;
    bool sent = disk_remove_tree(carry->bench, carry->problem) &&
                vault_open(&vault, carry->bench, VAULT_WRITE, carry->problem) &&
                portion_write(portion, &vault, carry->problem) &&
                manifest_claim(&manifest, HOLDER, 0) &&
                manifest_publish(&manifest, &(struct standing){&vault, .whole = true,
                                                               .restless = true, .released = true});
    manifest_free(&manifest);
    vault_close(&vault);
    return sent;
}

static bool send_tasks(struct carry *carry, const struct layout *layout) {
    block_list blocks = {0};
    bool sent = cargo_read_blocks(&carry->vault, &carry->arena, &blocks, carry->problem);
    for (size_t i = 0; i < layout->part_count; i++)
        for (size_t shard = 0; sent && shard < layout->parts[i].task_count; shard++)
            sent = send_task(
                carry, &(struct portion){&carry->vault, &blocks, layout, &layout->parts[i], shard});
    free(blocks.items);
    return sent && ledger_begin(carry->caller, carry->vault.folder, note(carry, "rejected"));
}

/* The charter has no version, so the first worker checks that its own fits. */
static bool send_all(struct carry *carry, const struct layout *layout) {
    struct caller *caller = carry->caller;
    int replicas = (int)carry->plan->cluster.replicas;
    int64_t ticket = is_under_way(carry) ? note(carry, "ticket").integer : clock_wall();
    weir_value charter = charter_make(&carry->arena, layout, "", weir_null());
    int64_t founded = value_member(charter, "founded").integer;
    return depot_create(caller, replicas) &&
           swap_charter(carry, charter_make_closed(&carry->arena, carry->vault.folder, ticket)) &&
           charter_clear_rest(caller) && depot_create(caller, replicas) &&
           buffers_create(caller, layout) && send_tasks(carry, layout) &&
           restate(carry, as_carried(carry, carry->vault.notes, founded, ticket)) &&
           swap_charter(carry, charter) && let_go(carry);
}

static bool import(struct carry *carry) {
    const char *folder = carry->vault.folder;
    if (is_under_way_by(carry, "founded"))
        return let_go(carry);
    if (carry->charter.revision && !is_closed(carry))
        return FAIL(carry->problem,
                    "the cluster has state for \"%s\" already; `weir cluster reset` drops it",
                    carry->caller->depot->pipeline);
    if (is_under_way(carry) && is_closed(carry) && !is_under_way_by(carry, "ticket"))
        return charter_is_open(carry->charter.value, carry->problem);
    if (!is_under_way(carry) && !is_in_phase(carry, PHASE_RUNNING))
        return FAIL(carry->problem, "%s has no run that was stopped before its end", folder);
    struct layout layout;
    bool sent = layout_make(&layout, carry->plan, carry->problem) && check_spaces(carry) &&
                send_all(carry, &layout);
    layout_free(&layout);
    return sent;
}

static bool check_drained(struct carry *carry) {
    weir_value census;
    if (!roster_is_empty(carry->caller) || !census_take(carry->caller, &carry->arena, &census))
        return false;
    if (value_member(census, "over").integer)
        return FAIL(carry->problem, "the cluster has run %s to its end", carry->plan->path);
    weir_value buffers = value_member(census, "buffers");
    for (size_t i = 0; i < buffers.size; i++) {
        weir_text name = weir_bytes(value_member(buffers.items[i], "name"));
        if (value_member(buffers.items[i], "pending").integer)
            return FAIL(carry->problem,
                        "records wait in the buffer into \"%.*s\". Drain it with `weir cluster "
                        "pause` while workers run, and then stop them",
                        SHOWN(name));
    }
    return true;
}

/* The claim fences a holder that is only frozen. */
static bool fetch_task(struct carry *carry, struct fusion *fusion, weir_value part, size_t shard) {
    const char *name = arena_string(&carry->arena, weir_bytes(value_member(part, "name")));
    struct vault vault = {.lock = -1};
    struct manifest manifest;
    manifest_init(&manifest, carry->caller, name, shard);
    manifest.mirror.folder = carry->bench;
    bool fetched = manifest_read(&manifest) && manifest_claim(&manifest, HOLDER, 0) &&
                   (manifest_member(&manifest, "whole").integer ||
                    FAIL(carry->problem,
                         "%s: its state is only on the machine that last ran it. Start a worker "
                         "there, and stop it cleanly",
                         name)) &&
                   disk_remove_tree(carry->bench, carry->problem) &&
                   mirror_pull(&manifest.mirror, manifest_member(&manifest, "files")) &&
                   vault_open(&vault, carry->bench, VAULT_READ, carry->problem) &&
                   fusion_add(fusion, &vault, part, shard);
    manifest_free(&manifest);
    vault_close(&vault);
    return fetched;
}

/* Sets the note "rejected". */
static bool fetch_rejects(struct carry *carry, weir_value parts, weir_value *rejected) {
    int file = open(carry->rejects, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return disk_failed(carry->problem, "write", carry->rejects);
    uint64_t count;
    bool fetched = ledger_read_all(carry->caller, parts, file, carry->rejects, &count) &&
                   disk_sync(file, carry->rejects, carry->problem);
    off_t length = lseek(file, 0, SEEK_CUR);
    close(file);
    if (!length)
        unlink(carry->rejects);
    *rejected =
        RECORD(&carry->arena, {"count", weir_int((int64_t)count)}, {"length", weir_int(length)});
    return fetched;
}

static bool fetch_tasks(struct carry *carry, int64_t ticket) {
    struct fusion fusion = {{carry->plan, &carry->vault, carry->problem}};
    weir_value parts = value_member(carry->charter.value, "parts"), rejected = weir_null();
    bool fetched = true;
    for (size_t i = 0; i < parts.size; i++)
        for (int64_t shard = 0; fetched && shard < value_member(parts.items[i], "tasks").integer;
             shard++)
            fetched = fetch_task(carry, &fusion, parts.items[i], (size_t)shard);
    fetched = fetched && fetch_rejects(carry, parts, &rejected);
    weir_value notes =
        RECORD(&carry->arena, {"time", weir_int(clock_wall())}, {"rejected", rejected});
    int64_t founded = value_member(carry->charter.value, "founded").integer;
    fetched = fetched && fusion_publish(&fusion, as_carried(carry, notes, founded, ticket));
    fusion_free(&fusion);
    return fetched;
}

/* With no version in the charter, no worker can begin without changing it, which the last swap
 * would find. */
static bool fetch(struct carry *carry) {
    struct arena *arena = &carry->arena;
    const char *folder = carry->vault.folder;
    int64_t ticket = clock_wall();
    return check_drained(carry) &&
           swap_charter(carry,
                        value_with(arena, carry->charter.value, "version", value_string(""))) &&
           check_drained(carry) &&
           (is_in_phase(carry, PHASE_CARRIED) ||
            rejects_file_away(carry->rejects, folder, "rejected", carry->problem)) &&
           let_go(carry) && fetch_tasks(carry, ticket) &&
           swap_charter(carry, charter_make_closed(arena, folder, ticket));
}

static bool export(struct carry *carry) {
    if (!carry->charter.revision)
        return FAIL(carry->problem, "no worker has run a pipeline named \"%s\" at %s",
                    carry->caller->depot->pipeline, carry->caller->depot->server);
    bool is_fetched = is_under_way_by(carry, "ticket");
    if (!is_fetched && !charter_is_open(carry->charter.value, carry->problem))
        return false;
    if (is_in_phase(carry, PHASE_RUNNING) || is_in_phase(carry, PHASE_ENDING) ||
        (is_under_way(carry) && !is_fetched && !is_under_way_by(carry, "founded")))
        return FAIL(carry->problem,
                    "%s has the state of another run. Give another --state, or drop it with `weir "
                    "state reset`",
                    carry->vault.folder);
    return (is_fetched || fetch(carry)) &&
           restate(carry, value_with(&carry->arena, carry->vault.notes, "phase",
                                     value_string(PHASE_RUNNING))) &&
           charter_clear_rest(carry->caller);
}

static bool check_sources(const struct plan *plan, struct problem *problem) {
    for (size_t i = 0; i < plan->source_count; i++)
        if (stage_has(plan->stages.items[i], WEIR_DIVISIBLE) &&
            !plan->stages.items[i]->parts[PART_MAIN].plugin->merge)
            return FAIL(problem,
                        "%s: a cluster divides this source among shards, and its plugin has no "
                        "merge(), so its state cannot be carried",
                        plan->stages.items[i]->name);
    return true;
}

static bool perform(struct caller *caller, const struct plan *plan, bool (*move)(struct carry *)) {
    struct carry carry = {caller, &caller->problem, plan, .vault.lock = -1};
    carry.bench = path_from(&carry.arena, plan->state_folder, "carry");
    carry.rejects = path_from(&carry.arena, plan->state_folder, REJECTS_FILE);
    bool done = check_sources(plan, carry.problem) &&
                vault_open(&carry.vault, plan->state_folder, VAULT_WRITE, carry.problem);
    if (done) {
        done = charter_read(caller, &carry.arena, &carry.charter) && move(&carry);
        disk_remove_tree(carry.bench, &(struct problem){""});
    }
    vault_close(&carry.vault);
    arena_free(&carry.arena);
    return done;
}

bool carry_in(struct caller *caller, const struct plan *plan) {
    return perform(caller, plan, import);
}

bool carry_out(struct caller *caller, const struct plan *plan) {
    return perform(caller, plan, export);
}

#include "cluster/manifest.h"

const char *task_word(struct arena *arena, const char *part, size_t shard) {
    return arena_printf(arena, "%s.%zu", depot_word(arena, part), shard);
}

void manifest_init(struct manifest *manifest, struct caller *caller, const char *part,
                   size_t shard) {
    *manifest = (struct manifest){.document.value = weir_null()};
    const char *word = task_word(&manifest->arena, part, shard);
    manifest->key = formatted("task.%s", word);
    manifest->subject = formatted("%s.pieces.%s", caller->depot->prefix, word);
    manifest->mirror = (struct mirror){caller, manifest->subject};
}

void manifest_free(struct manifest *manifest) {
    arena_free(&manifest->arena);
    free(manifest->key);
    free(manifest->subject);
}

static void adopt(struct manifest *manifest, struct document document) {
    struct arena arena = {0};
    document.value = value_copy(&arena, document.value);
    arena_free(&manifest->arena);
    manifest->arena = arena;
    manifest->document = document;
}

bool manifest_read(struct manifest *manifest) {
    struct arena arena = {0};
    struct document document;
    bool read = depot_get(manifest->mirror.caller, BUCKET_STATE, manifest->key, &arena, &document);
    if (read)
        adopt(manifest, document);
    arena_free(&arena);
    return read;
}

static bool swap(struct manifest *manifest, struct arena *arena, weir_value value) {
    struct caller *caller = manifest->mirror.caller;
    /* The revision makes each value differ from every other that its holder has swapped in. */
    uint64_t revision = manifest->document.revision;
    struct document document = {value_with(arena, value, "follows", weir_int((int64_t)revision)),
                                revision};
    enum reply reply = depot_swap(caller, BUCKET_STATE, manifest->key, &document);
    manifest->is_lost = reply == REPLY_CONFLICT;
    if (reply != REPLY_DONE)
        return manifest->is_lost && FAIL(&caller->problem, "another worker has taken it over");
    mirror_sweep(&manifest->mirror, manifest_member(manifest, "files"),
                 value_member(value, "files"));
    adopt(manifest, document);
    return true;
}

bool manifest_claim(struct manifest *manifest, const char *worker, int64_t term) {
    struct arena arena = {0};
    weir_value value = manifest->document.revision
                           ? manifest->document.value
                           : RECORD(&arena, {"whole", weir_bool(true)},
                                    {"restless", weir_bool(true)}, {"files", weir_array(NULL, 0)});
    value = value_with(&arena, value, "holder", value_string(worker));
    value = value_with(&arena, value, "term", weir_int(term));
    value = value_with(&arena, value, "epoch", weir_int(value_member(value, "epoch").integer + 1));
    bool claimed = swap(manifest, &arena, value);
    if (claimed)
        mirror_trim(&manifest->mirror, manifest_member(manifest, "files"));
    arena_free(&arena);
    return claimed;
}

bool manifest_release(struct manifest *manifest) {
    struct arena arena = {0};
    bool released =
        swap(manifest, &arena, value_with(&arena, manifest->document.value, "holder", weir_null()));
    arena_free(&arena);
    return released;
}

/* Each stage's counts, and the fields that it has seen and missed. */
static weir_value accounts_of(struct arena *arena, const weir_record *stages) {
    weir_record *accounts = record_new(arena, stages->shape);
    for (size_t i = 0; i < stages->shape->count; i++)
        accounts->values[i] = value_member(stages->values[i], "account");
    return weir_nested(accounts);
}

bool manifest_publish(struct manifest *manifest, const struct standing *standing) {
    struct arena arena = {0};
    weir_value notes = standing->vault->notes, files;
    weir_value stages = value_member(notes, "stages"), rejected = value_member(notes, "rejected");
    uint64_t length =
        standing->over ? UINT64_MAX : (uint64_t)value_member(rejected, "length").integer;
    /* The notes of a run that is over say no more than that. */
    bool has_counts = stages.type == WEIR_RECORD;
    weir_value accounts =
        has_counts ? accounts_of(&arena, stages.record) : manifest_member(manifest, "accounts");
    weir_value set_aside =
        has_counts ? value_member(rejected, "count") : manifest_member(manifest, "set_aside");
    weir_value holder = standing->released ? weir_null() : manifest_member(manifest, "holder");
    bool published =
        mirror_push(&manifest->mirror, manifest_member(manifest, "files"), length, standing->whole,
                    &arena, &files) &&
        swap(manifest, &arena,
             RECORD(&arena, {"holder", holder}, {"term", manifest_member(manifest, "term")},
                    {"epoch", manifest_member(manifest, "epoch")},
                    {"checkpoint", weir_int((int64_t)standing->vault->newest)}, {"files", files},
                    {"whole", weir_bool(standing->whole)},
                    {"restless", weir_bool(standing->restless)},
                    {"over", weir_bool(standing->over)}, {"accounts", accounts},
                    {"set_aside", weir_int(set_aside.integer)}));
    arena_free(&arena);
    return published;
}

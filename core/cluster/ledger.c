#include "cluster/ledger.h"

#include "run/rejects.h"

#define NAME "(ledger)" /* which no part can be called */

static bool publish(struct manifest *manifest, weir_value note) {
    struct arena arena = {0};
    struct vault vault = {
        .notes = RECORD(&arena, {"stages", value_record(&arena, NULL, 0)}, {"rejected", note})};
    bool published = manifest_publish(manifest, &(struct standing){&vault, .released = true});
    arena_free(&arena);
    return published;
}

bool ledger_begin(struct caller *caller, const char *folder, weir_value note) {
    struct manifest manifest;
    manifest_init(&manifest, caller, NAME, 0);
    manifest.mirror.folder = folder;
    bool begun = publish(&manifest, note);
    manifest_free(&manifest);
    return begun;
}

/* With a descriptor of -1, it only counts. */
static bool read_lines(struct caller *caller, const char *part, size_t shard, int descriptor,
                       const char *path, uint64_t *count) {
    struct manifest manifest;
    manifest_init(&manifest, caller, part, shard);
    bool read =
        manifest_read(&manifest) &&
        (descriptor < 0 || mirror_read(&manifest.mirror, manifest_member(&manifest, "files"),
                                       REJECTS_FILE, descriptor, path));
    *count += (uint64_t)manifest_member(&manifest, "set_aside").integer;
    manifest_free(&manifest);
    return read;
}

bool ledger_count(struct caller *caller, uint64_t *count) {
    *count = 0;
    return read_lines(caller, NAME, 0, -1, NULL, count);
}

bool ledger_read_all(struct caller *caller, weir_value parts, int descriptor, const char *path,
                     uint64_t *count) {
    struct arena arena = {0};
    *count = 0;
    bool read = read_lines(caller, NAME, 0, descriptor, path, count);
    for (size_t i = 0; i < parts.size; i++) {
        const char *name = arena_string(&arena, weir_bytes(value_member(parts.items[i], "name")));
        size_t tasks = (size_t)value_member(parts.items[i], "tasks").integer;
        for (size_t shard = 0; read && shard < tasks; shard++)
            read = read_lines(caller, name, shard, descriptor, path, count);
    }
    arena_free(&arena);
    return read;
}

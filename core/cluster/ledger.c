#include "cluster/ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/disk.h"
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

void ledger_init(struct ledger *ledger, struct caller *caller, const char *folder) {
    *ledger = (struct ledger){0};
    manifest_init(&ledger->manifest, caller, NAME, 0);
    ledger->manifest.mirror.folder = folder;
}

void ledger_free(struct ledger *ledger) {
    manifest_free(&ledger->manifest);
    free(ledger->lines.data);
    free(ledger->hashes.items);
}

bool ledger_begin(struct caller *caller, const char *folder, weir_value note) {
    struct ledger ledger;
    ledger_init(&ledger, caller, folder);
    bool begun = publish(&ledger.manifest, note);
    ledger_free(&ledger);
    return begun;
}

/* With its newline. */
static weir_text take_line(weir_text *rest) {
    const char *end = memchr(rest->data, '\n', rest->size);
    weir_text line = {rest->data, end ? (size_t)(end + 1 - rest->data) : rest->size};
    *rest = (weir_text){rest->data + line.size, rest->size - line.size};
    return line;
}

static int compare_hashes(const void *a, const void *b) {
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool fetch_copy(struct ledger *ledger, const char *path) {
    const struct mirror *mirror = &ledger->manifest.mirror;
    struct problem *problem = &mirror->caller->problem;
    weir_buffer all = {0};
    bool fetched = manifest_read(&ledger->manifest) && disk_remove_tree(mirror->folder, problem) &&
                   mirror_pull(mirror, manifest_member(&ledger->manifest, "files")) &&
                   (access(path, F_OK) != 0 || disk_read_file(path, &all, problem));
    ledger->hashes.count = 0;
    for (weir_text rest = buffer_text(&all); rest.size;)
        VECTOR_PUSH(ledger->hashes) = text_hash(take_line(&rest));
    if (ledger->hashes.count)
        qsort(ledger->hashes.items, ledger->hashes.count, sizeof(uint64_t), compare_hashes);
    free(all.data);
    return fetched;
}

static void drop_known_lines(struct ledger *ledger) {
    weir_text rest = buffer_text(&ledger->lines);
    ledger->lines.size = 0;
    while (rest.size) {
        weir_text line = take_line(&rest);
        if (ledger->hashes.count && bsearch(&(uint64_t){text_hash(line)}, ledger->hashes.items,
                                            ledger->hashes.count, sizeof(uint64_t), compare_hashes))
            continue;
        memmove(ledger->lines.data + ledger->lines.size, line.data, line.size);
        ledger->lines.size += line.size;
    }
}

static bool append(struct ledger *ledger, const char *path, struct arena *arena) {
    struct problem *problem = &ledger->manifest.mirror.caller->problem;
    weir_text lines = buffer_text(&ledger->lines);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return disk_failed(problem, "write", path);
    bool written = disk_write(file, lines, path, problem);
    off_t length = lseek(file, 0, SEEK_CUR);
    close(file);
    int64_t count =
        manifest_member(&ledger->manifest, "set_aside").integer + (int64_t)text_count_lines(lines);
    return written && publish(&ledger->manifest, RECORD(arena, {"count", weir_int(count)},
                                                        {"length", weir_int(length)}));
}

bool ledger_add(struct ledger *ledger) {
    struct arena arena = {0};
    const char *path = path_from(&arena, ledger->manifest.mirror.folder, REJECTS_FILE);
    while (ledger->lines.size && (ledger->has_copy || fetch_copy(ledger, path))) {
        drop_known_lines(ledger);
        ledger->manifest.is_lost = false;
        if ((ledger->has_copy = !ledger->lines.size || append(ledger, path, &arena)))
            ledger->lines.size = 0;
        else if (!ledger->manifest.is_lost)
            break;
    }
    arena_free(&arena);
    return !ledger->lines.size;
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

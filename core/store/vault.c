#include "store/vault.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/disk.h"
#include "record/value.h"
#include "store/frame.h"

#define PREFIX "checkpoint-"

enum {
    LOCK_TRIES = 30,
    LOCK_PAUSE = 10,
    FORMAT_VERSION = 1,
    WRITE_SIZE = 1 << 20,
};

/* It stands where a frame has its size, and the version where a frame has its checksum. */
static const char magic[] = "weirckpt";

/* For the caller to free. */
static char *vault_path(const char *folder, uint64_t checkpoint) {
    return formatted("%s/" PREFIX "%08" PRIu64, folder, checkpoint);
}

struct reading {
    char *path;
    FILE *file;
    uint64_t size;
    weir_buffer frame;
    struct unpacker unpacker; /* of the frame */
    struct shaper shaper;
    struct problem *problem;
};

static bool damaged(const struct reading *reading, const char *how) {
    return FAIL(reading->problem,
                "%s is damaged (%s). Restore the folder from a backup, or start over with --fresh",
                reading->path, how);
}

static bool read_bytes(const struct reading *reading, char *bytes, size_t size) {
    if (fread(bytes, 1, size, reading->file) == size)
        return true;
    return ferror(reading->file) ? disk_failed(reading->problem, "read", reading->path)
                                 : damaged(reading, "it is cut short");
}

static bool read_frame(struct reading *reading) {
    char header[FRAME_HEADER];
    if (!read_bytes(reading, header, sizeof header))
        return false;
    if (frame_size(header) > reading->size)
        return damaged(reading, "it is cut short");
    size_t size = (size_t)frame_size(header);
    char *body = buffer_room(&reading->frame, size + WEIR_PADDING);
    reading->unpacker = (struct unpacker){{body, size}, &reading->shaper};
    return read_bytes(reading, body, size) && (frame_is_sound(header, reading->unpacker.rest) ||
                                               damaged(reading, "a checksum is wrong"));
}

/* A descriptor at the start of the file, for the caller to close, or -1. */
static int open_file(struct reading *reading, const struct vault *vault, uint64_t checkpoint) {
    reading->path = vault_path(vault->folder, checkpoint);
    uint64_t index = checkpoint - vault->oldest;
    int file = index < vault->held.count ? fcntl(vault->held.items[index], F_DUPFD_CLOEXEC, 0)
                                         : open(reading->path, O_RDONLY | O_CLOEXEC);
    if (file >= 0)
        lseek(file, 0, SEEK_SET);
    else if (errno == ENOENT)
        damaged(reading, "it is missing");
    else
        disk_failed(reading->problem, "read", reading->path);
    return file;
}

/* Leaves the unpacker in the first frame, after its number. */
static bool begin_reading(struct reading *reading, const struct vault *vault, uint64_t checkpoint) {
    int file = open_file(reading, vault, checkpoint);
    if (file < 0)
        return false;
    reading->file = allocated(fdopen(file, "rb"));
    struct stat status;
    if (fstat(file, &status) != 0)
        return disk_failed(reading->problem, "read", reading->path);
    reading->size = (uint64_t)status.st_size;
    char header[FRAME_HEADER];
    if (!read_bytes(reading, header, sizeof header))
        return false;
    if (word_at(header) != word_at(magic))
        return damaged(reading, "it is no checkpoint");
    if (word_at(header + 8) != FORMAT_VERSION)
        return FAIL(reading->problem,
                    "%s has format version %" PRIu64 " and this weir reads %d; it is from a later "
                    "release, or damaged",
                    reading->path, word_at(header + 8), FORMAT_VERSION);
    return read_frame(reading) && (unpack_unsigned(&reading->unpacker) == checkpoint ||
                                   damaged(reading, "it has been renamed"));
}

static void end_reading(struct reading *reading) {
    if (reading->file)
        (void)fclose(reading->file);
    free(reading->frame.data);
    free(reading->path);
}

static bool read_notes(struct vault *vault, struct problem *problem) {
    struct reading reading = {.problem = problem};
    bool sound = begin_reading(&reading, vault, vault->newest);
    if (sound) {
        struct unpacker *unpacker = &reading.unpacker;
        unpacker->arena = &vault->arena;
        unpack_unsigned(unpacker); /* the count of blocks */
        vault->oldest = unpack_unsigned(unpacker);
        vault->notes = value_copy(&vault->arena, unpack_value(unpacker));
        sound = !unpacker->damaged || damaged(&reading, "its notes cannot be read");
    }
    end_reading(&reading);
    return sound;
}

static bool read_blocks(struct reading *reading, uint64_t checkpoint, block_visitor *visit,
                        void *data) {
    struct unpacker *unpacker = &reading->unpacker;
    for (uint64_t count = unpack_unsigned(unpacker); count; count--) {
        if (!read_frame(reading))
            return false;
        struct block block = {unpack_bytes(unpacker), .checkpoint = checkpoint};
        block.group = (uint32_t)unpack_unsigned(unpacker);
        block.bytes = unpacker->rest;
        if (!visit(data, &block, reading->problem))
            return false;
    }
    return true;
}

bool vault_read(const struct vault *vault, block_visitor *visit, void *data,
                struct problem *problem) {
    bool sound = true;
    for (uint64_t at = vault->oldest; sound && at && at <= vault->newest; at++) {
        struct reading reading = {.problem = problem};
        sound = begin_reading(&reading, vault, at) && read_blocks(&reading, at, visit, data);
        end_reading(&reading);
    }
    return sound;
}

static bool lock(struct vault *vault, struct problem *problem) {
    if (!disk_make_folder(vault->folder, problem))
        return false;
    vault->lock = open(vault->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A process that a killed run had just started shares its lock until it calls exec(). */
    for (int tries = 0; vault->lock >= 0 && tries < LOCK_TRIES; tries++) {
        if (tries)
            poll(NULL, 0, LOCK_PAUSE);
        if (flock(vault->lock, LOCK_EX | LOCK_NB) == 0)
            return true;
    }
    if (errno != EWOULDBLOCK)
        return disk_failed(problem, "lock", vault->folder);
    return FAIL(problem, "%s is locked by another run; stop that, or give this one its own --state",
                vault->folder);
}

static bool list_files(struct vault *vault, struct problem *problem) {
    DIR *folder = opendir(vault->folder);
    if (!folder)
        return errno == ENOENT || disk_failed(problem, "read", vault->folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        char *end;
        uint64_t number = strtoull(entry->d_name + strlen(PREFIX), &end, 10);
        if (number && !*end) {
            vault->newest = GREATER(vault->newest, number);
            vault->lowest_file = LESSER(vault->lowest_file, number);
        }
    }
    closedir(folder);
    return true;
}

static void delete_needless(struct vault *vault) {
    for (; vault->lowest_file < vault->oldest; vault->lowest_file++) {
        char *path = vault_path(vault->folder, vault->lowest_file);
        unlink(path);
        free(path);
    }
}

static void let_go(struct vault *vault) {
    while (vault->held.count)
        close(vault->held.items[--vault->held.count]);
}

static bool hold_files(struct vault *vault, struct problem *problem) {
    for (uint64_t at = vault->oldest; at <= vault->newest; at++) {
        struct reading reading = {.problem = problem};
        int file = open_file(&reading, vault, at);
        end_reading(&reading);
        if (file < 0)
            return false;
        VECTOR_PUSH(vault->held) = file;
    }
    return true;
}

/* A file that is missing is no damage if a run has published a newer checkpoint meanwhile. */
static bool hold_newest(struct vault *vault, struct problem *problem) {
    while (!read_notes(vault, problem) || !hold_files(vault, problem)) {
        uint64_t tried = vault->newest;
        let_go(vault);
        if (!list_files(vault, problem) || vault->newest == tried)
            return false;
    }
    return true;
}

bool vault_open(struct vault *vault, const char *folder, enum vault_mode mode,
                struct problem *problem) {
    bool write = mode != VAULT_READ;
    *vault = (struct vault){folder, -1, .lowest_file = UINT64_MAX, .notes = weir_null()};
    if ((write && !lock(vault, problem)) || !list_files(vault, problem))
        return false;
    if (!vault->newest || mode == VAULT_REPLACE)
        return true;
    if (!write)
        return hold_newest(vault, problem);
    /* The last run may have died between the rename and its sync. Nothing must be committed on the
     * strength of a checkpoint that a power cut could still take back. */
    return read_notes(vault, problem) && disk_sync(vault->lock, folder, problem);
}

void vault_close(struct vault *vault) {
    if (vault->lock >= 0)
        close(vault->lock);
    let_go(vault);
    free(vault->held.items);
    arena_free(&vault->arena);
}

static bool write_file(const char *path, struct packer *packer, const struct block *blocks,
                       size_t count, struct problem *problem) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return disk_failed(problem, "write", path);
    bool written = true;
    for (size_t i = 0; written && i < count; i++) {
        size_t start = frame_begin(&packer->out);
        pack_bytes(packer, blocks[i].space);
        pack_unsigned(packer, blocks[i].group);
        buffer_add(&packer->out, blocks[i].bytes);
        frame_end(&packer->out, start);
        if (packer->out.size >= WRITE_SIZE) {
            written = disk_write(file, buffer_text(&packer->out), path, problem);
            packer->out.size = 0;
        }
    }
    written = written && disk_write(file, buffer_text(&packer->out), path, problem) &&
              disk_sync(file, path, problem);
    close(file);
    return written;
}

bool vault_publish(struct vault *vault, weir_value notes, const struct block *blocks, size_t count,
                   uint64_t oldest, struct problem *problem) {
    uint64_t number = vault->newest + 1;
    struct packer packer = {0};
    frame_fill_header(&packer.out, frame_begin(&packer.out), word_at(magic), FORMAT_VERSION);
    size_t start = frame_begin(&packer.out);
    pack_unsigned(&packer, number);
    pack_unsigned(&packer, count);
    pack_unsigned(&packer, oldest);
    pack_value(&packer, notes);
    frame_end(&packer.out, start);

    uint64_t size = packer.out.size;
    for (size_t i = 0; i < count; i++)
        size += blocks[i].bytes.size;
    char *draft = formatted("%s/" PREFIX "next", vault->folder);
    char *path = vault_path(vault->folder, number);
    bool published = write_file(draft, &packer, blocks, count, problem) &&
                     (rename(draft, path) == 0 || disk_failed(problem, "publish", path)) &&
                     disk_sync(vault->lock, vault->folder, problem);
    if (published) {
        struct arena arena = {0};
        vault->notes = value_copy(&arena, notes);
        arena_free(&vault->arena);
        vault->arena = arena;
        vault->newest = number;
        vault->newest_size = size;
        vault->oldest = oldest;
        vault->lowest_file = LESSER(vault->lowest_file, number);
        delete_needless(vault);
    } else {
        unlink(draft);
    }
    free(packer.out.data);
    free(path);
    free(draft);
    return published;
}

bool vault_discard(struct vault *vault, struct problem *problem) {
    return !vault->newest || vault_publish(vault, weir_null(), NULL, 0, vault->newest + 1, problem);
}

static bool copy_file(int from, const char *path, struct problem *problem) {
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (to < 0)
        return disk_failed(problem, "write", path);
    ssize_t size;
    off_t offset = 0;
    while ((size = sendfile(to, from, &offset, WRITE_SIZE)) > 0)
        continue;
    bool copied = size == 0 ? disk_sync(to, path, problem) : disk_failed(problem, "write", path);
    close(to);
    return copied;
}

bool vault_copy_file(const struct vault *vault, const char *name, const char *folder,
                     struct problem *problem) {
    char *from = formatted("%s/%s", vault->folder, name), *to = formatted("%s/%s", folder, name);
    int file = open(from, O_RDONLY | O_CLOEXEC);
    struct arena arena = {0};
    const char *place = path_folder(&arena, to);
    bool is_done_with = file < 0 && errno == ENOENT && strchr(name, '/');
    bool copied = file < 0 ? is_done_with || disk_failed(problem, "read", from)
                           : disk_make_folder(place, problem) && copy_file(file, to, problem) &&
                                 disk_sync_folder(place, problem);
    arena_free(&arena);
    if (file >= 0)
        close(file);
    free(from);
    free(to);
    return copied;
}

static bool copy_files(const struct vault *vault, const char *const *others, size_t other_count,
                       const char *folder, struct problem *problem) {
    bool copied = true;
    for (size_t i = 0; copied && i < other_count; i++)
        copied = vault_copy_file(vault, others[i], folder, problem);
    for (size_t i = 0; copied && i < vault->held.count; i++) {
        char *path = vault_path(folder, vault->oldest + i);
        copied = copy_file(vault->held.items[i], path, problem);
        free(path);
    }
    return copied;
}

bool vault_copy(const struct vault *vault, const char *const *others, size_t other_count,
                const char *folder, struct problem *problem) {
    if (!vault->newest)
        return FAIL(problem, "%s has no checkpoint", vault->folder);
    struct vault copy;
    bool copied = vault_open(&copy, folder, VAULT_REPLACE, problem) &&
                  (!copy.newest || FAIL(problem, "%s has checkpoints already", folder)) &&
                  copy_files(vault, others, other_count, folder, problem) &&
                  disk_sync(copy.lock, folder, problem);
    vault_close(&copy);
    return copied;
}

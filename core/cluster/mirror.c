#include "cluster/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/disk.h"
#include "run/rejects.h"
#include "state/spill.h"

/* A listing is an array of {name, pieces}, and `pieces` has these three numbers for each. */
enum {
    PIECE_SEQUENCE,
    PIECE_SIZE,
    PIECE_HASH,
    PIECE_ITEMS,
};

/* A smaller last piece is sent again with what follows it, so that a listing stays short. */
enum {
    LEAST_PIECE = 64 * 1024
};

/* A leader that has been replaced may answer for so long. */
#define LONGEST_LAG (10 * SECOND)

static weir_value pieces_of(weir_value listing, const char *name) {
    for (size_t i = 0; i < listing.size; i++)
        if (text_is(weir_bytes(value_member(listing.items[i], "name")), name))
            return value_member(listing.items[i], "pieces");
    return weir_array(NULL, 0);
}

struct upload {
    const struct mirror *mirror;
    const char *path;
    int file;
    uint64_t size, offset;
    weir_buffer bytes;
    VECTOR(weir_value) pieces;
};

/* A file that its stage has cut short meanwhile gives fewer bytes. */
static bool read_piece(struct upload *upload, size_t size) {
    ssize_t got =
        pread(upload->file, buffer_room(&upload->bytes, size), size, (off_t)upload->offset);
    upload->bytes.size = (size_t)GREATER(got, 0);
    return got >= 0 || disk_failed(&upload->mirror->caller->problem, "read", upload->path);
}

static void add_piece(struct upload *upload, const weir_value *piece) {
    for (size_t i = 0; i < PIECE_ITEMS; i++)
        VECTOR_PUSH(upload->pieces) = piece[i];
    upload->offset += (uint64_t)piece[PIECE_SIZE].integer;
    upload->bytes.size = 0;
}

/* Keeps the leading pieces that still hold. The host's own files only grow, but a stage may write
 * anywhere in its own. */
static bool keep_pieces(struct upload *upload, weir_value known, bool only_grows) {
    for (const weir_value *piece = known.items; piece < known.items + known.size;
         piece += PIECE_ITEMS) {
        uint64_t size = (uint64_t)piece[PIECE_SIZE].integer, end = upload->offset + size;
        if (end > upload->size || (size < LEAST_PIECE && end < upload->size))
            break;
        if (!only_grows && !read_piece(upload, size))
            return false;
        if (!only_grows &&
            text_hash(buffer_text(&upload->bytes)) != (uint64_t)piece[PIECE_HASH].integer)
            break;
        add_piece(upload, piece);
    }
    upload->bytes.size = 0;
    return true;
}

static bool send_rest(struct upload *upload) {
    const struct mirror *mirror = upload->mirror;
    while (upload->offset < upload->size) {
        if (!read_piece(upload, LESSER(upload->size - upload->offset, (size_t)LARGEST_MESSAGE)))
            return false;
        struct request request = {VERB_APPEND, mirror->caller->depot->pieces, mirror->subject,
                                  .bytes = buffer_text(&upload->bytes)};
        if (!request.bytes.size)
            break;
        if (!caller_demand(mirror->caller, &request))
            return false;
        add_piece(upload, (weir_value[]){weir_int((int64_t)request.sequence),
                                         weir_int((int64_t)request.bytes.size),
                                         weir_int((int64_t)text_hash(request.bytes))});
    }
    return true;
}

/* Sets `entry`, unless it is no file, or one that its stage has deleted since it was found. */
static bool push_file(const struct mirror *mirror, const char *name, uint64_t most,
                      weir_value before, struct arena *arena, weir_value *entry) {
    const char *path = path_from(arena, mirror->folder, name);
    struct upload upload = {mirror, path, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (upload.file < 0)
        return errno == ENOENT || errno == ENXIO ||
               disk_failed(&mirror->caller->problem, "read", path);
    struct stat status;
    bool pushed =
        fstat(upload.file, &status) == 0 || disk_failed(&mirror->caller->problem, "read", path);
    if (pushed && S_ISREG(status.st_mode)) {
        upload.size = LESSER((uint64_t)status.st_size, most);
        pushed =
            keep_pieces(&upload, pieces_of(before, name), !strchr(name, '/')) && send_rest(&upload);
        weir_value pieces = value_copy(arena, weir_array(upload.pieces.items, upload.pieces.count));
        *entry = RECORD(arena, {"name", value_string(name)}, {"pieces", pieces});
    }
    close(upload.file);
    free(upload.bytes.data);
    free(upload.pieces.items);
    return pushed;
}

static bool is_needed(const char *name) {
    return fnmatch("checkpoint-[0-9]*", name, 0) == 0 || fnmatch(SPILL_PREFIX "*", name, 0) == 0 ||
           fnmatch("stage-*/*", name, 0) == 0;
}

/* A stage may be at work on its files, and can count on their being copied in the order of their
 * names. So an outbox's bookmark is past any file that the copy lacks, and none of its refusals is
 * missing for a record before the bookmark. */
bool mirror_push(const struct mirror *mirror, weir_value before, uint64_t rejected_length,
                 bool whole, struct arena *arena, weir_value *listing) {
    path_list names = {0};
    bool pushed = !whole || disk_list_tree(mirror->folder, arena, &names, &mirror->caller->problem);
    weir_value *entries = ARENA_NEW(arena, weir_value, names.count + 1), *next = entries;
    pushed = pushed && push_file(mirror, REJECTS_FILE, rejected_length, before, arena, next);
    for (size_t i = 0; pushed && i < names.count; i++) {
        next += next->type == WEIR_RECORD;
        pushed = !is_needed(names.items[i]) ||
                 push_file(mirror, names.items[i], UINT64_MAX, before, arena, next);
    }
    *listing = weir_array(entries, (size_t)(next - entries) + (next->type == WEIR_RECORD));
    free((void *)names.items);
    return pushed;
}

static bool fetch_piece(const struct mirror *mirror, const weir_value *piece, weir_buffer *bytes) {
    struct caller *caller = mirror->caller;
    uint64_t sequence = (uint64_t)piece[PIECE_SEQUENCE].integer;
    struct request request = {VERB_GET, caller->depot->pieces, mirror->subject, sequence,
                              .answer = bytes};
    int64_t deadline = clock_steady() + LONGEST_LAG;
    enum reply reply;
    bytes->size = 0;
    while ((reply = caller_ask(caller, &request)) == REPLY_ABSENT && clock_steady() < deadline &&
           caller_pause(caller))
        continue;
    if (reply > REPLY_ABSENT)
        return false;
    return (reply == REPLY_DONE &&
            text_hash(buffer_text(bytes)) == (uint64_t)piece[PIECE_HASH].integer) ||
           FAIL(&caller->problem,
                "the stream %s has lost a piece of a checkpoint. Restore JetStream from a backup, "
                "or start over with `weir cluster reset`",
                request.stream);
}

bool mirror_read(const struct mirror *mirror, weir_value listing, const char *name, int descriptor,
                 const char *path) {
    weir_value pieces = pieces_of(listing, name);
    weir_buffer bytes = {0};
    bool read = true;
    for (size_t i = 0; read && i < pieces.size; i += PIECE_ITEMS)
        read = fetch_piece(mirror, pieces.items + i, &bytes) &&
               disk_write(descriptor, buffer_text(&bytes), path, &mirror->caller->problem);
    free(bytes.data);
    return read;
}

static bool pull_file(const struct mirror *mirror, weir_value listing, const char *name,
                      struct arena *arena) {
    struct problem *problem = &mirror->caller->problem;
    if (strstr(name, "/../") || (!is_needed(name) && strcmp(name, REJECTS_FILE) != 0))
        return FAIL(problem, "a checkpoint names the file \"%s\", which is none of a task's", name);
    const char *path = path_from(arena, mirror->folder, name), *folder = path_folder(arena, path);
    if (!disk_make_folder(folder, problem))
        return false;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return disk_failed(problem, "write", path);
    bool pulled = mirror_read(mirror, listing, name, file, path) &&
                  disk_sync(file, path, problem) && disk_sync_folder(folder, problem);
    close(file);
    return pulled;
}

bool mirror_pull(const struct mirror *mirror, weir_value listing) {
    struct arena arena = {0};
    bool pulled = disk_make_folder(mirror->folder, &mirror->caller->problem);
    for (size_t i = 0; pulled && i < listing.size; i++)
        pulled = pull_file(mirror, listing,
                           arena_string(&arena, weir_bytes(value_member(listing.items[i], "name"))),
                           &arena);
    arena_free(&arena);
    return pulled;
}

/* A piece that cannot be deleted only takes up room. */
void mirror_sweep(const struct mirror *mirror, weir_value before, weir_value listing) {
    struct arena arena = {0};
    for (const weir_value *file = before.items; file < before.items + before.size; file++) {
        weir_value old = value_member(*file, "pieces");
        weir_value now =
            pieces_of(listing, arena_string(&arena, weir_bytes(value_member(*file, "name"))));
        for (size_t i = PIECE_SEQUENCE; i < old.size; i += PIECE_ITEMS)
            if (i >= now.size || now.items[i].integer != old.items[i].integer)
                caller_ask(mirror->caller,
                           &(struct request){VERB_ERASE, mirror->caller->depot->pieces,
                                             .sequence = (uint64_t)old.items[i].integer});
    }
    arena_free(&arena);
}

void mirror_trim(const struct mirror *mirror, weir_value listing) {
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < listing.size; i++) {
        weir_value pieces = value_member(listing.items[i], "pieces");
        if (pieces.size)
            first = LESSER(first, (uint64_t)pieces.items[PIECE_SEQUENCE].integer);
    }
    if (first > 1 && first != UINT64_MAX)
        caller_ask(mirror->caller, &(struct request){VERB_TRIM, mirror->caller->depot->pieces,
                                                     mirror->subject, first});
}

#include "state/spill.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/heap.h"
#include "io/disk.h"
#include "record/value.h"
#include "store/frame.h"

enum {
    FRAME_SIZE = 32 * 1024, /* each run has one in memory */
    WRITE_SIZE = 256 * 1024,
};

struct spill_run {
    const char *name, *path;
    int file;
    bool owns_file;
    uint64_t start, next, end; /* offsets of frames */
    int64_t last_time;
    weir_buffer frame;
    struct arena arena;
    struct unpacker unpacker;
    struct spilled_row row;
};

static bool run_before(struct spill_run *const *a, struct spill_run *const *b) {
    const struct saved_row *left = &(*a)->row.saved, *right = &(*b)->row.saved;
    if (left->held.row.time != right->held.row.time)
        return left->held.row.time < right->held.row.time;
    return left->sequence < right->sequence;
}

DEFINE_HEAP(runs, struct spill_run *, run_before)

struct spill *spill_new(struct context *context, const char *folder, const char *name,
                        const bool *groups) {
    struct spill *spill = NEW(struct spill);
    *spill = (struct spill){context, folder, name, groups, -1};
    return spill;
}

static void release_frame(struct spill_run *run) {
    free(run->frame.data);
    run->frame = (weir_buffer){0};
    arena_free(&run->arena);
}

void spill_free(struct spill *spill) {
    if (!spill)
        return;
    for (size_t i = 0; i < spill->all.count; i++) {
        release_frame(spill->all.items[i]);
        if (spill->all.items[i]->owns_file)
            close(spill->all.items[i]->file);
    }
    free(spill->packer.out.data);
    free(spill->runs.items);
    free(spill->open.items);
    free(spill->all.items);
    free(spill);
}

/* The runs of a file share its descriptor. */
static struct spill_run *run_new(struct spill *spill, weir_text name, int flags) {
    struct arena *arena = &spill->context->lasting;
    struct spill_run *run = ARENA_NEW(arena, struct spill_run, 1);
    run->name = arena_string(arena, name);
    run->path = path_from(arena, spill->folder, run->name);
    run->file = -1;
    for (size_t i = spill->all.count; i-- > 0 && run->file < 0;)
        if (text_is(name, spill->all.items[i]->name))
            run->file = spill->all.items[i]->file;
    if (run->file < 0)
        run->owns_file = (run->file = open(run->path, flags | O_CLOEXEC, 0666)) >= 0;
    if (run->file < 0 && !disk_failed(&spill->context->refusal, "open", run->path))
        context_fail(spill->context, "%s", spill->context->refusal.text);
    return VECTOR_PUSH(spill->all) = run;
}

static bool read_frame(struct spill *spill, struct spill_run *run) {
    char header[FRAME_HEADER];
    off_t at = (off_t)run->next;
    if (pread(run->file, header, sizeof header, at) != sizeof header ||
        frame_size(header) > run->end - run->next)
        return false;
    size_t size = (size_t)frame_size(header);
    weir_text body = {buffer_room(&run->frame, size + WEIR_PADDING), size};
    run->next += sizeof header + size;
    arena_free(&run->arena);
    run->unpacker = (struct unpacker){body, &spill->context->shaper, &run->arena};
    return pread(run->file, run->frame.data, size, at + FRAME_HEADER) == (ssize_t)size &&
           frame_is_sound(header, body);
}

/* Finds the run's next row that is this lane's and lies beyond `watermark`. */
static bool read_row(struct spill *spill, struct spill_run *run, int64_t watermark) {
    while (run->unpacker.rest.size || run->next < run->end) {
        bool sound = run->unpacker.rest.size || read_frame(spill, run);
        if (sound) {
            run->row.key = key_of(unpack_bytes(&run->unpacker));
            snapshot_read_row(&run->unpacker, &run->row.saved);
        }
        if (!sound || run->unpacker.damaged)
            return context_fail(spill->context, "%s is damaged or cannot be read", run->path);
        if (spill->groups[key_group(run->row.key)] && run->row.saved.held.row.time - 1 > watermark)
            return true;
    }
    release_frame(run);
    return false;
}

static void open_run(struct spill *spill, struct spill_run *run, int64_t watermark) {
    run->next = run->start;
    if (spill->context->status == WEIR_OK && read_row(spill, run, watermark)) {
        VECTOR_PUSH(spill->open) = run;
        runs_rise(spill->open.items, spill->open.count);
    }
}

const struct spilled_row *spill_peek(const struct spill *spill) {
    return spill->open.count ? &spill->open.items[0]->row : NULL;
}

void spill_advance(struct spill *spill) {
    if (!read_row(spill, spill->open.items[0], WEIR_TIME_START))
        spill->open.items[0] = spill->open.items[--spill->open.count];
    runs_sink(spill->open.items, spill->open.count);
}

static struct spill_run *newest_run(const struct spill *spill) {
    return spill->all.items[spill->all.count - 1];
}

void spill_begin_run(struct spill *spill) {
    struct spill_run *run = run_new(spill, weir_str(spill->name), O_RDWR | O_CREAT | O_TRUNC);
    spill->file = run->file;
    run->start = spill->size;
    VECTOR_PUSH(spill->runs) = run;
}

static void end_frame(struct spill *spill, size_t least_to_write) {
    struct context *context = spill->context;
    weir_buffer *out = &spill->packer.out;
    if (spill->frame_start)
        frame_end(out, spill->frame_start);
    spill->frame_start = 0;
    spill->packer = (struct packer){*out};
    if (out->size < least_to_write)
        return;
    if (!disk_write(spill->file, buffer_text(out), newest_run(spill)->path, &context->refusal))
        context_fail(context, "%s", context->refusal.text);
    spill->size += out->size;
    out->size = 0;
}

void spill_add(struct spill *spill, weir_text key, const struct held *held) {
    if (!spill->frame_start)
        spill->frame_start = frame_begin(&spill->packer.out);
    pack_bytes(&spill->packer, key);
    snapshot_write_row(&spill->packer, held);
    newest_run(spill)->last_time = held->public.row.time;
    if (spill->packer.out.size - spill->frame_start >= FRAME_SIZE)
        end_frame(spill, WRITE_SIZE);
}

void spill_end_run(struct spill *spill) {
    end_frame(spill, 0);
    newest_run(spill)->end = spill->size;
    open_run(spill, newest_run(spill), WEIR_TIME_START);
}

weir_value spill_save(const struct spill *spill, struct arena *arena, int64_t watermark) {
    weir_value *items = ARENA_NEW(arena, weir_value, spill->runs.count);
    size_t count = 0;
    for (size_t i = 0; i < spill->runs.count; i++) {
        const struct spill_run *run = spill->runs.items[i];
        if (run->last_time - 1 > watermark)
            items[count++] = RECORD(
                arena, {"file", value_string(run->name)}, {"start", weir_int((int64_t)run->start)},
                {"end", weir_int((int64_t)run->end)}, {"last", weir_int(run->last_time)});
    }
    return weir_array(items, count);
}

void spill_restore(struct spill *spill, weir_value runs, int64_t watermark, bool keeper) {
    for (size_t i = 0; i < runs.size; i++) {
        weir_value saved = runs.items[i];
        struct spill_run *run = run_new(spill, weir_bytes(value_member(saved, "file")), O_RDONLY);
        run->start = (uint64_t)value_member(saved, "start").integer;
        run->end = (uint64_t)value_member(saved, "end").integer;
        run->last_time = value_member(saved, "last").integer;
        if (keeper)
            VECTOR_PUSH(spill->runs) = run;
        open_run(spill, run, watermark);
    }
}

void spill_delete_files(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, SPILL_PREFIX, strlen(SPILL_PREFIX)) == 0) {
            char *path = formatted("%s/%s", folder, entry->d_name);
            unlink(path);
            free(path);
        }
    }
    closedir(listing);
}

#include "cluster/round.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "io/disk.h"
#include "store/frame.h"

/* Bytes that do not compress grow a little, and a shard's number and a postmark come before. */
enum {
    LARGEST_FRAME = 2 * LARGEST_MESSAGE
};

static struct problem *problem_of(const struct round_files *files) {
    return &context_of(files->host)->refusal;
}

static bool check(const struct round_files *files, bool done) {
    return done || context_fail(context_of(files->host), "%s", problem_of(files)->text);
}

static const char *path_of(const struct round_files *files, uint64_t number) {
    return arena_printf(context_of(files->host)->scratch, "%s/round-%" PRIu64,
                        weir_about(files->host)->folder, number);
}

static bool begin_draft(struct round_files *files) {
    files->draft = open(files->draft_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    files->draft_size = 0;
    return files->draft >= 0 || disk_failed(problem_of(files), "write", files->draft_path);
}

void round_files_open(struct round_files *files, weir_host *host,
                      const struct exchange_module *module) {
    const char *folder = weir_about(host)->folder;
    *files = (struct round_files){host, module,
                                  arena_printf(&context_of(host)->lasting, "%s.draft", folder), -1};
    check(files, disk_make_folder(folder, problem_of(files)) && begin_draft(files));
}

void round_files_close(struct round_files *files) {
    if (files->host && files->draft >= 0)
        close(files->draft);
    free(files->frame.out.data);
}

void round_add(struct round_files *files, size_t shard, struct postmark postmark, weir_text body) {
    weir_buffer *frame = &files->frame.out;
    frame->size = 0;
    size_t start = frame_begin(frame);
    pack_unsigned(&files->frame, shard);
    postmark_write(&files->frame, postmark);
    files->module->compress(frame, body);
    frame_end(frame, start);
    files->draft_size += frame->size;
    check(files,
          disk_write(files->draft, buffer_text(frame), files->draft_path, problem_of(files)));
}

void round_seal(struct round_files *files, uint64_t number) {
    const char *path = path_of(files, number), *folder = weir_about(files->host)->folder;
    if (!check(files, rename(files->draft_path, path) == 0 ||
                          disk_failed(problem_of(files), "write", path)))
        return;
    int listing = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (check(files, listing >= 0 || disk_failed(problem_of(files), "sync", folder))) {
        weir_sync(files->host, files->draft, path);
        weir_sync(files->host, listing, folder);
        close(listing);
    }
    close(files->draft);
    check(files, begin_draft(files));
}

/* Gives an empty body at the end. */
static bool read_frame(struct round_files *files, FILE *file, const char *path, weir_text *body) {
    char header[FRAME_HEADER];
    size_t got = fread(header, 1, sizeof header, file);
    *body = (weir_text){0};
    if (got == sizeof header && frame_size(header) <= LARGEST_FRAME) {
        files->frame.out.size = 0;
        char *room = buffer_room(&files->frame.out, frame_size(header));
        *body = (weir_text){room, fread(room, 1, frame_size(header), file)};
    }
    if (ferror(file))
        return disk_failed(problem_of(files), "read", path);
    return !got || (body->size && frame_is_sound(header, *body)) ||
           FAIL(problem_of(files), "%s is damaged", path);
}

bool round_publish(struct round_files *files, uint64_t number, message_publisher *publish,
                   void *data) {
    const char *path = path_of(files, number);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return check(files, errno == ENOENT || disk_failed(problem_of(files), "read", path));
    struct unpacker frame = {0};
    bool going;
    while ((going = check(files, read_frame(files, file, path, &frame.rest))) && frame.rest.size) {
        size_t shard = (size_t)unpack_unsigned(&frame);
        if (!(going = publish(data, shard, frame.rest)))
            break;
    }
    (void)fclose(file);
    if (going)
        unlink(path);
    return going;
}

/* Opening, writing and trimming a journal. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bytes.h"
#include "journal_block.h"

enum {
    BLOCK_SIZE = 128 * 1024
};

#ifndef SEGMENT_SIZE /* a test makes it tiny */
#define SEGMENT_SIZE (UINT64_C(16) * 1024 * 1024)
#endif

struct bookmark {
    uint64_t passed, note, checksum;
};

static bool is_same_part(const struct draft *draft, size_t index, weir_text part) {
    if (!part.data || !draft->last[index].at)
        return !part.data && !draft->last[index].at;
    return weir_text_equal(
        part, (weir_text){draft->bytes.data + draft->last[index].at, draft->last[index].size});
}

/* The rest of its header is filled in when it is appended. */
static void end_block(struct draft *draft, uint32_t flags) {
    struct block_header header = {
        .size = (uint32_t)(draft->bytes.size - draft->block - sizeof header),
        .count = draft->count,
        .format = BLOCK_FORMAT,
        .flags = flags,
    };
    memcpy(draft->bytes.data + draft->block, &header, sizeof header);
}

void draft_add(struct draft *draft, const struct message *message) {
    weir_buffer *bytes = &draft->bytes;
    if (!bytes->size || bytes->size - draft->block >= BLOCK_SIZE) {
        if (bytes->size)
            end_block(draft, 0);
        *draft = (struct draft){*bytes, bytes->size};
        bytes_room(bytes, sizeof(struct block_header));
        bytes->size += sizeof(struct block_header);
    }
    unsigned changes = message->tag == draft->tag ? 0 : NEW_TAG;
    for (size_t i = 0; i < MESSAGE_PARTS; i++)
        changes |= (unsigned)!is_same_part(draft, i, *message_part(message, i)) << i;
    bytes_add_number(bytes, changes);
    bytes_add_number(bytes, message->origin ^ draft->origin);
    if (changes & NEW_TAG)
        bytes_add_number(bytes, message->tag);
    for (size_t i = 0; i < MESSAGE_PARTS; i++) {
        if (!(changes >> i & 1))
            continue;
        weir_text part = *message_part(message, i);
        bytes_add_sized(bytes, part);
        draft->last[i].at = part.data ? bytes->size - part.size : 0;
        draft->last[i].size = part.size;
    }
    draft->origin = message->origin;
    draft->tag = message->tag;
    draft->count++;
}

const char *segment_name(const struct journal *journal, uint64_t first,
                         char name[SEGMENT_NAME_SIZE]) {
    (void)snprintf(name, SEGMENT_NAME_SIZE, "%s-%020" PRIu64, journal->name, first);
    return name;
}

bool journal_failed(const struct journal *journal, const char *action, const char *file) {
    weir_halt(journal->host, "cannot %s %s/%s: %s", action, weir_about(journal->host)->folder, file,
              errno ? strerror(errno) : "it is damaged");
    return false;
}

static struct segment newest_segment(struct journal *journal) {
    pthread_mutex_lock(&journal->lock);
    struct segment newest = journal->segments[journal->segment_count - 1];
    pthread_mutex_unlock(&journal->lock);
    return newest;
}

static bool newest_failed(struct journal *journal, const char *action) {
    char name[SEGMENT_NAME_SIZE];
    return journal_failed(journal, action,
                          segment_name(journal, newest_segment(journal).first, name));
}

static bool sync_one(struct journal *journal, int descriptor, const char *name, bool later) {
    if (descriptor >= 0 && later)
        return weir_sync(journal->host, descriptor, weir_about(journal->host)->folder) == WEIR_OK;
    return (descriptor >= 0 && fsync(descriptor) == 0) || journal_failed(journal, "sync", name);
}

/* Finds a full segment that is not yet synced, and counts it as that. */
static bool take_unsynced(struct journal *journal, uint64_t *first) {
    pthread_mutex_lock(&journal->lock);
    size_t next = 1;
    while (next < journal->segment_count && journal->segments[next].start <= journal->synced)
        next++;
    bool found = next < journal->segment_count;
    if (found) {
        *first = journal->segments[next - 1].first;
        journal->synced = journal->segments[next].start;
    }
    pthread_mutex_unlock(&journal->lock);
    return found;
}

/* Segments that have filled up are synced only now, so that appending never waits for the disk. */
static bool sync_all(struct journal *journal, bool later) {
    char name[SEGMENT_NAME_SIZE];
    for (uint64_t first; take_unsynced(journal, &first);) {
        int file =
            openat(journal->folder, segment_name(journal, first, name), O_RDONLY | O_CLOEXEC);
        bool is_passed = file < 0 && errno == ENOENT;
        bool synced = is_passed || sync_one(journal, file, name, later);
        if (file >= 0)
            close(file);
        if (!synced)
            return false;
    }
    uint64_t newest = newest_segment(journal).first;
    journal->synced = journal->size;
    bool has_new_name = journal->has_new_name;
    journal->has_new_name = false;
    return sync_one(journal, journal->newest, segment_name(journal, newest, name), later) &&
           (!has_new_name || sync_one(journal, journal->folder, "", later));
}

bool journal_sync(struct journal *journal) {
    return sync_all(journal, false);
}

bool journal_sync_later(struct journal *journal) {
    return sync_all(journal, true);
}

static void list_segment(struct journal *journal, struct segment segment) {
    pthread_mutex_lock(&journal->lock);
    journal->segments =
        reallocate(journal->segments, (journal->segment_count + 1) * sizeof segment);
    journal->segments[journal->segment_count++] = segment;
    pthread_mutex_unlock(&journal->lock);
}

static bool open_newest(struct journal *journal, uint64_t first) {
    char name[SEGMENT_NAME_SIZE];
    if (journal->newest >= 0)
        close(journal->newest);
    journal->newest = openat(journal->folder, segment_name(journal, first, name),
                             O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return journal->newest >= 0 || journal_failed(journal, "write", name);
}

/* The file comes first, since the reader may open it as soon as it is listed. */
static bool begin_segment(struct journal *journal) {
    if (!open_newest(journal, journal->end))
        return false;
    list_segment(journal, (struct segment){journal->end, journal->size});
    journal->has_new_name = true;
    return true;
}

static bool delete_segment(struct journal *journal, uint64_t first) {
    char name[SEGMENT_NAME_SIZE];
    return unlinkat(journal->folder, segment_name(journal, first, name), 0) == 0 ||
           journal_failed(journal, "delete", name);
}

/* Keeps the newest segment's whole blocks, up to message `end`, and makes that durable. */
static bool settle_newest(struct journal *journal, uint64_t end) {
    struct segment newest = newest_segment(journal);
    if (!open_newest(journal, newest.first))
        return false;
    uint64_t size = 0;
    struct block_header header;
    errno = 0;
    journal->end = newest.first;
    for (char *block; journal->end < end &&
                      (block = block_read(journal->newest, size, journal->end, &header));) {
        free(block);
        journal->end += header.count;
        size += sizeof header + header.size;
    }
    journal->size = newest.start + size;
    if (errno || ftruncate(journal->newest, (off_t)size) != 0)
        return newest_failed(journal, "read");
    journal->synced = newest.start;
    journal->has_new_name = true;
    return journal_sync(journal);
}

static bool open_folder(struct journal *journal) {
    const char *path = weir_about(journal->host)->folder;
    if ((mkdir(path, 0777) != 0 && errno != EEXIST) ||
        (journal->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return journal_failed(journal, "open", "");
    int parent = openat(journal->folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = (parent >= 0 && fsync(parent) == 0) || journal_failed(journal, "sync", "..");
    if (parent >= 0)
        close(parent);
    return synced;
}

static bool list_segments(struct journal *journal) {
    struct dirent **entries;
    int count = scandirat(journal->folder, ".", &entries, NULL, alphasort);
    if (count < 0)
        return journal_failed(journal, "read", "");
    for (int i = 0; i < count; i++) {
        const char *found = entries[i]->d_name, *digits = strrchr(found, '-');
        uint64_t first = digits ? strtoull(digits + 1, NULL, 10) : 0;
        char name[SEGMENT_NAME_SIZE];
        struct stat status;
        if (strcmp(found, segment_name(journal, first, name)) == 0 &&
            fstatat(journal->folder, found, &status, 0) == 0) {
            list_segment(journal, (struct segment){first, journal->size});
            journal->size += (uint64_t)status.st_size;
        }
        free(entries[i]);
    }
    free(entries);
    return true;
}

static const char *bookmark_name(const struct journal *journal, char name[SEGMENT_NAME_SIZE]) {
    (void)snprintf(name, SEGMENT_NAME_SIZE, "%s.passed", journal->name);
    return name;
}

static uint64_t bookmark_checksum(const struct bookmark *bookmark) {
    return htole64(XXH3_64bits(bookmark, offsetof(struct bookmark, checksum)));
}

static bool read_bookmark(struct journal *journal) {
    char name[SEGMENT_NAME_SIZE];
    struct bookmark bookmark = {0};
    journal->bookmark =
        openat(journal->folder, bookmark_name(journal, name), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (journal->bookmark < 0 || pread(journal->bookmark, &bookmark, sizeof bookmark, 0) < 0)
        return journal_failed(journal, "read", name);
    if (bookmark.checksum == bookmark_checksum(&bookmark)) {
        journal->passed = le64toh(bookmark.passed);
        journal->note = le64toh(bookmark.note);
    }
    return true;
}

static bool write_bookmark(struct journal *journal, uint64_t passed, uint64_t note, bool durably) {
    char name[SEGMENT_NAME_SIZE];
    struct bookmark bookmark = {htole64(journal->passed = passed), htole64(journal->note = note)};
    bookmark.checksum = bookmark_checksum(&bookmark);
    return (pwrite(journal->bookmark, &bookmark, sizeof bookmark, 0) == sizeof bookmark &&
            (!durably || fdatasync(journal->bookmark) == 0)) ||
           journal_failed(journal, "write", bookmark_name(journal, name));
}

bool journal_open(struct journal *journal, weir_host *host, const char *name) {
    *journal = (struct journal){host, name, -1, -1, -1};
    pthread_mutex_init(&journal->lock, NULL);
    if (!open_folder(journal) || !read_bookmark(journal) || !list_segments(journal))
        return false;
    if (!journal->segment_count)
        list_segment(journal, (struct segment){journal->passed});
    if (journal->passed < journal->segments->first)
        journal->passed = journal->segments->first;
    return settle_newest(journal, UINT64_MAX);
}

void journal_close(struct journal *journal) {
    if (!journal->host)
        return;
    /* What is done with need not stay on disk until the next run. */
    if (journal->newest >= 0 && journal->passed == journal->end &&
        journal->end > newest_segment(journal).first && begin_segment(journal) &&
        journal_sync(journal))
        journal_pass(journal, journal->passed, journal->note);
    const int descriptors[] = {journal->folder, journal->newest, journal->bookmark};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(journal->segments);
    journal->host = NULL;
}

/* Gives the number after the draft's last. */
static uint64_t seal_blocks(struct draft *draft, uint64_t first) {
    struct block_header header;
    for (size_t at = 0; at < draft->bytes.size; at += sizeof header + header.size) {
        char *block = draft->bytes.data + at;
        memcpy(&header, block, sizeof header);
        header.first = first;
        first += header.count;
        struct block_header stored = block_turned(header);
        memcpy(block, &stored, sizeof stored);
        stored.checksum = htole64(block_checksum(block, header.size));
        memcpy(block, &stored, sizeof stored);
    }
    return first;
}

bool journal_append(struct journal *journal, struct draft *draft, bool boundary) {
    if (!draft->bytes.size)
        return true;
    if (journal->size - newest_segment(journal).start >= SEGMENT_SIZE && !begin_segment(journal))
        return false;
    end_block(draft, boundary ? BLOCK_BOUNDARY : 0);
    uint64_t end = seal_blocks(draft, journal->end);
    weir_text bytes = bytes_text(&draft->bytes);
    draft->bytes.size = 0;
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = write(journal->newest, bytes.data + done, bytes.size - done);
        if (size < 0 && errno != EINTR)
            return newest_failed(journal, "write");
        done += size < 0 ? 0 : (size_t)size;
    }
    /* Only a hint, so that little is left for the sync, which reports any error. */
    if (bytes.size >= BLOCK_SIZE && !journal->is_fleeting)
        sync_file_range(journal->newest, 0, 0, SYNC_FILE_RANGE_WRITE);
    pthread_mutex_lock(&journal->lock);
    journal->end = end;
    journal->size += bytes.size;
    pthread_mutex_unlock(&journal->lock);
    return true;
}

bool journal_cut(struct journal *journal, uint64_t end) {
    while (journal->segment_count > 1 && newest_segment(journal).first > end)
        if (!delete_segment(journal, journal->segments[--journal->segment_count].first))
            return false;
    return settle_newest(journal, end);
}

bool journal_restart(struct journal *journal, uint64_t first) {
    while (journal->segment_count)
        if (!delete_segment(journal, journal->segments[--journal->segment_count].first))
            return false;
    journal->end = first;
    journal->synced = journal->size;
    return write_bookmark(journal, first, 0, true) && begin_segment(journal) &&
           journal_sync(journal);
}

bool journal_pass(struct journal *journal, uint64_t passed, uint64_t note) {
    return journal_note_passed(journal, passed, note) && journal_trim(journal);
}

bool journal_note_passed(struct journal *journal, uint64_t passed, uint64_t note) {
    return passed < journal->passed || write_bookmark(journal, passed, note, false);
}

bool journal_trim(struct journal *journal) {
    for (;;) {
        pthread_mutex_lock(&journal->lock);
        struct segment *segments = journal->segments, oldest = *segments;
        bool is_done = journal->segment_count > 1 && segments[1].first <= journal->passed;
        if (is_done)
            memmove(segments, segments + 1, --journal->segment_count * sizeof *segments);
        pthread_mutex_unlock(&journal->lock);
        if (!is_done || !delete_segment(journal, oldest.first))
            return !is_done;
    }
}

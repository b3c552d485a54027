/* A journal: numbered messages in files in a stage's folder. docs/checkpoints.md has the format.
 *
 * One thread appends and one reads, at the same time. A function that gives false has failed the
 * run with weir_halt().
 */
#ifndef SHARED_JOURNAL_H
#define SHARED_JOURNAL_H

#include <pthread.h>

#include "message.h"

enum {
    MESSAGE_PARTS = 6
};

/* Messages on their way into a journal. Zero is empty. */
struct draft {
    weir_buffer bytes; /* blocks, whose headers are finished when they are appended */
    size_t block;      /* where the last one starts */
    uint32_t count;    /* in that one */
    struct {
        size_t at, size; /* `at` is 0 for a part that is not there */
    } last[MESSAGE_PARTS];
    uint64_t origin, tag;
};

void draft_add(struct draft *draft, const struct message *message);

struct segment {
    uint64_t first; /* the number of its first message */
    uint64_t start; /* where it starts among all the bytes */
};

struct journal {
    weir_host *host; /* NULL while it is not open */
    const char *name;
    int folder, newest, bookmark;
    uint64_t synced;       /* the bytes before this place are durable */
    bool has_new_name;     /* and the folder is not */
    bool is_fleeting;      /* most of it is passed before it is synced; for its owner to set */
    uint64_t passed, note; /* as last given to journal_pass() */

    pthread_mutex_t lock; /* for the rest */
    struct segment *segments;
    size_t segment_count;
    uint64_t end, size; /* the next message's number, and its place among the bytes */
};

/* Opens or makes the journal of this name, and drops a block that a crash left half-written. */
bool journal_open(struct journal *journal, weir_host *host, const char *name);
void journal_close(struct journal *journal);

/* Appends and empties the draft. `boundary` marks its last message. */
bool journal_append(struct journal *journal, struct draft *draft, bool boundary);
/* Makes what was appended durable. */
bool journal_sync(struct journal *journal);
/* The same in a sink's prepare(), by way of weir_sync(). */
bool journal_sync_later(struct journal *journal);
/* Drops the messages from number `end` on, where an append ended. Before anything is read. */
bool journal_cut(struct journal *journal, uint64_t end);
/* Drops every message, and numbers the next one `first`. Before anything is read. */
bool journal_restart(struct journal *journal, uint64_t first);
/* The messages before `passed` are done with. After a power cut some may seem not to be. */
bool journal_pass(struct journal *journal, uint64_t passed, uint64_t note);
/* The same in two steps, since deleting takes a while: noting that, and deleting their files. */
bool journal_note_passed(struct journal *journal, uint64_t passed, uint64_t note);
bool journal_trim(struct journal *journal);

/* The place among all the bytes where it ends. */
uint64_t journal_size(struct journal *journal);

/* Reads a journal in order. Zero has no place yet. */
struct cursor {
    struct journal *journal;
    uint64_t next;  /* the number of the message that it gives next */
    uint64_t place; /* of the next block, among all the bytes */
    bool boundary;  /* the last message that it gave was marked */

    /* The rest is the cursor's own. */
    int file;
    struct segment segment;
    uint32_t left, flags; /* of the present block */
    weir_text rest;
    struct message message;
    weir_buffer blocks; /* pointers to those that it has read */
};

bool cursor_seek(struct cursor *cursor, struct journal *journal, uint64_t number);
/* The next message, which must have been appended; NULL on failure. Its bytes last until
 * cursor_release(). */
const struct message *cursor_next(struct cursor *cursor);
void cursor_release(struct cursor *cursor);
/* Where it stands, until the next release. */
size_t cursor_mark(const struct cursor *cursor);
/* Releases only the messages that it had given at a mark. */
void cursor_release_to(struct cursor *cursor, size_t mark);
void cursor_close(struct cursor *cursor);

#endif

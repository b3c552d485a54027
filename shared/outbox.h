/* The outbox, which makes a sink of anything that can take messages.
 *
 * Messages are numbered and staged on disk. Once a checkpoint has them, a thread hands them to the
 * connector's courier, again and again until it succeeds. So the pipeline runs on while the server
 * is away, and a message has the same number and bytes in every attempt. If the server can say how
 * many it has, delivery is exactly once. A sink's instance begins with an outbox, and its
 * descriptor has OUTBOX_SINK.
 */
#ifndef SHARED_OUTBOX_H
#define SHARED_OUTBOX_H

#include "journal.h"
#include "link.h"

struct parcel {
    struct message message;
    uint64_t number;
    bool refused;
};

/* The messages from `first` up to `end`, less those that an earlier attempt has refused; it may be
 * empty. Attempts that start at one message end at one, and never span a checkpoint. */
struct delivery {
    struct parcel *parcels;
    size_t count;
    uint64_t first, end;
};

/* How far delivery has come. */
struct receipt {
    uint64_t delivered; /* the number of the next message */
    uint64_t note;      /* the courier's own, 0 at first; kept with `delivered` */
};

/* Its functions run on the link's thread, with the instance as `self`. They may block, but must
 * return soon once the link is closing. One that gives false has called link_lost() or link_fail(),
 * unless the link is closing. */
struct courier {
    /* Optional. `receipt` has what this machine knows, which a crash may have left behind. A server
     * that keeps count under the outbox's `id` corrects it, and otherwise it stays as it is. */
    bool (*connect)(void *self, struct receipt *receipt);
    /* Sends each parcel, or refuses it with outbox_refuse(). It may change the receipt's note. */
    bool (*send)(void *self, struct delivery *delivery, struct receipt *receipt);
    /* Optional. Commits what send() has sent, with `end` as the count. Refusals are durable by now.
     */
    bool (*confirm)(void *self, const struct delivery *delivery);
    /* Optional. Follows every connect(), even one that failed. */
    void (*disconnect)(void *self);
    /* Optional. Runs about once a second while there is nothing to send. */
    bool (*keep_alive)(void *self);
    /* Optional, and runs like a callback of the sink: the record that a refused message was, in
     * scratch memory, or NULL to show its bytes. The default reads its JSON. */
    const weir_record *(*recall)(void *self, weir_host *host, const struct message *message);
    /* Optional, and runs in outbox_write() in place of message_address(). */
    bool (*address)(void *self, weir_host *host, const weir_row *row, struct message *message);

    /* Bodies follow each other in a stream, so each keeps its line end and has the format's header
     * as its preamble. Otherwise each is complete: header, row and no line end. */
    bool streams;
    /* Messages are sent without waiting for a checkpoint, as to a pipe. After a crash those since
     * the last one come again, under any number. */
    bool at_once;
};

/* Checkpointed. */
struct outbox_state {
    char id[33];
    uint64_t end, delivered, reported;
};

struct outbox {
    struct envelope envelope; /* options */
    int64_t max_backlog;
    int64_t most_messages, most_bytes; /* in a delivery; set them before outbox_open() */
    struct link link;
    /* 32 hex digits that no other stage, machine or fresh start has, and the same in every run. */
    char id[33];
    /* For the courier to read. A server that has a message from `sent_end` on is ahead of this
     * state. */
    uint64_t sent_end;
    atomic_bool has_connected; /* in this run */

    /* The rest is the outbox's own. */
    const struct courier *courier;
    bool keeps_records;  /* since a refused message's body would not tell what its record was */
    struct round *round; /* of the present session */
    struct journal journal, refusals;
    struct draft draft, refused;
    struct cursor reporter;
    weir_buffer body;
    weir_buffer skipped; /* the numbers of refused messages that are not yet passed */
    uint64_t skipped_end;
    int64_t stop_time;
    uint64_t stalled_at;  /* the `place` at which waiting for the courier was in vain */
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t change_came;
    uint64_t released, delivered, refusal_count;
    uint64_t place; /* of `delivered` among the journal's bytes */
    bool is_unlimited;
    /* Of refusals, where the stage may move: how many the courier waits for a checkpoint to copy,
     * how many the one being taken has, and how many the last has. */
    uint64_t to_copy, being_copied, copied;
};

/* Call it from configure(). */
weir_status outbox_configure(struct outbox *outbox, weir_host *host, weir_setup *setup,
                             const struct courier *courier);
/* Call it last in open(); it opens and starts the link. */
weir_status outbox_open(struct outbox *outbox, weir_host *host, const char *server);
/* Call it first in close(). */
void outbox_close(struct outbox *outbox);

/* For a sink with a process() or write() of its own: copies a message. False if the run has failed.
 */
bool outbox_add(struct outbox *outbox, weir_host *host, const struct message *message);

/* In send(): the server will never take this parcel, so it goes to `errors`, once. */
WEIR_PRINTF(3)
void outbox_refuse(struct outbox *outbox, struct parcel *parcel, const char *format, ...);

/* In send(), when there is only the server to wait for: spends that time on reading the next
 * delivery and on deleting the files of earlier ones. False if the run has failed. */
bool outbox_work_ahead(struct outbox *outbox);

/* In a courier: the server waits for this very pipeline, which `max_backlog` must therefore not
 * hold up until the server works again. */
void outbox_lift_limit(struct outbox *outbox);

#define OUTBOX_OPTIONS                                                                             \
    WEIR_OPTION(struct outbox, max_backlog, SIZE, .fallback = "256MB", .min = 1,                   \
                .help = "How much may wait on disk for the server before the pipeline is held up")

/* Add WEIR_TRANSACTIONAL if the server keeps count, and otherwise give a caveat. A formatted sink
 * adds `.write = outbox_write`. */
#define OUTBOX_SINK                                                                                \
    .kind = WEIR_SINK, .state = {sizeof(struct outbox_state)}, .prepare = outbox_prepare,          \
    .commit = outbox_commit, .flush = outbox_flush

weir_status outbox_write(void *self, weir_host *host, const weir_encoded *encoded);
weir_status outbox_prepare(void *self, weir_host *host, bool last, weir_value *token);
weir_status outbox_commit(void *self, weir_host *host, weir_value token);
weir_status outbox_flush(void *self, weir_host *host);

#endif

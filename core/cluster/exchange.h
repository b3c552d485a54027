/* All that a cluster asks of JetStream. It is a module of its own, so that only a cluster needs
 * nats.c. Any thread may call it. */
#ifndef CLUSTER_EXCHANGE_H
#define CLUSTER_EXCHANGE_H

#include "base/buffer.h"
#include "base/problem.h"

#define EXCHANGE_MODULE_FILE "cluster.module"
#define EXCHANGE_MODULE_SYMBOL "weir_exchange_module"

/* The most bytes in a message. A server takes 1 MB unless it is told otherwise. */
enum {
    LARGEST_MESSAGE = 512 * 1024
};

enum verb {
    VERB_CREATE,   /* the stream, for `subject`, unless it is there; or sets its `max_bytes` */
    VERB_DROP,     /* the stream */
    VERB_STREAMS,  /* lists those that take `subject`, a line each */
    VERB_SUBJECTS, /* lists those that the stream has and that match `subject` */
    VERB_APPEND,   /* sets `sequence` */
    VERB_SWAP,     /* the same, if that is the sequence of the subject's last message, or 0 */
    VERB_LAST,     /* asks the leader for the subject's last message, and sets `sequence` */
    VERB_GET,      /* asks the leader for the message at `sequence` */
    VERB_NEXT,     /* asks any replica for the subject's first from `sequence` on, and sets that */
    VERB_TRIM,     /* removes the subject's messages before `sequence`; all for 0 or 1 */
    VERB_ERASE,    /* the message at `sequence` */
};

struct stream_terms {
    bool keeps_last;   /* of each subject, as a key-value bucket does */
    int64_t max_age;   /* 0 for no limit */
    int64_t max_bytes; /* the same; beyond it, messages are turned away */
    int replicas;      /* 0 for three, or one on a lone server */
};

struct request {
    enum verb verb;
    const char *stream, *subject; /* VERB_TRIM needs no subject */
    uint64_t sequence;
    weir_text bytes;
    weir_buffer *answer; /* is added to */
    struct stream_terms terms;
};

enum reply {
    REPLY_DONE,
    REPLY_ABSENT,   /* there is no such stream or message */
    REPLY_CONFLICT, /* a swap has lost, or an earlier try of it has won */
    REPLY_FULL,     /* this and the rest with the problem */
    REPLY_SILENT,   /* it may or may not have been done, and is worth another try */
    REPLY_REFUSED,
};

/* Hears broadcasts on a thread of the library's. `hear` may be NULL. */
struct listener {
    const char *subject;
    void (*hear)(void *data, weir_text bytes);
    void *data;
};

struct exchange;

struct exchange_module {
    /* `urls` are separated by commas. It connects on first use. The listener is borrowed. */
    struct exchange *(*open)(const char *urls, const struct listener *listener,
                             struct problem *problem);
    void (*close)(struct exchange *exchange);
    enum reply (*ask)(struct exchange *exchange, struct request *request, int64_t timeout,
                      struct problem *problem);
    /* To those who listen now. It is not stored, and may be lost. */
    void (*broadcast)(struct exchange *exchange, const char *subject, weir_text bytes);
    /* Adds the answers of all servers, a line each, until they fall silent. */
    enum reply (*poll)(struct exchange *exchange, const char *subject, weir_buffer *answers,
                       struct problem *problem);
    /* Has the next call connect anew, to any of the servers. */
    void (*hang_up)(struct exchange *exchange);

    /* A byte costs the servers far more than compressing it does. These add to `out`. The second
     * gives false unless the bytes are from the first, of LARGEST_MESSAGE at most. */
    void (*compress)(weir_buffer *out, weir_text bytes);
    bool (*expand)(weir_buffer *out, weir_text bytes);
};

#endif

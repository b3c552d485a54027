/* One pipeline's place in JetStream: the names there, and requests that are tried until they are
 * answered. docs/cluster-format.md lists what it holds. */
#ifndef CLUSTER_DEPOT_H
#define CLUSTER_DEPOT_H

#include <stdatomic.h>

#include "base/log.h"
#include "base/units.h"
#include "cluster/exchange.h"
#include "record/value.h"

/* A worker that has not been heard from for so long has lost its tasks. */
#define LEASE (5 * SECOND)

enum bucket {
    BUCKET_WORKERS, /* each one's lease, under its id */
    BUCKET_STATE,   /* the charter, and each task's manifest */
    BUCKET_COUNT,
};

/* It does not change once it is open, so threads share it. */
struct depot {
    const struct exchange_module *module;
    struct exchange *exchange;
    struct arena arena;
    const char *pipeline;
    const char *server;                         /* for messages, with no password */
    const char *prefix;                         /* of its streams' names and subjects */
    const char *buckets[BUCKET_COUNT], *pieces; /* streams */
    struct listener listener;
};

/* `listener`, less its subject, gets depot_broadcast()'s. Follow it with depot_close(), whatever it
 * returns. */
bool depot_open(struct depot *depot, const char *urls, const char *pipeline,
                struct listener listener, struct problem *problem);
void depot_close(struct depot *depot);
void depot_broadcast(const struct depot *depot, weir_text bytes);

/* Any name as one word of a subject, a key or a stream's name. */
const char *depot_word(struct arena *arena, const char *name);

/* One thread's way to the depot. Set the first three. */
struct caller {
    const struct depot *depot;
    int64_t patience;           /* with each request; may be NEVER */
    const atomic_bool *gave_up; /* ends the patience; may be NULL */
    struct problem problem;     /* which names the server */
    bool is_unheard;            /* that problem is silence, and may pass */
};

/* Tries again while the reply is REPLY_SILENT. */
enum reply caller_ask(struct caller *caller, struct request *request);
/* The same, where anything but REPLY_DONE is a problem. */
bool caller_demand(struct caller *caller, struct request *request);
/* Waits a moment before another try. False if it has given up. */
bool caller_pause(struct caller *caller);

/* Makes the buckets and the stream of pieces, where they are missing. */
bool depot_create(struct caller *caller, int replicas);
/* Deletes the pieces and the buffers. */
bool depot_drop_streams(struct caller *caller);
/* Deletes all that the pipeline has in JetStream. */
bool depot_destroy(struct caller *caller);

/* A value in a bucket. Its revision is 0, and the value null, if there is none. */
struct document {
    weir_value value;
    uint64_t revision;
};

bool depot_get(struct caller *caller, enum bucket bucket, const char *key, struct arena *arena,
               struct document *document);
bool depot_put(struct caller *caller, enum bucket bucket, const char *key, weir_value value);
/* Puts the document's value if the key still has its revision, and then sets that. Of two who swap
 * in equal values, both may be told that they have won. Gives REPLY_DONE, REPLY_CONFLICT or, with
 * the problem, REPLY_REFUSED. */
enum reply depot_swap(struct caller *caller, enum bucket bucket, const char *key,
                      struct document *document);
bool depot_remove(struct caller *caller, enum bucket bucket, const char *key);
/* An array of the bucket's keys, sorted. */
bool depot_keys(struct caller *caller, enum bucket bucket, struct arena *arena, weir_value *keys);

#endif

/* The write-ahead spool, which makes a source of anything that cannot be read twice.
 *
 * The connector adds what arrives, from any thread, and acknowledges it once it is stored. The
 * pipeline reads it from disk, and it is deleted once a checkpoint has it. A source's instance
 * begins with a spool, and its descriptor has SPOOL_SOURCE.
 */
#ifndef SHARED_SPOOL_H
#define SHARED_SPOOL_H

#include "journal.h"
#include "link.h"

/* The most bytes for one spool_add_bytes(). */
enum {
    SPOOL_PIECE = 64 * 1024
};

struct spool {
    struct envelope envelope; /* options */
    int64_t max_backlog;
    struct link link; /* for the connector's own thread */
    /* Optional, and runs in read(): takes each stored message in place of message_emit(). */
    void (*emit)(void *self, weir_host *host, const struct message *message);

    /* The rest is the spool's own. */
    struct journal journal;
    struct cursor cursor;
    const struct message *peeked;
    void (*changed)(void *self);
    pthread_t writer;
    pthread_mutex_t lock;
    pthread_cond_t added_came, change_came;
    struct draft draft;
    uint64_t added, stored, taken, streams;
    uint64_t backlog; /* bytes that are added and not read */
    bool running;
};

/* Call it from configure(). */
weir_status spool_configure(struct spool *spool, weir_host *host);
/* Call it from open(); it opens the link too. `changed` may be NULL. It runs, on any thread and
 * with no lock held, when more is stored or a full spool has room again. */
weir_status spool_open(struct spool *spool, weir_host *host, const char *server,
                       void (*changed)(void *self));
/* Call it from close(). It closes the link, and then stores what was added. `changed` does not run
 * after it, and no thread may add any more. */
void spool_close(struct spool *spool);

/* Copies a message, which the format will read as a whole input. Gives a ticket. Never waits. */
uint64_t spool_add(struct spool *spool, const struct message *message);

/* A stream, such as a connection, brings bytes that may end inside a record. One that is still open
 * when the run stops is broken by the next run. */
uint64_t spool_new_stream(struct spool *spool);
/* `label` names the stream in messages. */
uint64_t spool_add_bytes(struct spool *spool, uint64_t stream, const char *label, weir_text bytes);
/* The last bytes of a `broken` one are not taken for a whole record. */
uint64_t spool_end_stream(struct spool *spool, uint64_t stream, bool broken);

/* The greatest ticket whose message would survive a power cut, with all before it. */
uint64_t spool_stored(struct spool *spool);
/* Whether the pipeline is `max_backlog` behind, so that the connector should take no more. */
bool spool_is_full(struct spool *spool);
/* Waits until a ticket is stored and the spool is not full. False if the link closes first. */
bool spool_wait(struct spool *spool, uint64_t ticket);

#define SPOOL_OPTIONS                                                                              \
    WEIR_OPTION(struct spool, max_backlog, SIZE, .fallback = "256MB", .min = 1,                    \
                .help = "How much may wait on disk for the pipeline before no more is taken")

#define SPOOL_TRAITS (WEIR_FORMATTED | WEIR_ENDLESS | WEIR_REPLAYS | WEIR_FORGETS)
#define SPOOL_SOURCE                                                                               \
    .kind = WEIR_SOURCE,                                                                           \
    .state = {sizeof(struct spool_state), spool_save, spool_load, spool_drop}, .read = spool_read, \
    .drain = spool_drain, .prepare = spool_prepare, .commit = spool_commit

/* For SPOOL_SOURCE. */
struct spool_state {
    uint64_t next;
    weir_buffer streams;
};

weir_value spool_save(void *self, weir_host *host, void *state);
weir_status spool_load(void *self, weir_host *host, void *state, weir_value saved);
void spool_drop(void *self, weir_host *host, void *state);
weir_status spool_read(void *self, weir_host *host);
weir_status spool_drain(void *self, weir_host *host);
weir_status spool_prepare(void *self, weir_host *host, bool last, weir_value *token);
weir_status spool_commit(void *self, weir_host *host, weir_value token);

#endif

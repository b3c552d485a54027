#include "spool.h"

#include <inttypes.h>

#include "bytes.h"

/* A message's tag. Stream N has 2N for its bytes, and 2N + 1 for its end, which has a body
 * unless the stream broke. */
enum {
    TAG_MESSAGE,
    TAG_NEW_RUN, /* ends every stream */
};

/* For one read(). */
enum {
    MOST_MESSAGES = 2048,
    MOST_BYTES = 128 * 1024,
};

/* Milliseconds for which a sync is put off while bytes pour in, so that the disk has work
 * meanwhile. */
enum {
    LONGEST_POUR = 20
};

struct open_stream {
    uint64_t tag, partition;
};

weir_status spool_configure(struct spool *spool, weir_host *host) {
    if (weir_given(host, "follow") && !weir_about(host)->endless)
        return weir_mistake(host, "follow", "this source has no end, so it always follows");
    return envelope_configure(&spool->envelope, host);
}

static void announce_change(struct spool *spool) {
    pthread_cond_broadcast(&spool->change_came);
    if (spool->changed)
        spool->changed(spool);
}

static bool is_pouring(struct spool *spool) {
    pthread_mutex_lock(&spool->lock);
    bool pouring = spool->draft.bytes.size >= SPOOL_PIECE;
    pthread_mutex_unlock(&spool->lock);
    return pouring;
}

/* All that was added during one sync shares the next. */
static void *store(void *data) {
    struct spool *spool = data;
    struct draft taken = {0};
    for (int64_t synced_at = 0;;) {
        pthread_mutex_lock(&spool->lock);
        while (spool->running && !spool->draft.bytes.size)
            pthread_cond_wait(&spool->added_came, &spool->lock);
        struct draft spare = taken;
        taken = spool->draft;
        spool->draft = spare;
        pthread_mutex_unlock(&spool->lock);
        if (!taken.bytes.size || !journal_append(&spool->journal, &taken, false))
            break;
        if (is_pouring(spool) && steady_time() - synced_at < LONGEST_POUR)
            continue;
        if (!journal_sync(&spool->journal))
            break;
        synced_at = steady_time();
        pthread_mutex_lock(&spool->lock);
        spool->stored = spool->journal.end;
        weir_note_backlog(spool->journal.host, spool->stored - spool->taken);
        pthread_mutex_unlock(&spool->lock);
        weir_wake(spool->journal.host);
        announce_change(spool);
    }
    bytes_free(&taken.bytes);
    return NULL;
}

/* The checkpoint and the journal disagree if one of them is from a backup. */
static bool find_place(struct spool *spool, weir_host *host, struct spool_state *state) {
    struct journal *journal = &spool->journal;
    if (weir_about(host)->resumed && state->next < journal->passed)
        weir_log(host, WEIR_WARNING,
                 "%" PRIu64 " messages that came after this checkpoint are no longer stored",
                 journal->passed - state->next);
    if (state->next < journal->passed)
        state->next = journal->passed;
    return (state->next <= journal->end || journal_restart(journal, state->next)) &&
           cursor_seek(&spool->cursor, journal, state->next);
}

weir_status spool_open(struct spool *spool, weir_host *host, const char *server,
                       void (*changed)(void *self)) {
    struct journal *journal = &spool->journal;
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->added_came, NULL);
    pthread_cond_init(&spool->change_came, NULL);
    draft_add(&spool->draft, &(struct message){.tag = TAG_NEW_RUN});
    if (link_open(&spool->link, host, server) != WEIR_OK || !journal_open(journal, host, "spool") ||
        !find_place(spool, host, weir_state(host)) ||
        !journal_append(journal, &spool->draft, false) || !journal_sync(journal))
        return WEIR_FATAL;
    spool->changed = changed;
    spool->added = spool->stored = journal->end;
    spool->taken = spool->cursor.next;
    spool->backlog = journal->size - spool->cursor.place;
    spool->running = true;
    int error = pthread_create(&spool->writer, NULL, store, spool);
    if (!error)
        return WEIR_OK;
    spool->running = false;
    return weir_fail(host, "cannot start a thread: %s", strerror(error));
}

/* Ends the link's thread, and then stores what it has added. */
static void seal(struct spool *spool) {
    bool was_running = spool->running;
    link_interrupt(&spool->link);
    if (was_running) {
        pthread_mutex_lock(&spool->lock);
        pthread_cond_broadcast(&spool->change_came);
        pthread_mutex_unlock(&spool->lock);
    }
    link_join(&spool->link);
    if (was_running) {
        pthread_mutex_lock(&spool->lock);
        spool->running = false;
        pthread_cond_signal(&spool->added_came);
        pthread_mutex_unlock(&spool->lock);
        pthread_join(spool->writer, NULL);
    }
}

void spool_close(struct spool *spool) {
    seal(spool);
    link_close(&spool->link);
    cursor_close(&spool->cursor);
    journal_close(&spool->journal);
    bytes_free(&spool->draft.bytes);
}

static uint64_t add(struct spool *spool, const struct message *message) {
    pthread_mutex_lock(&spool->lock);
    size_t size = spool->draft.bytes.size;
    draft_add(&spool->draft, message);
    spool->backlog += spool->draft.bytes.size - size;
    uint64_t ticket = ++spool->added;
    if (!size)
        pthread_cond_signal(&spool->added_came);
    pthread_mutex_unlock(&spool->lock);
    return ticket;
}

uint64_t spool_add(struct spool *spool, const struct message *message) {
    return add(spool,
               &(struct message){message->body, message->topic, message->key, message->headers});
}

uint64_t spool_new_stream(struct spool *spool) {
    pthread_mutex_lock(&spool->lock);
    uint64_t stream = ++spool->streams;
    pthread_mutex_unlock(&spool->lock);
    return stream;
}

uint64_t spool_add_bytes(struct spool *spool, uint64_t stream, const char *label, weir_text bytes) {
    /* The label keeps its NUL. */
    return add(spool, &(struct message){bytes, {label, strlen(label) + 1}, .tag = 2 * stream});
}

uint64_t spool_end_stream(struct spool *spool, uint64_t stream, bool broken) {
    weir_text body = broken ? (weir_text){0} : weir_str("");
    return add(spool, &(struct message){body, .tag = 2 * stream + 1});
}

uint64_t spool_stored(struct spool *spool) {
    pthread_mutex_lock(&spool->lock);
    uint64_t stored = spool->stored;
    pthread_mutex_unlock(&spool->lock);
    return stored;
}

/* Under the lock. */
static bool is_full(const struct spool *spool) {
    return spool->backlog > (uint64_t)spool->max_backlog;
}

bool spool_is_full(struct spool *spool) {
    pthread_mutex_lock(&spool->lock);
    bool full = is_full(spool);
    pthread_mutex_unlock(&spool->lock);
    return full;
}

bool spool_wait(struct spool *spool, uint64_t ticket) {
    pthread_mutex_lock(&spool->lock);
    bool ready;
    while (!(ready = spool->stored >= ticket && !is_full(spool)) && !spool->link.closing)
        pthread_cond_wait(&spool->change_came, &spool->lock);
    pthread_mutex_unlock(&spool->lock);
    return ready;
}

static size_t stream_count(const struct spool_state *state) {
    return state->streams.size / sizeof(struct open_stream);
}

weir_value spool_save(void *self, weir_host *host, void *data) {
    const struct spool_state *state = data;
    const struct open_stream *streams = (const struct open_stream *)state->streams.data;
    size_t count = stream_count(state);
    weir_value *items = weir_scratch(host, (2 * count + 1) * sizeof *items);
    items[0] = weir_int((int64_t)state->next);
    for (size_t i = 0; i < count; i++) {
        items[2 * i + 1] = weir_int((int64_t)streams[i].tag);
        items[2 * i + 2] = weir_int((int64_t)streams[i].partition);
    }
    return weir_array(items, 2 * count + 1);
}

static void note_stream(struct spool_state *state, struct open_stream stream) {
    bytes_add(&state->streams, (weir_text){(const char *)&stream, sizeof stream});
}

weir_status spool_load(void *self, weir_host *host, void *data, weir_value saved) {
    struct spool_state *state = data;
    state->next = (uint64_t)saved.items[0].integer;
    for (size_t i = 1; i + 1 < saved.size; i += 2)
        note_stream(state, (struct open_stream){(uint64_t)saved.items[i].integer,
                                                (uint64_t)saved.items[i + 1].integer});
    return WEIR_OK;
}

void spool_drop(void *self, weir_host *host, void *state) {
    bytes_free(&((struct spool_state *)state)->streams);
}

/* The next message if it is stored, and otherwise NULL. It is taken by consume(). */
static const struct message *peek(struct spool *spool, uint64_t stored) {
    if (!spool->peeked && spool->cursor.next < stored)
        spool->peeked = cursor_next(&spool->cursor);
    return spool->peeked;
}

static void consume(struct spool *spool, struct spool_state *state) {
    spool->peeked = NULL;
    state->next++;
}

static void read_messages(struct spool *spool, weir_host *host, struct spool_state *state,
                          uint64_t stored) {
    const struct message *message;
    for (size_t count = 0, size = 0; count < MOST_MESSAGES && size < MOST_BYTES &&
                                     (message = peek(spool, stored)) && message->tag == TAG_MESSAGE;
         count++) {
        if (spool->emit)
            spool->emit(spool, host, message);
        else
            message_emit(&spool->envelope, host, 0, 0, message);
        size += message->body.size;
        consume(spool, state);
    }
}

static struct open_stream *find_stream(const struct spool_state *state, uint64_t tag) {
    struct open_stream *streams = (struct open_stream *)state->streams.data;
    for (size_t i = stream_count(state); i-- > 0;)
        if (tag == TAG_NEW_RUN || streams[i].tag == (tag & ~UINT64_C(1)))
            return &streams[i];
    return NULL;
}

static void read_bytes(struct spool *spool, weir_host *host, struct spool_state *state,
                       uint64_t stored) {
    const struct message *message = spool->peeked;
    const struct open_stream *known = find_stream(state, message->tag);
    struct open_stream stream =
        known ? *known
              : (struct open_stream){message->tag, weir_connection_open(host, message->topic.data)};
    if (!known)
        note_stream(state, stream);
    size_t capacity, size = 0;
    char *room = weir_partition_buffer(host, (uint32_t)stream.partition, &capacity);
    while ((message = peek(spool, stored)) && message->tag == stream.tag &&
           message->body.size <= capacity - size) {
        if (message->body.size)
            memcpy(room + size, message->body.data, message->body.size);
        size += message->body.size;
        consume(spool, state);
    }
    weir_partition_filled(host, (uint32_t)stream.partition, size);
}

/* One read() may close only one partition, so a new run takes one for each. */
static void end_stream(struct spool *spool, weir_host *host, struct spool_state *state) {
    struct open_stream *stream = find_stream(state, spool->peeked->tag);
    bool broken = !spool->peeked->body.data;
    if (!stream || spool->peeked->tag != TAG_NEW_RUN)
        consume(spool, state);
    if (!stream)
        return;
    (broken ? weir_partition_break : weir_partition_close)(host, (uint32_t)stream->partition);
    state->streams.size -= sizeof *stream;
    memmove(stream, state->streams.data + state->streams.size, sizeof *stream);
}

weir_status spool_read(void *self, weir_host *host) {
    struct spool *spool = self;
    struct spool_state *state = weir_state(host);
    uint64_t stored = spool_stored(spool), place = spool->cursor.place;
    const struct message *message = peek(spool, stored);
    if (!message)
        return WEIR_WAIT;
    if (message->tag == TAG_MESSAGE)
        read_messages(spool, host, state, stored);
    else if (message->tag % 2)
        end_stream(spool, host, state);
    else
        read_bytes(spool, host, state, stored);
    cursor_release(&spool->cursor);

    pthread_mutex_lock(&spool->lock);
    bool was_full = is_full(spool);
    spool->backlog -= spool->cursor.place - place;
    spool->taken = state->next;
    weir_note_backlog(host, spool->stored - spool->taken);
    bool has_room_again = was_full && !is_full(spool);
    pthread_mutex_unlock(&spool->lock);
    if (has_room_again)
        announce_change(spool);
    return state->next < stored ? WEIR_OK : WEIR_WAIT;
}

weir_status spool_drain(void *self, weir_host *host) {
    seal(self);
    return spool_read(self, host);
}

weir_status spool_prepare(void *self, weir_host *host, bool last, weir_value *token) {
    *token = weir_int((int64_t)((const struct spool_state *)weir_state(host))->next);
    return WEIR_OK;
}

weir_status spool_commit(void *self, weir_host *host, weir_value token) {
    struct spool *spool = self;
    return journal_pass(&spool->journal, (uint64_t)token.integer, 0) ? WEIR_OK : WEIR_FATAL;
}

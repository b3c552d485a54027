/* The source. Its link's thread gathers messages into batches, and read() takes one at a time. The
 * checkpoint holds the position after the last batch taken; the server holds nothing. */
#include <inttypes.h>
#include <stdio.h>

#include "consumer.h"
#include "headers.h"
#include "plugin.h"
#include "shared/bytes.h"
#include "shared/message.h"
#include "subject.h"

enum {
    BATCH_BYTES = 256 * 1024,
    WATCH_INTERVAL = 1000, /* milliseconds */
};

/* Times are the server's, in nanoseconds. */
struct position {
    int64_t created;    /* of the stream; 0 before it was first seen */
    uint64_t next;      /* the sequence to read; 0 for the first that is stored after `last_time` */
    int64_t last_time;  /* of the last message read */
    uint64_t holes_end; /* a stream first seen with holes ended here; those are no loss of ours */
    uint64_t end;       /* where the reading stops */
};

/* Checkpointed. */
struct source_state {
    struct position position;
    uint32_t partition;
};

struct batch {
    char loss[512];       /* what went missing before these messages, or empty */
    weir_buffer messages; /* each has its sequence, body, subject and headers */
    struct position after;
    bool ends;
};

struct source {
    struct client client; /* options */
    struct envelope envelope;
    bool endless;
    struct link link;

    /* The link's thread's. `gathering.after` is how far it has come. */
    struct batch gathering;
    weir_buffer headers;
    bool filters;       /* it does not read all subjects, so gaps are usual */
    uint64_t first_gap; /* since `watched`; 0 for none */
    int64_t watched;
    bool warned;

    pthread_mutex_t lock;
    pthread_cond_t taken;
    struct batch ready; /* read()'s while `is_ready`, and otherwise the link's thread's */
    bool is_ready;
};

static const weir_option options[] = {
    CLIENT_OPTIONS(offsetof(struct source, client), WEIR_DEFINES_STATE,
                   "The subject to read, which may have wildcards (default: the whole stream)"),
    ENVELOPE_OPTION(offsetof(struct source, envelope), "subject_field", topic_field,
                    "A field to put each message's subject in"),
    ENVELOPE_OPTION(offsetof(struct source, envelope), "headers_field", headers_field,
                    "A field to put each message's headers in"),
    {0},
};

/* Gives read() what has been gathered, once it has taken the batch before. */
static bool hand_over(struct source *source) {
    pthread_mutex_lock(&source->lock);
    while (source->is_ready && !source->link.closing)
        pthread_cond_wait(&source->taken, &source->lock);
    bool has_room = !source->is_ready;
    if (has_room) {
        struct batch next = {.messages = source->ready.messages, .after = source->gathering.after};
        next.messages.size = 0;
        source->ready = source->gathering;
        source->gathering = next;
        source->is_ready = true;
    }
    pthread_mutex_unlock(&source->lock);
    weir_wake(source->link.host);
    return has_room;
}

/* Begins a batch with a loss, which thus reaches `errors` once, as its position moves on. */
WEIR_PRINTF(2) static bool note_loss(struct source *source, const char *format, ...) {
    struct batch *batch = &source->gathering;
    if ((*batch->loss || batch->messages.size) && !hand_over(source))
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(batch->loss, sizeof batch->loss, format, arguments);
    va_end(arguments);
    return true;
}

/* The messages from the position up to `end` are gone. */
static bool skip_removed(struct source *source, uint64_t end) {
    struct position *position = &source->gathering.after;
    if (!note_loss(source,
                   "messages %" PRIu64 " to %" PRIu64
                   " were removed from the stream %s before they were read%s",
                   position->next, end - 1, stream_name(&source->client),
                   source->filters ? "; some may have matched the subject" : ""))
        return false;
    position->next = end;
    return true;
}

/* A server may give the same stream another time of creation, so its messages must confirm that. */
static bool is_replaced(const struct position *position, const jsStreamInfo *info) {
    const jsStreamState *state = &info->State;
    return info->Created != position->created &&
           (state->LastSeq + 1 < position->next || state->FirstSeq >= position->next ||
            !state->Msgs || state->FirstTime > position->last_time);
}

static struct position start_of(const jsStreamInfo *info) {
    const jsStreamState *state = &info->State;
    uint64_t end = state->LastSeq + 1;
    return (struct position){.created = info->Created,
                             .next = state->Msgs ? state->FirstSeq : end,
                             .holes_end = state->NumDeleted ? end : 0};
}

/* Fits the position to the stream as it is now. */
static bool find_place(struct source *source) {
    const jsStreamInfo *info = source->client.info;
    struct position *position = &source->gathering.after;
    const char *name = stream_name(&source->client);
    if (position->created && is_replaced(position, info)) {
        if (!note_loss(source,
                       "the stream %s was deleted and made again, so any messages after %" PRIu64
                       " are lost; reading the new one from its start",
                       name, position->next ? position->next - 1 : 0))
            return false;
        position->created = 0;
    }
    if (!position->created)
        *position = start_of(info);
    position->created = info->Created;
    if (source->endless)
        position->end = UINT64_MAX;
    else if (!position->end || position->end > info->State.LastSeq)
        position->end = info->State.LastSeq + 1;

    if (position->next > info->State.LastSeq + 1) {
        if (!note_loss(source, "the stream %s has lost messages, and no longer reaches %" PRIu64,
                       name, position->next - 1))
            return false;
        position->next = 0; /* since their sequences are given out again */
    }
    if (position->next && position->next < info->State.FirstSeq)
        return skip_removed(source, info->State.FirstSeq);
    return true;
}

static bool reads_every_subject(const struct client *client) {
    const jsStreamConfig *config = client->info->Config;
    if (!client->subject)
        return true;
    for (int i = 0; i < config->SubjectsLen; i++)
        if (!pattern_covers(client->subject, config->Subjects[i]))
            return false;
    return !config->Mirror && !config->SourcesLen;
}

/* With a filter, a gap can only hide a loss if the stream's start has passed it. */
static bool watch_start(struct source *source) {
    struct client *client = &source->client;
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    natsStatus status =
        js_GetStreamInfo(&info, client->jetstream, stream_name(client), NULL, &code);
    if (status == NATS_OK && info->State.FirstSeq > source->first_gap)
        weir_log(source->link.host, WEIR_WARNING,
                 "the stream %s removes messages as fast as they are read; some between %" PRIu64
                 " and %" PRIu64 " may have been missed",
                 stream_name(client), source->first_gap, info->State.FirstSeq - 1);
    jsStreamInfo_Destroy(info);
    source->first_gap = 0;
    source->watched = steady_time();
    return client_check(client, status, code);
}

/* Moves the position on to where the server has come. */
static bool advance(struct source *source, uint64_t sequence) {
    struct position *position = &source->gathering.after;
    if (sequence <= position->next)
        return true;
    if (position->next && sequence > position->holes_end) {
        if (!source->filters)
            return skip_removed(source, sequence);
        if (!source->first_gap)
            source->first_gap = position->next;
    }
    position->next = sequence;
    return true;
}

static weir_text headers_of(struct source *source, natsMsg *message) {
    source->headers.size = 0;
    if (!headers_read(message, &source->headers) && !source->warned) {
        source->warned = true;
        weir_log(source->link.host, WEIR_WARNING,
                 "message %" PRIu64
                 " has an empty or malformed header, so its headers are left out",
                 source->gathering.after.next);
    }
    return source->headers.size ? bytes_text(&source->headers) : (weir_text){0};
}

static void gather(struct source *source, const struct arrival *arrival) {
    struct batch *batch = &source->gathering;
    natsMsg *message = arrival->message;
    weir_text body = {natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)}, none = {0};
    bytes_add_number(&batch->messages, arrival->sequence);
    bytes_add_sized(&batch->messages, body);
    bytes_add_sized(&batch->messages,
                    source->envelope.topic_field ? weir_str(natsMsg_GetSubject(message)) : none);
    bytes_add_sized(&batch->messages,
                    source->envelope.headers_field ? headers_of(source, message) : none);
    batch->after.next = arrival->sequence + 1;
    batch->after.last_time = arrival->time;
}

static bool take_arrival(struct source *source, struct consumer *consumer) {
    struct arrival arrival;
    if (!consumer_next(consumer, &arrival))
        return false;
    uint64_t end = source->gathering.after.end;
    bool well = advance(source, arrival.sequence < end ? arrival.sequence : end);
    /* A replica that lags starts at its own end, which may be before the position. */
    if (well && arrival.message && arrival.sequence < end &&
        arrival.sequence == source->gathering.after.next)
        gather(source, &arrival);
    natsMsg_Destroy(arrival.message);
    return well;
}

static void read_stream(struct source *source, struct consumer *consumer) {
    struct batch *batch = &source->gathering;
    uint64_t told = batch->after.next;
    for (size_t waiting = 0;;) {
        bool ends = batch->after.next >= batch->after.end;
        if (ends || !waiting || batch->messages.size >= BATCH_BYTES) {
            if (source->first_gap && (ends || steady_time() - source->watched >= WATCH_INTERVAL) &&
                !watch_start(source))
                return;
            batch->ends = ends;
            if ((ends || told != batch->after.next) && !hand_over(source))
                return;
            told = batch->after.next;
            waiting = consumer_waiting(consumer);
        }
        if (ends) {
            link_interrupt(&source->link);
            return;
        }
        if (!take_arrival(source, consumer))
            return;
        waiting -= waiting > 0;
    }
}

static bool prepare_to_read(struct source *source) {
    struct client *client = &source->client;
    if (!client_connect(client))
        return false;
    if (!stream_keeps_messages(client))
        return link_fail(&source->link,
                         "the stream %s drops what has been read, so it could not be read again "
                         "after a crash; its retention must be \"limits\"",
                         stream_name(client));
    source->filters = !reads_every_subject(client);
    source->first_gap = 0;
    return find_place(source) && hand_over(source);
}

static void run_session(void *self) {
    struct source *source = self;
    const struct position *position = &source->gathering.after;
    struct consumer consumer = {0};
    if (prepare_to_read(source) &&
        consumer_open(&consumer, &source->client,
                      (struct reading){position->next, position->last_time, source->client.subject,
                                       .headers_only = false})) {
        link_up(&source->link);
        read_stream(source, &consumer);
    }
    if (source->gathering.messages.size || *source->gathering.loss)
        hand_over(source);
    consumer_close(&consumer);
    client_disconnect(&source->client);
}

static void emit_batch(const struct source *source, weir_host *host, struct source_state *state) {
    const struct batch *batch = &source->ready;
    if (*batch->loss) {
        weir_log(host, WEIR_WARNING, "%s", batch->loss);
        weir_reject(host, NULL, "%s", batch->loss);
    }
    for (weir_text rest = bytes_text(&batch->messages); rest.size;) {
        uint64_t sequence = bytes_take_number(&rest);
        struct message message = {.body = bytes_take_sized(&rest)};
        message.topic = bytes_take_sized(&rest);
        message.headers = bytes_take_sized(&rest);
        message_emit(&source->envelope, host, state->partition, sequence, &message);
    }
    state->position = batch->after;
    weir_moved(host);
    if (!source->endless)
        weir_progress(host, batch->after.next, batch->after.end);
}

static weir_status read_batch(void *self, weir_host *host) {
    struct source *source = self;
    pthread_mutex_lock(&source->lock);
    bool is_ready = source->is_ready;
    pthread_mutex_unlock(&source->lock);
    if (!is_ready)
        return WEIR_WAIT;

    emit_batch(source, host, weir_state(host));
    weir_status status = source->ready.ends ? WEIR_DONE : WEIR_OK;
    pthread_mutex_lock(&source->lock);
    source->is_ready = false;
    pthread_cond_signal(&source->taken);
    pthread_mutex_unlock(&source->lock);
    return status;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct source *source = self;
    pthread_mutex_init(&source->lock, NULL);
    pthread_cond_init(&source->taken, NULL);
    source->endless = !weir_given(host, "follow") || weir_about(host)->endless;
    if (source->endless)
        setup->traits |= WEIR_ENDLESS;
    if (client_configure(&source->client, host) != WEIR_OK)
        return WEIR_FATAL;
    return envelope_configure(&source->envelope, host);
}

static weir_status open_source(void *self, weir_host *host) {
    struct source *source = self;
    struct client *client = &source->client;
    if (client_open(client, host, &source->link) != WEIR_OK ||
        link_open(&source->link, host, client->url.items[0].text) != WEIR_OK)
        return WEIR_FATAL;
    struct source_state *state = weir_state(host);
    if (!state->partition)
        state->partition =
            weir_partition_open(host, client->stream ? client->stream : client->subject);
    source->gathering.after = state->position;
    link_start(&source->link, run_session, source);
    return WEIR_OK;
}

static void close_source(void *self, weir_host *host) {
    struct source *source = self;
    if (source->link.host) {
        link_interrupt(&source->link);
        pthread_mutex_lock(&source->lock);
        pthread_cond_signal(&source->taken);
        pthread_mutex_unlock(&source->lock);
    }
    link_close(&source->link);
    client_close(&source->client);
    bytes_free(&source->gathering.messages);
    bytes_free(&source->ready.messages);
    bytes_free(&source->headers);
    pthread_cond_destroy(&source->taken);
    pthread_mutex_destroy(&source->lock);
}

const weir_plugin nats_source = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_FORMATTED | WEIR_REPLAYS,
    .name = "nats",
    .summary = "Reads a NATS JetStream stream, exactly once",
    .options = options,
    .self_size = sizeof(struct source),
    .state = {.size = sizeof(struct source_state)},
    .configure = configure,
    .open = open_source,
    .close = close_source,
    .read = read_batch,
};

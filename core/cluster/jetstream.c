/* The exchange, on nats.c. */
#include <nats/nats.h>
#include <pthread.h>
#include <semaphore.h>
#include <zstd.h>

#include "cluster/exchange.h"
#include "shared/nats_reason.h"

/* In milliseconds. */
enum {
    CONNECT_TIMEOUT = 1000,
    WRITE_TIMEOUT = 5000,
    PING_INTERVAL = 1000,
    POLL_SILENCE = 250,
};

enum {
    MOST_PINGS_OUT = 3,
    USUAL_REPLICAS = 3,
    COMPRESSION_LEVEL = 1,
    NANOS_PER_MILLI = 1000000,
};

typedef VECTOR(char *) text_list;

/* One connection. It lasts until the calls that use it have returned. */
struct line {
    size_t users; /* under the exchange's lock */
    natsConnection *connection;
    jsCtx *jetstream;
    natsSubscription *subscription;
    sem_t listener_left;
    const struct listener *listener;
    pthread_mutex_t lock;
    text_list written; /* the streams that are known to have had a message; under that lock */
};

struct exchange {
    const struct listener *listener;
    pthread_mutex_t lock; /* for the rest */
    natsOptions *settings;
    text_list urls; /* those given, and those that the servers have told of */
    struct line *line;
};

static enum reply judge(natsStatus status, jsErrCode code, struct problem *problem) {
    if (status == NATS_OK)
        return REPLY_DONE;
    const char *reason = reason_of_nats(status);
    problem_set(problem, "%s", reason);
    if (status == NATS_NO_RESPONDERS) {
        problem_set(problem, "JetStream is off, or has no leader");
        return REPLY_SILENT;
    }
    if (status == NATS_NOT_FOUND || code == JSSequenceNotFoundErr || code == JSStreamNotFoundErr)
        return REPLY_ABSENT;
    switch (code) {
    case JSStreamWrongLastSequenceErr:
        return REPLY_CONFLICT;
    case JSStreamStoreFailedErr:
        return REPLY_FULL;
    case JSNotEnabledForAccountErr:
    case JSStorageResourcesExceededErr:
    case JSStreamInvalidConfig:
    case JSStreamMsgDeleteFailed:
    case JSStreamNameExistErr:
    case JSStreamReplicasNotSupportedErr:
    case JSStreamSubjectOverlapErr:
        return REPLY_REFUSED;
    default:
        break;
    }
    bool lasts = status == NATS_CONNECTION_AUTH_FAILED || status == NATS_MAX_PAYLOAD ||
                 status == NATS_SECURE_CONNECTION_WANTED || status == NATS_INVALID_ARG ||
                 (status == NATS_SSL_ERROR && strstr(reason, "cert"));
    return lasts ? REPLY_REFUSED : REPLY_SILENT;
}

static bool list_has(const text_list *list, weir_text text) {
    for (size_t i = 0; i < list->count; i++)
        if (weir_text_equal(text, weir_str(list->items[i])))
            return true;
    return false;
}

static void list_add(text_list *list, weir_text text) {
    if (!list_has(list, text))
        VECTOR_PUSH(*list) = allocated(strndup(text.data, text.size));
}

static void list_free(text_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free((void *)list->items);
}

static void on_message(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                       void *data) {
    const struct listener *listener = ((struct line *)data)->listener;
    listener->hear(listener->data,
                   (weir_text){natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)});
    natsMsg_Destroy(message);
}

static void on_last_message(void *data) {
    sem_post(&((struct line *)data)->listener_left);
}

static void line_free(struct line *line) {
    natsConnection_Close(line->connection);
    while (line->subscription && sem_wait(&line->listener_left) != 0)
        continue;
    natsSubscription_Destroy(line->subscription);
    jsCtx_Destroy(line->jetstream);
    natsConnection_Destroy(line->connection);
    list_free(&line->written);
    free(line);
}

static natsStatus line_listen(struct line *line) {
    natsSubscription *subscription = NULL;
    natsStatus status = natsConnection_Subscribe(&subscription, line->connection,
                                                 line->listener->subject, on_message, line);
    if (status == NATS_OK)
        status = natsSubscription_SetOnCompleteCB(subscription, on_last_message, line);
    if (status == NATS_OK)
        line->subscription = subscription;
    else
        natsSubscription_Destroy(subscription);
    return status;
}

/* The servers that one tells of are reached as it was: with its scheme and login. */
static void learn_servers(struct exchange *exchange, natsConnection *connection) {
    char **servers = NULL;
    int count = 0;
    if (natsConnection_GetDiscoveredServers(connection, &servers, &count) != NATS_OK)
        return;
    const char *first = exchange->urls.items[0], *scheme = strstr(first, "://"),
               *login = strrchr(first, '@');
    int prefix = (int)((login ? login + 1 : scheme ? scheme + 3 : first) - first);
    for (int i = 0; i < count; i++) {
        char *url = formatted("%.*s%s", prefix, first, strrchr(servers[i], '/') + 1);
        list_add(&exchange->urls, weir_str(url));
        free(url);
        free(servers[i]);
    }
    free((void *)servers);
}

/* Under the lock. */
static natsStatus dial(struct exchange *exchange) {
    struct line *line = NEW(struct line);
    *line = (struct line){1, .listener = exchange->listener};
    pthread_mutex_init(&line->lock, NULL);
    sem_init(&line->listener_left, 0, 0);
    natsStatus status = natsOptions_SetServers(
        exchange->settings, (const char **)exchange->urls.items, (int)exchange->urls.count);
    if (status == NATS_OK)
        status = natsConnection_Connect(&line->connection, exchange->settings);
    if (status == NATS_OK)
        status = natsConnection_JetStream(&line->jetstream, line->connection, NULL);
    if (status == NATS_OK && line->listener && line->listener->hear)
        status = line_listen(line);
    if (status != NATS_OK) {
        line_free(line);
        return status;
    }
    learn_servers(exchange, line->connection);
    exchange->line = line;
    return NATS_OK;
}

static void put_down(struct exchange *exchange, struct line *line) {
    pthread_mutex_lock(&exchange->lock);
    bool was_last = line && !--line->users;
    pthread_mutex_unlock(&exchange->lock);
    if (was_last)
        line_free(line);
}

/* Hangs up `line`, or with NULL whichever is in use. */
static void drop_line(struct exchange *exchange, struct line *line) {
    pthread_mutex_lock(&exchange->lock);
    struct line *dropped = !line || line == exchange->line ? exchange->line : NULL;
    if (dropped)
        exchange->line = NULL;
    pthread_mutex_unlock(&exchange->lock);
    put_down(exchange, dropped);
}

static void hang_up(struct exchange *exchange) {
    drop_line(exchange, NULL);
}

static natsStatus pick_up(struct exchange *exchange, struct line **line) {
    pthread_mutex_lock(&exchange->lock);
    natsStatus status = exchange->line ? NATS_OK : dial(exchange);
    if ((*line = exchange->line))
        (*line)->users++;
    pthread_mutex_unlock(&exchange->lock);
    return status;
}

/* Judges a call, and gives its line back. A server that forbids something says so apart. */
static enum reply finish(struct exchange *exchange, struct line *line, natsStatus status,
                         jsErrCode code, struct problem *problem) {
    enum reply reply = judge(status, code, problem);
    const char *text;
    if (line && reply == REPLY_SILENT &&
        natsConnection_GetLastError(line->connection, &text) == NATS_NOT_PERMITTED) {
        natsConnection_Close(line->connection);
        problem_set(problem, "%s", text);
        reply = REPLY_REFUSED;
    }
    if (line && natsConnection_IsClosed(line->connection))
        drop_line(exchange, line);
    put_down(exchange, line);
    return reply;
}

static natsStatus add_stream(jsCtx *jetstream, const struct request *request, jsOptions *options,
                             jsErrCode *code) {
    const struct stream_terms *terms = &request->terms;
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = request->stream;
    config.Subjects = (const char *[]){request->subject};
    config.SubjectsLen = 1;
    config.MaxMsgsPerSubject = terms->keeps_last ? 1 : -1;
    config.MaxAge = terms->max_age * NANOS_PER_MILLI;
    config.MaxBytes = terms->max_bytes ? terms->max_bytes : -1;
    config.Discard = js_DiscardNew;
    config.AllowDirect = true;
    config.Replicas = terms->replicas ? terms->replicas : USUAL_REPLICAS;
    natsStatus status = js_AddStream(NULL, jetstream, &config, options, code);
    if (*code != JSStreamReplicasNotSupportedErr || terms->replicas)
        return status;
    config.Replicas = 1;
    return js_AddStream(NULL, jetstream, &config, options, code);
}

static natsStatus create(jsCtx *jetstream, const struct request *request, jsOptions *options,
                         jsErrCode *code) {
    jsStreamInfo *info = NULL;
    natsStatus status = js_GetStreamInfo(&info, jetstream, request->stream, options, code);
    if (status == NATS_NOT_FOUND) {
        status = add_stream(jetstream, request, options, code);
        /* Another worker may have made it meanwhile, and then it overlaps with itself. */
        bool clashes = *code == JSStreamSubjectOverlapErr || *code == JSStreamNameExistErr;
        if (!clashes ||
            js_GetStreamInfo(&info, jetstream, request->stream, options, NULL) != NATS_OK)
            return status;
        status = NATS_OK;
    }
    if (status == NATS_OK && request->terms.max_bytes &&
        info->Config->MaxBytes != request->terms.max_bytes) {
        info->Config->MaxBytes = request->terms.max_bytes;
        status = js_UpdateStream(NULL, jetstream, info->Config, options, code);
    }
    jsStreamInfo_Destroy(info);
    return status;
}

static natsStatus list_streams(jsCtx *jetstream, struct request *request, jsOptions *options,
                               jsErrCode *code) {
    jsStreamNamesList *names = NULL;
    options->Stream.Info.SubjectsFilter = request->subject;
    natsStatus status = js_StreamNames(&names, jetstream, options, code);
    for (int i = 0; status == NATS_OK && i < names->Count; i++)
        buffer_printf(request->answer, "%s\n", names->List[i]);
    jsStreamNamesList_Destroy(names);
    return status;
}

static natsStatus list_subjects(jsCtx *jetstream, struct request *request, jsOptions *options,
                                jsErrCode *code) {
    jsStreamInfo *info = NULL;
    options->Stream.Info.SubjectsFilter = request->subject;
    natsStatus status = js_GetStreamInfo(&info, jetstream, request->stream, options, code);
    const jsStreamStateSubjects *subjects = status == NATS_OK ? info->State.Subjects : NULL;
    for (int i = 0; subjects && i < subjects->Count; i++)
        buffer_printf(request->answer, "%s\n", subjects->List[i].Subject);
    jsStreamInfo_Destroy(info);
    return status;
}

static natsStatus append(jsCtx *jetstream, struct request *request, int64_t timeout,
                         jsErrCode *code) {
    bool swaps = request->verb == VERB_SWAP;
    jsPubOptions options = {timeout, .ExpectLastSubjectSeq = swaps ? request->sequence : 0,
                            .ExpectNoMessage = swaps && !request->sequence};
    jsPubAck *receipt = NULL;
    natsStatus status = js_Publish(&receipt, jetstream, request->subject, request->bytes.data,
                                   (int)request->bytes.size, &options, code);
    if (status == NATS_OK)
        request->sequence = receipt->Sequence;
    jsPubAck_Destroy(receipt);
    return status;
}

static natsStatus fetch(jsCtx *jetstream, struct request *request, jsOptions *options,
                        jsErrCode *code) {
    natsMsg *message = NULL;
    natsStatus status;
    if (request->verb == VERB_LAST)
        status =
            js_GetLastMsg(&message, jetstream, request->stream, request->subject, options, code);
    else if (request->verb == VERB_GET)
        status = js_GetMsg(&message, jetstream, request->stream, request->sequence, options, code);
    else
        status = js_DirectGetMsg(&message, jetstream, request->stream, options,
                                 &(jsDirectGetMsgOptions){request->sequence, request->subject});
    if (status == NATS_OK) {
        request->sequence = natsMsg_GetSequence(message);
        buffer_add(request->answer,
                   (weir_text){natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)});
    }
    natsMsg_Destroy(message);
    return status;
}

static natsStatus perform(jsCtx *jetstream, struct request *request, int64_t timeout,
                          jsErrCode *code) {
    jsOptions options = {.Wait = timeout};
    switch (request->verb) {
    case VERB_CREATE:
        return create(jetstream, request, &options, code);
    case VERB_DROP:
        return js_DeleteStream(jetstream, request->stream, &options, code);
    case VERB_STREAMS:
        return list_streams(jetstream, request, &options, code);
    case VERB_SUBJECTS:
        return list_subjects(jetstream, request, &options, code);
    case VERB_APPEND:
    case VERB_SWAP:
        return append(jetstream, request, timeout, code);
    case VERB_LAST:
    case VERB_GET:
    case VERB_NEXT:
        return fetch(jetstream, request, &options, code);
    case VERB_TRIM:
        options.Stream.Purge.Subject = request->subject;
        options.Stream.Purge.Sequence = request->sequence;
        return js_PurgeStream(jetstream, request->stream, &options, code);
    default:
        return js_DeleteMsg(jetstream, request->stream, request->sequence, &options, code);
    }
}

/* nats-server 2.9 crashes if a stream is read while another client is making it. So one is read
 * only once it has had a message; until then there is nothing to find. */
static natsStatus check_written(struct line *line, const char *stream, int64_t timeout,
                                jsErrCode *code) {
    pthread_mutex_lock(&line->lock);
    bool is_written = list_has(&line->written, weir_str(stream));
    pthread_mutex_unlock(&line->lock);
    if (is_written)
        return NATS_OK;
    jsStreamInfo *info = NULL;
    natsStatus status =
        js_GetStreamInfo(&info, line->jetstream, stream, &(jsOptions){.Wait = timeout}, code);
    if (status == NATS_OK && !info->State.LastSeq)
        status = NATS_NOT_FOUND;
    jsStreamInfo_Destroy(info);
    pthread_mutex_lock(&line->lock);
    if (status == NATS_OK)
        list_add(&line->written, weir_str(stream));
    pthread_mutex_unlock(&line->lock);
    return status;
}

static enum reply ask(struct exchange *exchange, struct request *request, int64_t timeout,
                      struct problem *problem) {
    struct line *line;
    jsErrCode code = 0;
    natsStatus status = pick_up(exchange, &line);
    enum verb verb = request->verb;
    if (line && (verb == VERB_SUBJECTS || verb == VERB_LAST || verb == VERB_GET))
        status = check_written(line, request->stream, timeout, &code);
    if (status == NATS_OK)
        status = perform(line->jetstream, request, timeout, &code);
    return finish(exchange, line, status, code, problem);
}

static void broadcast(struct exchange *exchange, const char *subject, weir_text bytes) {
    struct line *line;
    natsStatus status = pick_up(exchange, &line);
    if (line)
        status = natsConnection_Publish(line->connection, subject, bytes.data, (int)bytes.size);
    finish(exchange, line, status, 0, &(struct problem){""});
}

static natsStatus gather_answers(natsConnection *connection, const char *subject,
                                 weir_buffer *answers) {
    natsInbox *inbox = NULL;
    natsSubscription *subscription = NULL;
    natsStatus status = natsInbox_Create(&inbox);
    if (status == NATS_OK)
        status = natsConnection_SubscribeSync(&subscription, connection, inbox);
    if (status == NATS_OK)
        status = natsConnection_PublishRequestString(connection, subject, inbox, "");
    for (natsMsg *message;
         status == NATS_OK &&
         natsSubscription_NextMsg(&message, subscription, POLL_SILENCE) == NATS_OK;) {
        for (const char *at = natsMsg_GetData(message); at && *at; at++)
            buffer_add_byte(answers, (char)(*at == '\n' ? ' ' : *at));
        buffer_add_byte(answers, '\n');
        natsMsg_Destroy(message);
    }
    natsSubscription_Destroy(subscription);
    natsInbox_Destroy(inbox);
    return status;
}

static enum reply poll_servers(struct exchange *exchange, const char *subject, weir_buffer *answers,
                               struct problem *problem) {
    struct line *line;
    natsStatus status = pick_up(exchange, &line);
    if (line)
        status = gather_answers(line->connection, subject, answers);
    return finish(exchange, line, status, 0, problem);
}

/* Without a handler the library prints. finish() asks for the error instead. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
                         natsStatus status, void *data) {
}

/* The variables are those of the `nats` command. */
static natsStatus set_login(natsOptions *settings, const char *urls) {
    const char *credentials = getenv("NATS_CREDS"), *authority = getenv("NATS_CA"),
               *certificate = getenv("NATS_CERT");
    natsStatus status =
        natsOptions_SetSecure(settings, authority || certificate || strstr(urls, "tls://"));
    if (status == NATS_OK && credentials)
        status = natsOptions_SetUserCredentialsFromFiles(settings, credentials, NULL);
    if (status == NATS_OK && authority)
        status = natsOptions_LoadCATrustedCertificates(settings, authority);
    if (status == NATS_OK && certificate)
        status = natsOptions_LoadCertificatesChain(settings, certificate, getenv("NATS_KEY"));
    return status;
}

static void close_exchange(struct exchange *exchange) {
    hang_up(exchange);
    natsOptions_Destroy(exchange->settings);
    list_free(&exchange->urls);
    free(exchange);
}

static struct exchange *open_exchange(const char *urls, const struct listener *listener,
                                      struct problem *problem) {
    struct exchange *exchange = NEW(struct exchange);
    exchange->listener = listener;
    pthread_mutex_init(&exchange->lock, NULL);
    for (const char *at = urls; *at; at += *at == ',') {
        size_t size = strcspn(at, ",");
        list_add(&exchange->urls, (weir_text){at, size});
        at += size;
    }
    natsStatus status = natsOptions_Create(&exchange->settings);
    if (status == NATS_OK)
        status = set_login(exchange->settings, urls);
    if (judge(status, 0, problem) != REPLY_DONE) {
        close_exchange(exchange);
        return NULL;
    }
    natsOptions_SetName(exchange->settings, "weir worker");
    natsOptions_SetAllowReconnect(exchange->settings, false);
    natsOptions_SetTimeout(exchange->settings, CONNECT_TIMEOUT);
    natsOptions_SetWriteDeadline(exchange->settings, WRITE_TIMEOUT);
    natsOptions_SetPingInterval(exchange->settings, PING_INTERVAL);
    natsOptions_SetMaxPingsOut(exchange->settings, MOST_PINGS_OUT);
    natsOptions_SetSendAsap(exchange->settings, true);
    natsOptions_SetErrorHandler(exchange->settings, ignore_error, NULL);
    return exchange;
}

/* With room for the worst case, it can fail only for lack of memory. */
static void compress(weir_buffer *out, weir_text bytes) {
    size_t room = ZSTD_compressBound(bytes.size);
    char *start = buffer_room(out, room);
    size_t size = ZSTD_compress(start, room, bytes.data, bytes.size, COMPRESSION_LEVEL);
    buffer_wrote(out, allocated(ZSTD_isError(size) ? NULL : start + size));
}

static bool expand(weir_buffer *out, weir_text bytes) {
    unsigned long long size = ZSTD_getFrameContentSize(bytes.data, bytes.size);
    if (size > LARGEST_MESSAGE ||
        ZSTD_decompress(buffer_room(out, size), size, bytes.data, bytes.size) != size)
        return false;
    out->size += size;
    return true;
}

__attribute__((visibility("default"))) const struct exchange_module weir_exchange_module = {
    open_exchange, close_exchange, ask, broadcast, poll_servers, hang_up, compress, expand,
};

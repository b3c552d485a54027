#include "cluster/depot.h"

#include <ctype.h>
#include <poll.h>

#include "base/text.h"
#include "io/clock.h"
#include "plugin/native.h"
#include "record/pack.h"

/* In milliseconds. */
enum {
    CALL_TIMEOUT = 2000,
    RETRY_PAUSE = 50,
};

enum {
    LONGEST_WORD = 48,
    LARGEST_DOCUMENT = 1000 * 1000,
};

#define BUCKET_PREFIX "KV_"

/* A name that needs changes gets its hash, so that no two become one. */
const char *depot_word(struct arena *arena, const char *name) {
    char *word = arena_printf(arena, "%.*s", LONGEST_WORD, name);
    for (char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '-';
    return *word && strcmp(word, name) == 0
               ? word
               : arena_printf(arena, "%s-%08x", word, (unsigned)text_hash(weir_str(name)));
}

static const char *first_server(struct arena *arena, const char *urls) {
    char *first = arena_printf(arena, "%.*s", (int)strcspn(urls, ","), urls);
    const char *login = strrchr(first, '@'), *scheme = strstr(first, "://");
    return login ? login + 1 : scheme ? scheme + 3 : first;
}

bool depot_open(struct depot *depot, const char *urls, const char *pipeline,
                struct listener listener, struct problem *problem) {
    *depot = (struct depot){.listener = listener};
    struct arena *arena = &depot->arena;
    depot->pipeline = arena_string(arena, weir_str(pipeline));
    depot->server = first_server(arena, urls);
    depot->prefix = arena_printf(arena, "weir_%s", depot_word(arena, pipeline));
    depot->buckets[BUCKET_WORKERS] = arena_printf(arena, BUCKET_PREFIX "%s_workers", depot->prefix);
    depot->buckets[BUCKET_STATE] = arena_printf(arena, BUCKET_PREFIX "%s_state", depot->prefix);
    depot->pieces = arena_printf(arena, "%s_pieces", depot->prefix);
    depot->listener.subject = arena_printf(arena, "%s.ticks", depot->prefix);
    depot->module = native_module(EXCHANGE_MODULE_FILE, EXCHANGE_MODULE_SYMBOL, problem);
    if (!depot->module)
        return FAIL(problem, "a cluster needs the package weir-cluster, or a build with nats.c: %s",
                    problem->text);
    depot->exchange = depot->module->open(urls, &depot->listener, problem);
    return depot->exchange || FAIL(problem, "%s: %s", depot->server, problem->text);
}

void depot_close(struct depot *depot) {
    if (depot->exchange)
        depot->module->close(depot->exchange);
    arena_free(&depot->arena);
}

void depot_broadcast(const struct depot *depot, weir_text bytes) {
    depot->module->broadcast(depot->exchange, depot->listener.subject, bytes);
}

bool caller_pause(struct caller *caller) {
    if (caller->gave_up && *caller->gave_up)
        return false;
    poll(NULL, 0, RETRY_PAUSE);
    return true;
}

enum reply caller_ask(struct caller *caller, struct request *request) {
    const struct depot *depot = caller->depot;
    int64_t deadline = time_plus(clock_steady(), caller->patience);
    struct problem problem = {"the request was given up"};
    enum reply reply = REPLY_SILENT;
    while (!(caller->gave_up && *caller->gave_up)) {
        reply = depot->module->ask(depot->exchange, request,
                                   LESSER(caller->patience, (int64_t)CALL_TIMEOUT), &problem);
        if (reply != REPLY_SILENT || clock_steady() >= deadline || !caller_pause(caller))
            break;
    }
    caller->is_unheard = reply == REPLY_SILENT;
    if (reply != REPLY_DONE)
        problem_set(&caller->problem, "JetStream at %s%s%s: %s", depot->server,
                    request->stream ? ", stream " : "", request->stream ? request->stream : "",
                    problem.text);
    return reply;
}

bool caller_demand(struct caller *caller, struct request *request) {
    return caller_ask(caller, request) == REPLY_DONE;
}

static const char *subject_of(struct arena *arena, const struct depot *depot, enum bucket bucket,
                              const char *key) {
    return arena_printf(arena, "$KV.%s.%s", depot->buckets[bucket] + strlen(BUCKET_PREFIX), key);
}

bool depot_create(struct caller *caller, int replicas) {
    const struct depot *depot = caller->depot;
    struct arena arena = {0};
    struct request requests[] = {
        {VERB_CREATE, depot->buckets[BUCKET_STATE], subject_of(&arena, depot, BUCKET_STATE, ">"),
         .terms = {true, .replicas = replicas}},
        {VERB_CREATE, depot->buckets[BUCKET_WORKERS],
         subject_of(&arena, depot, BUCKET_WORKERS, ">"),
         .terms = {true, LEASE, .replicas = replicas}},
        {VERB_CREATE, depot->pieces, arena_printf(&arena, "%s.pieces.>", depot->prefix),
         .terms.replicas = replicas},
    };
    bool made = true;
    for (size_t i = 0; made && i < COUNT_OF(requests); i++)
        made = caller_demand(caller, &requests[i]);
    arena_free(&arena);
    return made;
}

/* Gives the lines of the answer, with none for a stream that is not there. */
static bool list(struct caller *caller, struct request request, size_t skipped, struct arena *arena,
                 weir_value *lines) {
    weir_buffer answer = {0};
    request.answer = &answer;
    enum reply reply = caller_ask(caller, &request);
    char *text = arena_string(arena, buffer_text(&answer));
    weir_value *items = ARENA_NEW(arena, weir_value, text_count_lines(weir_str(text)) + 1);
    size_t count = 0;
    for (const char *line; (line = strsep(&text, "\n")) && *line;)
        items[count++] = value_string(line + skipped);
    *lines = weir_array(items, count);
    free(answer.data);
    return reply <= REPLY_ABSENT;
}

static bool drop(struct caller *caller, const char *stream) {
    return caller_ask(caller, &(struct request){VERB_DROP, stream}) <= REPLY_ABSENT;
}

bool depot_drop_streams(struct caller *caller) {
    const struct depot *depot = caller->depot;
    struct arena arena = {0};
    weir_value streams;
    struct request request = {VERB_STREAMS, NULL, arena_printf(&arena, "%s.>", depot->prefix)};
    bool done = list(caller, request, 0, &arena, &streams);
    /* A user's stream may take those subjects too. */
    const char *own = arena_printf(&arena, "%s_", depot->prefix);
    for (size_t i = 0; done && i < streams.size; i++)
        if (strncmp(streams.items[i].text, own, strlen(own)) == 0)
            done = drop(caller, streams.items[i].text);
    arena_free(&arena);
    return done;
}

/* The state goes first, so that a run that is cut short leaves nothing to resume from. */
bool depot_destroy(struct caller *caller) {
    return drop(caller, caller->depot->buckets[BUCKET_STATE]) &&
           drop(caller, caller->depot->buckets[BUCKET_WORKERS]) && depot_drop_streams(caller);
}

static int compare_texts(const void *a, const void *b) {
    return text_compare(weir_bytes(*(const weir_value *)a), weir_bytes(*(const weir_value *)b));
}

bool depot_keys(struct caller *caller, enum bucket bucket, struct arena *arena, weir_value *keys) {
    const char *all = subject_of(arena, caller->depot, bucket, ">");
    struct request request = {VERB_SUBJECTS, caller->depot->buckets[bucket], all};
    bool listed = list(caller, request, strlen(all) - 1, arena, keys);
    qsort((weir_value *)keys->items, keys->size, sizeof *keys->items, compare_texts);
    return listed;
}

/* `subject` is in the arena. */
static struct request request_for(enum verb verb, const struct depot *depot, enum bucket bucket,
                                  const char *key, struct arena *arena) {
    return (struct request){verb, depot->buckets[bucket], subject_of(arena, depot, bucket, key)};
}

bool depot_get(struct caller *caller, enum bucket bucket, const char *key, struct arena *arena,
               struct document *document) {
    weir_buffer bytes = {0};
    struct request request = request_for(VERB_LAST, caller->depot, bucket, key, arena);
    request.answer = &bytes;
    enum reply reply = caller_ask(caller, &request);
    struct unpacker unpacker = {buffer_text(&bytes), &(struct shaper){0}, arena};
    *document = (struct document){weir_null()};
    if (reply == REPLY_DONE)
        *document = (struct document){value_copy(arena, unpack_value(&unpacker)), request.sequence};
    free(bytes.data);
    return reply <= REPLY_ABSENT &&
           (!unpacker.damaged || FAIL(&caller->problem, "%s is damaged", request.subject));
}

/* A try that seems to have failed may have been stored, and then the next one conflicts with it. */
static enum reply settle_conflict(struct caller *caller, struct request *swap) {
    weir_buffer stored = {0};
    struct request last = {VERB_LAST, swap->stream, swap->subject, .answer = &stored};
    enum reply reply = caller_ask(caller, &last);
    bool is_ours = reply == REPLY_DONE && weir_text_equal(buffer_text(&stored), swap->bytes);
    free(stored.data);
    if (is_ours)
        swap->sequence = last.sequence;
    return is_ours ? REPLY_DONE : reply <= REPLY_ABSENT ? REPLY_CONFLICT : reply;
}

static enum reply store(struct caller *caller, enum verb verb, enum bucket bucket, const char *key,
                        struct document *document) {
    struct arena arena = {0};
    struct packer packer = {0};
    pack_value(&packer, document->value);
    struct request request = request_for(verb, caller->depot, bucket, key, &arena);
    request.sequence = document->revision;
    request.bytes = buffer_text(&packer.out);
    enum reply reply = REPLY_REFUSED;
    if (request.bytes.size <= LARGEST_DOCUMENT)
        reply = caller_ask(caller, &request);
    else
        problem_set(&caller->problem, "%s is too large for one message; use more shards", key);
    if (reply == REPLY_CONFLICT)
        reply = settle_conflict(caller, &request);
    if (reply == REPLY_DONE)
        document->revision = request.sequence;
    free(packer.out.data);
    arena_free(&arena);
    return reply == REPLY_DONE || reply == REPLY_CONFLICT ? reply : REPLY_REFUSED;
}

bool depot_put(struct caller *caller, enum bucket bucket, const char *key, weir_value value) {
    return store(caller, VERB_APPEND, bucket, key, &(struct document){value}) == REPLY_DONE;
}

enum reply depot_swap(struct caller *caller, enum bucket bucket, const char *key,
                      struct document *document) {
    return store(caller, VERB_SWAP, bucket, key, document);
}

bool depot_remove(struct caller *caller, enum bucket bucket, const char *key) {
    struct arena arena = {0};
    struct request request = request_for(VERB_TRIM, caller->depot, bucket, key, &arena);
    bool removed = caller_ask(caller, &request) <= REPLY_ABSENT;
    arena_free(&arena);
    return removed;
}

/* A map function as a transform. A batch of rows goes out at once, and answers come in any order.
 */
#include "datum.h"
#include "function.h"
#include "numaflow.h"

enum {
    /* Bytes of requests that a streaming map has at once. The Go SDK answers each from a goroutine
     * of its own, and those get stuck for good once 64 KB wait to be sent. */
    MOST_STREAMING = 16 * 1024,
    WRAPPING = 32,
};

struct map {
    struct pool pool;
    struct site site;
    struct labels labels;
    struct datum datum;
};

static const weir_option options[] = {
    POOL_OPTIONS(offsetof(struct map, pool), 0),
    SITE_OPTIONS(offsetof(struct map, site)),
    SITE_OPTION(offsetof(struct map, site), server_info, PATH,
                .help = "With `socket`: the function's server-info file (default: "
                        "mapper-server-info beside it)"),
    SENDER_OPTIONS(offsetof(struct map, labels)),
    LABEL_OPTION(offsetof(struct map, labels), key_field, TEXT,
                 .help = "A field for each result's keys"),
    {0},
};

/* A replica's. */
struct mapper {
    struct function function;
    struct call call;
    uint64_t first_id; /* of the present batch */
};

/* A streaming map answers in several parts. */
struct part {
    struct part *next;
    const Nf__MapResponse *response;
};

/* What has become of a row. */
struct answer {
    struct part *first, **end;
    const char *refusal;
    size_t open; /* about the size of its request, until it is answered; then 0 */
};

struct batch {
    weir_host *host;
    struct mapper *mapper;
    struct answer *answers;
    size_t asked;
    size_t open; /* the sum of its answers' */
};

static bool start(void *self, struct program *program, struct replica *replica) {
    const struct map *map = self;
    struct mapper *mapper = replica->data;
    Nf__MapRequest handshake = NF__MAP_REQUEST__INIT;
    handshake.handshake = &raised_flag;
    return function_start(&mapper->function, &map->site, program, &replica->child, replica->number,
                          -1) &&
           function_greet(&mapper->function, &mapper->call, "/map.v1.Map/MapFn", &handshake.base,
                          &nf__map_response__descriptor);
}

static void stop(void *self, struct replica *replica) {
    struct mapper *mapper = replica->data;
    function_stop(&mapper->function);
    call_free(&mapper->call);
}

/* Gives the reason if it cannot be sent. */
static const char *send_row(struct map *map, const struct batch *batch, const weir_row *row,
                            weir_text json) {
    struct message message = {json};
    const char *refusal = labels_read(&map->labels, batch->host, row, &message);
    if (refusal)
        return refusal;
    char id[LONGEST_ID];
    Nf__MapRequest request = NF__MAP_REQUEST__INIT;
    request.datum = datum_fill(&map->datum, &message, row->time);
    request.id = binary_of(id_write(id, weir_str(""), batch->mapper->first_id + batch->asked));
    return grpc_send(&batch->mapper->call, &request.base) ? NULL : TOO_LONG;
}

/* Sends the rest of the rows, or as many as a streaming map may have. */
static void ask(struct map *map, struct batch *batch, const weir_row *rows, size_t count) {
    enum map_mode mode = batch->mapper->function.mode;
    size_t first = batch->asked;
    for (; batch->asked < count && (mode != STREAM_MAP || batch->open < MOST_STREAMING);
         batch->asked++) {
        const weir_row *row = &rows[batch->asked];
        weir_text json = weir_to_text(batch->host, weir_nested(row->record));
        const char *refusal = send_row(map, batch, row, json);
        struct answer *answer = &batch->answers[batch->asked];
        *answer =
            (struct answer){NULL, &answer->first, refusal, refusal ? 0 : json.size + WRAPPING};
        batch->open += answer->open;
    }
    if (mode == BATCH_MAP && batch->asked > first && batch->open) {
        Nf__MapRequest end = NF__MAP_REQUEST__INIT;
        end.end = &raised_flag;
        grpc_send(&batch->mapper->call, &end.base);
    }
}

static void end_batch(struct batch *batch) {
    for (struct answer *answer = batch->answers; answer < batch->answers + batch->asked; answer++) {
        if (!answer->first && !answer->refusal)
            answer->refusal = "the function's batch had no answer for it";
        answer->open = 0;
    }
    batch->open = 0;
}

static bool take_response(struct batch *batch) {
    struct mapper *mapper = batch->mapper;
    enum map_mode mode = mapper->function.mode;
    const Nf__MapResponse *response =
        grpc_receive(&mapper->call, &nf__map_response__descriptor, batch->host);
    if (!response)
        return false;
    bool ends = response->end && response->end->set;
    if (ends && mode == BATCH_MAP) {
        end_batch(batch);
        return true;
    }
    uint64_t index = id_read(text_of(response->id), weir_str("")) - mapper->first_id;
    if (index >= batch->asked || !batch->answers[index].open)
        return child_blame(mapper->function.grpc.child, "answered with an id that was not open");
    struct answer *answer = &batch->answers[index];
    struct part *part = *answer->end = weir_scratch(batch->host, sizeof *part);
    *part = (struct part){NULL, response};
    answer->end = &part->next;
    if (ends || mode == UNARY_MAP) {
        batch->open -= answer->open;
        answer->open = 0;
    }
    return true;
}

struct emission {
    weir_host *host;
    const weir_row *cause;
};

static void emit(void *data, uint32_t port, const weir_record *record) {
    const struct emission *emission = data;
    weir_emit_to(emission->host, port, emission->cause, record);
}

static void deliver(struct map *map, weir_host *host, const weir_row *row,
                    const struct answer *answer) {
    if (answer->refusal)
        weir_reject(host, row, "%s", answer->refusal);
    for (const struct part *part = answer->first; part; part = part->next)
        for (size_t i = 0; i < part->response->n_results; i++)
            result_deliver(&map->labels, host, part->response->results[i], row, emit,
                           &(struct emission){host, row});
}

static size_t exchange(void *self, weir_host *host, struct replica *replica, const weir_row *rows,
                       size_t count) {
    struct mapper *mapper = replica->data;
    replica->untouched = !grpc_is_alive(&mapper->function.grpc);
    if (replica->untouched)
        return 0;
    struct batch batch = {host, mapper, weir_scratch(host, count * sizeof(struct answer))};
    do
        ask(self, &batch, rows, count);
    while (batch.open && take_response(&batch));
    mapper->first_id += count;
    size_t done = 0;
    for (; done < batch.asked && !batch.answers[done].open; done++)
        deliver(self, host, &rows[done], &batch.answers[done]);
    return done;
}

static const struct protocol protocol = {sizeof(struct mapper), start, exchange, stop,
                                         function_hang_up};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct map *map = self;
    if (map->site.server_info && !map->site.socket)
        return weir_mistake(host, "server_info", "`server_info` needs `socket`");
    labels_configure(&map->labels, host);
    if (pool_configure(&map->pool, host, setup, &protocol, map) != WEIR_OK)
        return WEIR_FATAL;
    return site_configure(&map->site, host, &map->pool.program, MAPPER, map->pool.max);
}

static weir_status open_map(void *self, weir_host *host) {
    return pool_open(&((struct map *)self)->pool, host);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    return pool_process(&((struct map *)self)->pool, host, rows, count);
}

static void close_map(void *self, weir_host *host) {
    struct map *map = self;
    pool_close(&map->pool);
    labels_close(&map->labels);
    datum_free(&map->datum);
}

const weir_plugin numaflow_map = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_OPEN_PORTS,
    .name = "numaflow",
    .summary = "Runs a Numaflow map function: unary, batch or streaming",
    .options = options,
    .self_size = sizeof(struct map),
    .configure = configure,
    .open = open_map,
    .process = process,
    .close = close_map,
};

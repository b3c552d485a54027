/* A reduce function as a window's reducer.
 *
 * No call saves a function's state, so a window keeps its records, and sends them all when it
 * fires. To the pool that is one row, which is sent again until it has its whole answer.
 */
#include "datum.h"
#include "function.h"
#include "numaflow.h"

/* A window's state: for each record its time, its origin and its JSON. */
struct contents {
    char *data;
    size_t size, capacity;
};

struct reduce {
    struct pool pool;
    struct site site;
    struct labels labels;
    struct datum datum;
    weir_buffer entry;

    /* While a window fires. */
    const struct contents *contents;
    const weir_firing *firing;
};

static const weir_option options[] = {
    POOL_OPTIONS(offsetof(struct reduce, pool), 0),
    SITE_OPTIONS(offsetof(struct reduce, site)),
    LABEL_OPTION(offsetof(struct reduce, labels), key_field, TEXT,
                 .help = "A field for each result's keys"),
    {0},
};

/* A replica's. */
struct reducer {
    struct function function;
    struct call call;
};

static void append(weir_host *host, struct contents *contents, weir_text bytes) {
    size_t size = contents->size + bytes.size;
    if (size > contents->capacity) {
        contents->data = weir_resize(host, contents->data, contents->capacity, size + size / 2);
        contents->capacity = size + size / 2;
    }
    if (bytes.size)
        memcpy(contents->data + contents->size, bytes.data, bytes.size);
    contents->size = size;
}

static weir_text contents_text(const struct contents *contents) {
    return (weir_text){contents->data, contents->size};
}

static bool add(void *self, weir_host *host, void *state, const weir_row *row) {
    weir_buffer *entry = &((struct reduce *)self)->entry;
    entry->size = 0;
    bytes_add_number(entry, (uint64_t)row->time);
    bytes_add_number(entry, row->origin);
    bytes_add_sized(entry, weir_to_text(host, weir_nested(row->record)));
    append(host, state, bytes_text(entry));
    return true;
}

/* Takes the first record off what add() has packed. */
static struct message take_entry(weir_text *rest, int64_t *time) {
    *time = (int64_t)bytes_take_number(rest);
    uint64_t origin = bytes_take_number(rest);
    return (struct message){bytes_take_sized(rest), .origin = origin};
}

static weir_status merge(void *self, weir_host *host, void *into, void *from) {
    append(host, into, contents_text(from));
    return WEIR_OK;
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct contents *contents = state;
    if (contents->size > UINT32_MAX)
        weir_fail(host, "a window holds over 4 GB of records for its function");
    return weir_string(contents->size ? contents_text(contents) : weir_str(""));
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    append(host, state, weir_bytes(saved));
    return WEIR_OK;
}

static void drop(void *self, weir_host *host, void *state) {
    struct contents *contents = state;
    if (contents->capacity)
        weir_free(host, contents->data, contents->capacity);
}

/* As the row that it was, so that `weir replay` can bring it back. */
static void reject_entry(struct reduce *reduce, weir_host *host, const struct message *entry,
                         int64_t time, const char *reason) {
    weir_row row = {NULL, time, entry->origin, reduce->firing->cause.position};
    weir_value value;
    if (weir_json_parse(host, weir_bytes(weir_copy(host, weir_string(entry->body))), &value))
        row.record = value.record;
    weir_reject(host, &row, "%s", reason);
}

static void reject_window(void *self, weir_host *host, const weir_row *row, const char *reason) {
    struct reduce *reduce = self;
    for (weir_text rest = contents_text(reduce->contents); rest.size;) {
        int64_t time;
        struct message entry = take_entry(&rest, &time);
        reject_entry(reduce, host, &entry, time, reason);
    }
}

static bool start(void *self, struct program *program, struct replica *replica) {
    return function_start(replica->data, &((const struct reduce *)self)->site, program,
                          &replica->child, replica->number, -1);
}

static void stop(void *self, struct replica *replica) {
    struct reducer *reducer = replica->data;
    function_stop(&reducer->function);
    call_free(&reducer->call);
}

static bool send_window(struct reduce *reduce, weir_host *host, struct call *call) {
    Nf__Time start = time_to_wire(reduce->firing->start), end = time_to_wire(reduce->firing->end);
    Nf__Window window = {PROTOBUF_C_MESSAGE_INIT(&nf__window__descriptor), &start, &end,
                         binary_of(weir_str("slot-0"))};
    Nf__Operation operation = {PROTOBUF_C_MESSAGE_INIT(&nf__operation__descriptor),
                               NF__OPERATION__EVENT__OPEN, &window};
    Nf__ReduceRequest request = NF__REDUCE_REQUEST__INIT;
    request.operation = &operation;
    weir_text keys = labels_of_key(&reduce->labels, host);
    for (weir_text rest = contents_text(reduce->contents); rest.size;) {
        int64_t time;
        struct message entry = take_entry(&rest, &time);
        entry.key = keys;
        request.datum = datum_fill(&reduce->datum, &entry, time);
        if (!grpc_send(call, &request.base))
            return child_blame(call->grpc->child,
                               "cannot take a record of over " LONGEST_FRAME_TEXT);
        operation.event = NF__OPERATION__EVENT__APPEND;
    }
    grpc_finish(call);
    return true;
}

static void give(void *data, uint32_t port, const weir_record *record) {
    const weir_firing *firing = ((const struct reduce *)data)->firing;
    firing->give(firing, port, record);
}

/* Collects the results, none of which counts unless the call succeeds. */
static bool receive_results(struct call *call, weir_host *host, weir_buffer *results) {
    for (const Nf__ReduceResponse *response;
         (response = grpc_receive(call, &nf__reduce_response__descriptor, host));) {
        if (response->end)
            return grpc_await_end(call);
        if (response->result)
            ADD_ITEM(results, response->result);
    }
    return false;
}

static size_t exchange(void *self, weir_host *host, struct replica *replica, const weir_row *row,
                       size_t count) {
    struct reduce *reduce = self;
    struct reducer *reducer = replica->data;
    struct grpc *grpc = &reducer->function.grpc;
    weir_buffer results = {0};
    call_free(&reducer->call);
    replica->untouched =
        !grpc_is_alive(grpc) || !grpc_call(grpc, &reducer->call, "/reduce.v1.Reduce/ReduceFn");
    bool answered = !replica->untouched && send_window(reduce, host, &reducer->call) &&
                    receive_results(&reducer->call, host, &results);
    for (size_t i = 0; answered && i < results.size / sizeof(Nf__Result *); i++)
        result_deliver(&reduce->labels, host, ((Nf__Result **)results.data)[i], row, give, reduce);
    bytes_free(&results);
    return answered;
}

static weir_status fire(void *self, weir_host *host, void *state, const weir_firing *firing) {
    struct reduce *reduce = self;
    reduce->contents = state;
    reduce->firing = firing;
    return reduce->contents->size ? pool_process(&reduce->pool, host, &firing->cause, 1) : WEIR_OK;
}

static const struct protocol protocol = {sizeof(struct reducer), start,        exchange, stop,
                                         function_hang_up,       reject_window};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct reduce *reduce = self;
    labels_configure(&reduce->labels, host);
    if (pool_configure(&reduce->pool, host, setup, &protocol, reduce) != WEIR_OK)
        return WEIR_FATAL;
    return site_configure(&reduce->site, host, &reduce->pool.program, REDUCER, reduce->pool.max);
}

static weir_status open_reduce(void *self, weir_host *host) {
    return pool_open(&((struct reduce *)self)->pool, host);
}

static void close_reduce(void *self, weir_host *host) {
    struct reduce *reduce = self;
    pool_close(&reduce->pool);
    labels_close(&reduce->labels);
    datum_free(&reduce->datum);
    bytes_free(&reduce->entry);
}

const weir_plugin numaflow_reduce = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_REDUCER,
    .traits = WEIR_OPEN_PORTS,
    .name = "numaflow",
    .summary = "Runs a Numaflow reduce function on each window's records",
    .options = options,
    .self_size = sizeof(struct reduce),
    .configure = configure,
    .open = open_reduce,
    .close = close_reduce,
    .window_state = {sizeof(struct contents), save, load, drop},
    .add = add,
    .merge = merge,
    .fire = fire,
};

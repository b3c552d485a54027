/* A source function. A batch is read, stored in the spool, and only then acknowledged.
 *
 * A spooled message's topic holds its fingerprint and its time, and one with no topic marks a new
 * connection. Repeats are dropped as the spool is read, where the memory of them is checkpointed.
 */
#include "datum.h"
#include "function.h"
#include "numaflow.h"
#include "repeats.h"
#include "shared/spool.h"

enum {
    BATCH = 500,
    /* Milliseconds: for the function to fill a batch, and between reads that bring nothing. */
    READ_TIME = 250,
    IDLE_PAUSE = 50,
};

struct source {
    struct spool spool;
    struct program program;
    struct site site;
    const char *key_field, *time_field;

    /* The link's thread's. */
    struct child child;
    struct function function;
    struct call reads, acks;
    weir_buffer stamp, keys, headers, offsets, offset_list;
};

struct state {
    struct spool_state spool;
    struct repeats repeats;
};

static const weir_option options[] = {
    PROGRAM_OPTIONS(offsetof(struct source, program), 0),
    TIMEOUT_OPTION(offsetof(struct source, program)),
    SITE_OPTIONS(offsetof(struct source, site)),
    WEIR_OPTION(struct source, key_field, TEXT, .help = "A field for each message's keys"),
    WEIR_OPTION(struct source, time_field, TEXT,
                .help = "A field for each message's event time, which `time` can then name"),
    ENVELOPE_OPTION(offsetof(struct spool, envelope), "headers_field", headers_field,
                    "A field for each message's headers"),
    SPOOL_OPTIONS,
    {0},
};

static uint64_t store(struct source *source, const Nf__Reading *reading) {
    source->stamp.size = source->headers.size = 0;
    bytes_add_number(&source->stamp,
                     repeats_print(text_of(reading->offset), text_of(reading->value)));
    if (reading->event_time)
        bytes_add_number(&source->stamp, (uint64_t)time_from_wire(reading->event_time));
    for (size_t i = 0; source->spool.envelope.headers_field && i < reading->n_headers; i++)
        headers_add(&source->headers, (weir_header){text_of(reading->headers[i]->name),
                                                    text_of(reading->headers[i]->value)});
    bytes_add_sized(&source->offsets, text_of(reading->offset));
    return spool_add(&source->spool,
                     &(struct message){text_of(reading->value), bytes_text(&source->stamp),
                                       keys_pack(&source->keys, reading->keys, reading->n_keys),
                                       bytes_text(&source->headers)});
}

static void emit(void *self, weir_host *host, const struct message *message) {
    const struct source *source = self;
    struct repeats *repeats = &((struct state *)weir_state(host))->repeats;
    weir_text stamp = message->topic;
    if (!stamp.data) {
        repeats_new_connection(repeats);
        return;
    }
    if (repeats_see(repeats, bytes_take_number(&stamp)))
        return;
    weir_value more[2], *value = more;
    if (source->key_field)
        *value++ = keys_value(host, message->key);
    if (source->time_field)
        *value =
            stamp.size ? weir_time_text(host, (int64_t)bytes_take_number(&stamp)) : weir_null();
    message_emit_with(&source->spool.envelope, host, 0, 0, message, more);
}

/* Leaves `ticket` as it is if nothing came. */
static bool read_batch(struct source *source, uint64_t *ticket) {
    Nf__ReadLimits limits = {PROTOBUF_C_MESSAGE_INIT(&nf__read_limits__descriptor), BATCH,
                             READ_TIME};
    Nf__ReadRequest request = NF__READ_REQUEST__INIT;
    request.limits = &limits;
    grpc_send(&source->reads, &request.base);
    source->offsets.size = 0;
    bool sound = true;
    for (bool ended = false; sound && !ended;) {
        Nf__ReadResponse *response =
            grpc_receive(&source->reads, &nf__read_response__descriptor, NULL);
        if (!response)
            return false;
        const Nf__ReadStatus *status = response->status;
        ended = status && status->end;
        if (status && status->failed)
            sound = child_blame(&source->child, "failed to read: %s", status->reason);
        else if (response->reading && !ended)
            *ticket = store(source, response->reading);
        grpc_free(response);
    }
    return sound;
}

static bool acknowledge(struct source *source) {
    Nf__Offsets offsets = NF__OFFSETS__INIT;
    offsets.offsets =
        binaries_unpack(&source->offset_list, bytes_text(&source->offsets), &offsets.n_offsets);
    Nf__AckRequest request = NF__ACK_REQUEST__INIT;
    request.offsets = &offsets;
    if (!grpc_send(&source->acks, &request.base))
        return child_blame(&source->child,
                           "gave offsets of over " LONGEST_FRAME_TEXT " in one read");
    void *response = grpc_receive(&source->acks, &nf__ack_response__descriptor, NULL);
    grpc_free(response);
    return response != NULL;
}

static bool take_batch(struct source *source) {
    uint64_t ticket = 0;
    if (!read_batch(source, &ticket) ||
        !(ticket ? spool_wait(&source->spool, ticket) && acknowledge(source)
                 : link_wait(&source->spool.link, -1, 0, IDLE_PAUSE) == 0))
        return false;
    program_works(&source->program);
    return true;
}

static bool connect_to_function(struct source *source) {
    Nf__ReadRequest read = NF__READ_REQUEST__INIT;
    Nf__AckRequest ack = NF__ACK_REQUEST__INIT;
    read.handshake = ack.handshake = &raised_flag;
    return function_start(&source->function, &source->site, &source->program, &source->child, 0,
                          source->spool.link.closed) &&
           function_greet(&source->function, &source->reads, "/source.v1.Source/ReadFn", &read.base,
                          &nf__read_response__descriptor) &&
           function_greet(&source->function, &source->acks, "/source.v1.Source/AckFn", &ack.base,
                          &nf__ack_response__descriptor);
}

static void session(void *self) {
    struct source *source = self;
    struct link *link = &source->spool.link;
    for (int64_t pause = 0; pause >= 0 && link_wait(link, -1, 0, (int)pause) == 0;) {
        if (connect_to_function(source)) {
            spool_add(&source->spool, &(struct message){0});
            while (!weir_stopping(link->host) && take_batch(source))
                continue;
        }
        bool is_over = link->closing || weir_stopping(link->host);
        function_end(&source->function, &source->child, !is_over);
        call_free(&source->reads);
        call_free(&source->acks);
        pause = is_over ? -1 : program_failed(&source->program, source->child.fate);
    }
    link_interrupt(link);
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct source *source = self;
    struct envelope *envelope = &source->spool.envelope;
    source->spool.emit = emit;
    if (spool_configure(&source->spool, host) || envelope_add(envelope, host, source->key_field) ||
        envelope_add(envelope, host, source->time_field) ||
        program_configure(&source->program, host))
        return WEIR_FATAL;
    return site_configure(&source->site, host, &source->program, SOURCER, 1);
}

static weir_status open_source(void *self, weir_host *host) {
    struct source *source = self;
    program_open(&source->program, host);
    if (spool_open(&source->spool, host, site_name(&source->site, &source->program), NULL))
        return WEIR_FATAL;
    link_start(&source->spool.link, session, source);
    return WEIR_OK;
}

static void close_source(void *self, weir_host *host) {
    struct source *source = self;
    spool_close(&source->spool);
    program_close(&source->program);
    weir_buffer *buffers[] = {&source->stamp, &source->keys, &source->headers, &source->offsets,
                              &source->offset_list};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        bytes_free(buffers[i]);
}

static weir_value save(void *self, weir_host *host, void *data) {
    struct state *state = data;
    weir_value *parts = weir_scratch(host, 2 * sizeof *parts);
    parts[0] = spool_save(self, host, &state->spool);
    parts[1] = weir_string((weir_text){(const char *)&state->repeats, sizeof state->repeats});
    return weir_array(parts, 2);
}

static weir_status load(void *self, weir_host *host, void *data, weir_value saved) {
    struct state *state = data;
    if (saved.size != 2 || saved.items[1].size != sizeof state->repeats)
        return weir_fail(host, "its state was saved in another form");
    memcpy(&state->repeats, saved.items[1].text, sizeof state->repeats);
    return spool_load(self, host, &state->spool, saved.items[0]);
}

const weir_plugin numaflow_source = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = SPOOL_TRAITS,
    .name = "numaflow",
    .summary = "Reads from a Numaflow source function",
    .options = options,
    .self_size = sizeof(struct source),
    .configure = configure,
    .open = open_source,
    .close = close_source,
    .state = {sizeof(struct state), save, load, spool_drop},
    .read = spool_read,
    .prepare = spool_prepare,
    .commit = spool_commit,
};

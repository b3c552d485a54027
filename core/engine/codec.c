#include "engine/codec.h"

#include "engine/engine.h"

/* One use of the format, which meanwhile has this for its table of the host's functions. */
struct session {
    weir_api api; /* first */
    struct context *context;
    struct instance *format;
    const weir_row *rows; /* being written */
    size_t row_count;
    const char **refusals;
    size_t whole_size; /* of the output, up to the end of the last row */
    VECTOR(weir_decoded) decoded;
};

static struct session *session_of(weir_host *host) {
    return (struct session *)host->api;
}

static void take_record(weir_host *host, uint32_t port, const weir_row *cause,
                        const weir_record *record) {
    VECTOR_PUSH(session_of(host)->decoded) = (weir_decoded){record};
}

static void take_row(weir_host *host, const weir_row *row) {
    session_of(host)->whole_size = host->output->size;
}

__attribute__((format(printf, 4, 0))) static void take_refusal(weir_host *host, const weir_row *row,
                                                               weir_text raw, const char *format,
                                                               va_list arguments) {
    struct session *session = session_of(host);
    struct arena *scratch = session->context->scratch;
    const char *error = arena_vprintf(scratch, format, arguments);
    size_t index = ((uintptr_t)row - (uintptr_t)session->rows) / sizeof *row;
    if (index >= session->row_count) {
        VECTOR_PUSH(session->decoded) = (weir_decoded){NULL, arena_text(scratch, raw), error};
        return;
    }
    session->refusals[index] = error;
    if (host->output)
        host->output->size = session->whole_size;
}

/* False, with the transform failed, if it has no format. */
static bool begin(struct session *session, weir_host *host) {
    struct context *transform = context_of(host), *context = transform->partner;
    if (!context || transform->facts.kind != WEIR_TRANSFORM) {
        context_fail(transform, "only a transform with WEIR_FORMATTED can use its format");
        return false;
    }
    *session = (struct session){*host->api, context, context_head(context)};
    session->api.emit = take_record;
    session->api.reject = take_refusal;
    session->api.end_row = take_row;
    session->format->host.api = &session->api;
    context->scratch = transform->scratch;
    return true;
}

static void end(struct session *session) {
    struct context *context = session->context;
    session->format->host = (weir_host){context->scope->api};
    account_survey(context->step->account, context);
    engine_check(context->step->engine, context);
    free(session->decoded.items);
}

static const weir_document *encode(weir_host *host, const weir_row *rows, size_t count) {
    struct arena *scratch = context_of(host)->scratch;
    const char **refusals = ARENA_NEW(scratch, const char *, count);
    weir_document *document = ARENA_NEW(scratch, weir_document, 1);
    *document = (weir_document){weir_str(""), weir_str(""), refusals};
    struct session session;
    if (!begin(&session, host))
        return document;
    session.rows = rows;
    session.row_count = count;
    session.refusals = refusals;
    struct instance *format = session.format;
    const weir_plugin *plugin = format->plugin;
    weir_layout layout = {0};
    weir_buffer bytes = {0};
    format->host.output = &bytes;
    if (!plugin->survey ||
        context_check(session.context,
                      plugin->survey(format->self, &format->host, &layout, rows, count))) {
        if (plugin->begin)
            plugin->begin(format->self, &format->host, &layout);
        document->header.size = session.whole_size = bytes.size;
        context_check(session.context,
                      plugin->encode(format->self, &format->host, &layout, rows, count));
    }
    weir_text all = arena_text(scratch, buffer_text(&bytes));
    document->header.data = all.data;
    document->body =
        (weir_text){all.data + document->header.size, all.size - document->header.size};
    free(bytes.data);
    end(&session);
    return document;
}

static void decode_cut(struct session *session, const weir_cut *cut, weir_buffer *bytes) {
    struct instance *format = session->format;
    if (cut->skip > bytes->size || cut->length > bytes->size - cut->skip) {
        context_fail(session->context, "the format cut more bytes than there are");
        return;
    }
    weir_text records = {bytes->data + cut->skip, cut->length};
    weir_chunk chunk = {sizeof chunk, arena_text(session->context->scratch, records), cut->layout,
                        .max_record = cut->max_record};
    if (records.size)
        context_check(session->context,
                      format->plugin->decode(format->self, &format->host, &chunk));
    size_t rest = bytes->size - cut->skip - cut->length;
    memmove(bytes->data + cut->skip, records.data + records.size, rest);
    bytes->size -= records.size;
}

static const weir_decoded *decode(weir_host *host, weir_buffer *bytes, bool last, size_t *count) {
    struct session session;
    *count = 0;
    if (!bytes->size || !begin(&session, host))
        return NULL;
    struct context *context = session.context;
    struct instance *format = session.format;
    memset(buffer_room(bytes, WEIR_PADDING), 0, WEIR_PADDING);
    weir_cut cut = {sizeof cut, last, .waiting = !last, .bytes = buffer_text(bytes),
                    .max_record = (size_t)context->step->account->stage->rules.max_record};
    if (context_check(context, format->plugin->frame(format->self, &format->host, &cut)))
        decode_cut(&session, &cut, bytes);
    *count = session.decoded.count;
    weir_decoded *decoded = arena_take(context->scratch, *count * sizeof *decoded);
    if (*count)
        memcpy(decoded, session.decoded.items, *count * sizeof *decoded);
    end(&session);
    return decoded;
}

void codec_offer(weir_api *api) {
    api->encode = encode;
    api->decode = decode;
}

/* One request: its body is gathered and put in the spool, and it waits until that is stored. */
#include <stdlib.h>
#include <strings.h>

#include "gunzip.h"
#include "shared/bytes.h"
#include "source.h"

/* libmicrohttpd cannot answer in the middle of a body, so the rest of one that is refused is read
 * and dropped, up to this much. */
enum {
    MOST_DROPPED = 64 << 20
};

struct request {
    struct MHD_Connection *connection;
    STAILQ_ENTRY(request) queue;
    weir_buffer body;
    size_t dropped;
    const struct refusal *refusal;
    bool spooled;
    uint64_t ticket;
};

static const struct refusal accepted = {200, ""}, broken_gzip = {400, "the gzip data is broken\n"};

static void allow_page(struct MHD_Response *response, struct MHD_Connection *connection,
                       const char *origin) {
    const char *asked = header_of(connection, "Access-Control-Request-Headers");
    MHD_add_response_header(response, "Access-Control-Allow-Origin", origin);
    MHD_add_response_header(response, "Access-Control-Expose-Headers", "Retry-After");
    if (asked)
        MHD_add_response_header(response, "Access-Control-Allow-Headers", asked);
}

static enum MHD_Result answer(const struct http_source *source, struct MHD_Connection *connection,
                              const struct refusal *reply) {
    struct MHD_Response *response = MHD_create_response_from_buffer(
        strlen(reply->reason), (void *)reply->reason, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    const char *origin = admission_origin(source, connection);
    if (origin)
        allow_page(response, connection, origin);
    if (*reply->reason)
        MHD_add_response_header(response, "Content-Type", "text/plain");
    if (reply->header)
        MHD_add_response_header(response, reply->header, reply->value);
    enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

static void drop_body(struct listener *listener, struct request *request) {
    listener->buffered -= request->body.size;
    bytes_free(&request->body);
}

static enum MHD_Result gather(struct http_source *source, struct request *request,
                              weir_text bytes) {
    struct listener *listener = &source->listener;
    if (!request->refusal && request->body.size + bytes.size > (uint64_t)source->max_body)
        request->refusal = &too_large;
    if (!request->refusal && listener->buffered + bytes.size > (uint64_t)source->max_buffered)
        request->refusal = &too_busy;
    if (request->refusal) {
        drop_body(listener, request);
        request->dropped += bytes.size;
        return request->dropped <= MOST_DROPPED ? MHD_YES : MHD_NO;
    }
    bytes_add(&request->body, bytes);
    listener->buffered += bytes.size;
    return MHD_YES;
}

/* Names go in lower case, and credentials stay out. */
static enum MHD_Result pack_header(void *packed, enum MHD_ValueKind kind, const char *name,
                                   const char *value) {
    if (!strcasecmp(name, "Authorization") || !strcasecmp(name, "Proxy-Authorization") ||
        !strcasecmp(name, "Cookie"))
        return MHD_YES;
    weir_buffer lower = {0};
    bytes_add(&lower, weir_str(name));
    for (size_t i = 0; i < lower.size; i++)
        if (lower.data[i] >= 'A' && lower.data[i] <= 'Z')
            lower.data[i] += 'a' - 'A';
    headers_add(packed, (weir_header){bytes_text(&lower), weir_str(value ? value : "")});
    bytes_free(&lower);
    return MHD_YES;
}

/* Puts a body that is complete in the spool, or says why not. */
static const struct refusal *store(struct http_source *source, struct request *request,
                                   const char *path) {
    struct listener *listener = &source->listener;
    struct message message = {.body =
                                  request->body.size ? bytes_text(&request->body) : weir_str("")};
    if (listener->stopping)
        return &stopping;
    if (spool_is_full(&source->spool))
        return &too_busy;
    listener->plain.size = listener->headers.size = 0;
    if (admission_is_gzip(request->connection)) {
        if (!gunzip(message.body, &listener->plain, (size_t)source->max_body))
            return &broken_gzip;
        if (listener->plain.size > (uint64_t)source->max_body)
            return &too_large;
        message.body = bytes_text(&listener->plain);
    }
    if (source->spool.envelope.topic_field)
        message.topic = weir_str(path);
    if (source->spool.envelope.headers_field) {
        MHD_get_connection_values(request->connection, MHD_HEADER_KIND, pack_header,
                                  &listener->headers);
        message.headers = bytes_text(&listener->headers);
    }
    request->ticket = spool_add(&source->spool, &message);
    return NULL;
}

static enum MHD_Result finish(struct http_source *source, struct request *request,
                              const char *path) {
    if (!request->refusal && !request->spooled)
        request->refusal = store(source, request, path);
    drop_body(&source->listener, request);
    if (request->refusal || request->spooled)
        return answer(source, request->connection, request->refusal ? request->refusal : &accepted);
    request->spooled = true;
    source->listener.unanswered++;
    STAILQ_INSERT_TAIL(&source->listener.waiting, request, queue);
    MHD_suspend_connection(request->connection);
    return MHD_YES;
}

/* It is called for the head, for each piece of the body, at its end, and once resumed. */
enum MHD_Result request_handle(void *self, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *bytes,
                               size_t *size, void **data) {
    struct http_source *source = self;
    struct request *request = *data;
    weir_text piece = {bytes, *size};
    *size = 0;
    if (request)
        return piece.size ? gather(source, request, piece) : finish(source, request, path);
    const struct refusal *refusal = admission_judge(source, connection, path, method);
    if (refusal) {
        listener_linger(connection);
        return answer(source, connection, refusal);
    }
    *data = request = reallocate(NULL, sizeof *request);
    *request = (struct request){connection};
    return MHD_YES;
}

void request_end(void *self, struct MHD_Connection *connection, void **data,
                 enum MHD_RequestTerminationCode why) {
    struct http_source *source = self;
    struct request *request = *data;
    if (!request)
        return;
    source->listener.unanswered -= request->spooled;
    drop_body(&source->listener, request);
    free(request);
}

void requests_resume(struct listener *listener, uint64_t stored, bool all) {
    for (struct request *request;
         (request = STAILQ_FIRST(&listener->waiting)) && (all || request->ticket <= stored);) {
        STAILQ_REMOVE_HEAD(&listener->waiting, queue);
        request->refusal = request->ticket <= stored ? NULL : &stopping;
        MHD_resume_connection(request->connection);
    }
}

/* Posts records in batches, and narrows a batch that is refused down to the records at fault. */
#include <inttypes.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "poster.h"
#include "shared/bytes.h"
#include "shared/outbox.h"

struct http_sink {
    struct outbox outbox;
    struct access access;
    int64_t method, batch, max_body, timeout;
    bool array;

    struct poster poster;
    weir_buffer body;
    uint64_t settled; /* in this run, each message before this number was taken or refused */
};

static const char *const method_names[] = {"POST", "PUT", "PATCH"};

static const weir_option options[] = {
    {.name = "url",
     .type = WEIR_OPTION_TEXT,
     .offset = offsetof(struct http_sink, access.url),
     .flags = WEIR_REQUIRED | WEIR_SECRET,
     .help = "Where to send records"},
    WEIR_OPTION(struct http_sink, method, CHOICE, .choices = "POST|PUT|PATCH", .fallback = "POST",
                .help = "The requests' method"),
    WEIR_OPTION(struct http_sink, batch, INT, .fallback = "1000", .min = 1, .max = 1e6,
                .help = "The most records in a request"),
    WEIR_OPTION(struct http_sink, max_body, SIZE, .fallback = "1MB", .min = 1, .max = 1 << 30,
                .help = "A batch also ends with the record that takes it past this size"),
    WEIR_OPTION(struct http_sink, array, BOOL, .fallback = "false",
                .help = "Send a JSON array, not JSON Lines"),
    WEIR_OPTION(struct http_sink, timeout, DURATION, .fallback = "30s", .min = 1, .max = 86400000,
                .help = "How long a request may take before it is repeated"),
    ACCESS_OPTIONS(struct http_sink),
    OUTBOX_OPTIONS,
    {0},
};

static weir_text make_body(struct http_sink *sink, const struct delivery *part) {
    weir_buffer *body = &sink->body;
    body->size = 0;
    bytes_add(body, sink->array ? weir_str("[") : part->parcels->message.preamble);
    for (size_t i = 0; i < part->count; i++) {
        bytes_add(body, part->parcels[i].message.body);
        if (sink->array) /* in place of the line end */
            body->data[body->size - 1] = i + 1 < part->count ? ',' : ']';
    }
    return bytes_text(body);
}

/* Whether other records could fare better. Some statuses would meet any body. */
static bool blames_body(long status) {
    static const long others[] = {401, 402, 403, 404, 405, 406, 407, 410,
                                  411, 414, 415, 421, 426, 428, 431};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (status == others[i])
            return false;
    return status >= 400;
}

enum outcome {
    TAKEN,
    REFUSED,
    FAILED
};

static enum outcome post(struct http_sink *sink, const struct delivery *part) {
    const struct poster *reply = &sink->poster;
    struct link *link = &sink->outbox.link;
    /* The hash tells it from another batch under these numbers, after a backup was restored. */
    weir_text body = make_body(sink, part);
    char key[sizeof sink->outbox.id + 3 * sizeof "-18446744073709551615"];
    snprintf(key, sizeof key, "%s-%" PRIu64 "-%" PRIu64 "-%016" PRIx64, sink->outbox.id,
             part->first, part->end, XXH3_64bits(body.data, body.size));
    if (!poster_send(&sink->poster, key, body))
        return FAILED;
    if (reply->status >= 200 && reply->status < 300)
        return TAKEN;
    /* With a pause, 409 says that an earlier request with this key is still being worked on. */
    if (status_is_passing(reply->status) || (reply->status == 409 && reply->pause)) {
        link_lost(link, "it answered with status %ld", reply->status);
        link_wait(link, -1, 0, reply->pause);
        return FAILED;
    }
    if (blames_body(reply->status))
        return REFUSED;
    link_fail(link, "it answered with status %ld; %s", reply->status,
              reply->status < 400 ? "set `url` to where that redirect leads"
                                  : "check `url`, `method`, `headers` and the credentials");
    return FAILED;
}

/* A part that is refused is halved. Halves go by number, so they and their keys are the same in
 * every attempt. A part that has lost a parcel was halved before, and some of it may have arrived,
 * so it must not go whole again. */
static bool deliver(struct http_sink *sink, struct delivery part) {
    if (!part.count || part.end <= sink->settled)
        return true;
    bool whole = part.count == part.end - part.first && part.first >= sink->settled;
    enum outcome outcome = whole ? post(sink, &part) : REFUSED;
    if (outcome == FAILED)
        return false;
    if (outcome == REFUSED && part.end - part.first > 1) {
        uint64_t middle = part.first + (part.end - part.first) / 2;
        size_t front = 0;
        while (front < part.count && part.parcels[front].number < middle)
            front++;
        return deliver(sink, (struct delivery){part.parcels, front, part.first, middle}) &&
               deliver(sink, (struct delivery){part.parcels + front, part.count - front, middle,
                                               part.end});
    }
    if (outcome == REFUSED)
        outbox_refuse(&sink->outbox, part.parcels, "the server answered with status %ld%s%s",
                      sink->poster.status, *sink->poster.said ? ": " : "", sink->poster.said);
    sink->settled = part.end;
    return true;
}

static bool send_batch(void *self, struct delivery *delivery, struct receipt *receipt) {
    return deliver(self, *delivery);
}

/* libcurl connects when it must. */
static const struct courier courier = {.send = send_batch, .streams = true};

static const char *content_type(const struct http_sink *sink, const char *format) {
    if (strcmp(format, "json") == 0)
        return sink->array || sink->batch == 1 ? "application/json" : "application/x-ndjson";
    if (strcmp(format, "csv") == 0)
        return "text/csv; charset=utf-8";
    return strcmp(format, "lines") == 0 ? "text/plain; charset=utf-8" : "application/octet-stream";
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct http_sink *sink = self;
    const char *format = weir_about(host)->format ? weir_about(host)->format : "json";
    if (access_check(&sink->access, host) != WEIR_OK)
        return WEIR_FATAL;
    const char *flaw = poster_check_url(sink->access.url);
    if (flaw)
        return weir_mistake(host, "url", "the URL is not valid: %s", flaw);
    if (access_has_header(&sink->access, "Idempotency-Key"))
        return weir_mistake(host, "headers", "each batch gets its own Idempotency-Key; remove it");
    if (sink->array && strcmp(format, "json") != 0)
        return weir_mistake(host, "array", "`array` needs the format \"json\"");
    sink->poster = (struct poster){&sink->access, &sink->outbox.link, method_names[sink->method],
                                   content_type(sink, format), sink->timeout};
    setup->caveat = "a batch whose answer is lost is sent again, with the same Idempotency-Key";
    return outbox_configure(&sink->outbox, host, setup, &courier);
}

static weir_status open_sink(void *self, weir_host *host) {
    struct http_sink *sink = self;
    if (!poster_open(&sink->poster))
        return weir_fail(host, "libcurl cannot start");
    sink->outbox.most_messages = sink->batch;
    sink->outbox.most_bytes = sink->max_body;
    return outbox_open(&sink->outbox, host, access_server(&sink->access, host));
}

static void close_sink(void *self, weir_host *host) {
    struct http_sink *sink = self;
    outbox_close(&sink->outbox);
    poster_close(&sink->poster);
    bytes_free(&sink->body);
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED,
    .name = "http",
    .summary = "Posts records to a URL, in batches",
    .options = options,
    .self_size = sizeof(struct http_sink),
    .configure = configure,
    .open = open_sink,
    .close = close_sink,
    .write = outbox_write,
};

WEIR_EXPORT(&plugin)

/* Fetches a URL, once or at intervals, and reads each new body as a message. It needs no spool: a
 * body that a crash takes away is fetched again. */
#include <stdio.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "shared/bytes.h"
#include "source.h"

/* Times are milliseconds. */
enum {
    FIRST_PAUSE = 250,
    LONGEST_PAUSE = 30000,
    OWN_HEADERS = 3
};

weir_status poller_open(struct http_source *source, weir_host *host) {
    source->poller.rules = (weir_http_rules){.max_reply = source->max_reply,
                                             .ca_file = source->access.credentials.ca_file};
    return link_open(&source->spool.link, host, access_server(&source->access, host));
}

void poller_close(struct http_source *source) {
    link_close(&source->spool.link);
    bytes_free(&source->poller.etag);
    bytes_free(&source->poller.modified);
}

static void ask(struct http_source *source, weir_host *host) {
    struct poller *poller = &source->poller;
    const weir_list *given = &source->access.headers;
    weir_header *headers = weir_scratch(host, (given->count + OWN_HEADERS) * sizeof *headers);
    size_t count = 0;
    for (; count < given->count; count++)
        headers[count] =
            (weir_header){weir_str(given->names[count]), weir_str(given->items[count].text)};
    if (source->authorization)
        headers[count++] =
            (weir_header){weir_str("Authorization"), weir_str(source->authorization)};
    if (poller->etag.size)
        headers[count++] = (weir_header){weir_str("If-None-Match"), bytes_text(&poller->etag)};
    if (poller->modified.size)
        headers[count++] =
            (weir_header){weir_str("If-Modified-Since"), bytes_text(&poller->modified)};
    weir_request request = {sizeof request,
                            &poller->rules,
                            "GET",
                            source->access.url,
                            headers,
                            count,
                            .timeout = source->timeout};
    poller->began = steady_time();
    poller->exchange = weir_http_start(host, &request, NULL);
}

/* Empty if the reply lacks it. */
static weir_text header_in(const weir_reply *reply, const char *name) {
    for (size_t i = 0; i < reply->header_count; i++)
        if (weir_text_equal(reply->headers[i].name, weir_str(name)))
            return reply->headers[i].value;
    return weir_str("");
}

static void remember_version(struct poller *poller, const weir_reply *reply) {
    weir_text modified = header_in(reply, "last-modified");
    poller->etag.size = poller->modified.size = 0;
    bytes_add(&poller->etag, header_in(reply, "etag"));
    /* A second change within the same second would seem to be none. */
    if (!weir_text_equal(modified, header_in(reply, "date")))
        bytes_add(&poller->modified, modified);
}

static void take_body(struct http_source *source, weir_host *host, const weir_reply *reply) {
    struct source_state *state = weir_state(host);
    uint64_t digest = XXH3_64bits(reply->body.data, reply->body.size) | 1;
    remember_version(&source->poller, reply);
    if (digest != state->digest)
        weir_message(host, 0, 0, reply->body, NULL);
    state->digest = digest;
}

/* Only a URL that has never worked is taken for a mistake, as feeds answer oddly now and then. */
static weir_status suffer(struct http_source *source, weir_host *host, const weir_reply *reply) {
    struct poller *poller = &source->poller;
    char status[sizeof "it answered with status -2147483648"], seconds[sizeof "3600000000"];
    snprintf(status, sizeof status, "it answered with status %d", reply->status);
    const char *why = reply->error ? reply->error : status;
    const char *server = source->spool.link.server, *cause = strstr(why, ": ");
    if (cause && strncmp(why, server, strlen(server)) == 0) /* it is to be named only once */
        why = cause + strlen(": ");
    if (!poller->has_worked && !reply->outage && !status_is_passing(reply->status))
        return weir_fail(host, "cannot fetch %s: %s", server, why);
    link_lost(&source->spool.link, "%s", why);

    int64_t longest = source->interval ? source->interval : LONGEST_PAUSE;
    poller->pause = poller->pause ? 2 * poller->pause : FIRST_PAUSE;
    poller->pause = poller->pause < longest ? poller->pause : longest;
    weir_text retry_after = header_in(reply, "retry-after");
    snprintf(seconds, sizeof seconds, "%.*s", (int)retry_after.size, retry_after.data);
    int asked = retry_pause(strtoll(seconds, NULL, 10));
    poller->due = steady_time() + (asked > poller->pause ? asked : poller->pause);
    return WEIR_OK;
}

static weir_status conclude(struct http_source *source, weir_host *host, const weir_reply *reply) {
    struct poller *poller = &source->poller;
    bool has_body = reply->status >= 200 && reply->status < 300;
    if (!has_body && reply->status != 304)
        return suffer(source, host, reply);
    link_up(&source->spool.link);
    poller->has_worked = true;
    poller->pause = 0;
    poller->due = poller->began + source->interval;
    if (has_body && reply->status != 204)
        take_body(source, host, reply);
    return source->interval ? WEIR_OK : WEIR_DONE;
}

weir_status poller_read(struct http_source *source, weir_host *host) {
    struct poller *poller = &source->poller;
    if (poller->exchange) {
        const weir_reply *reply = weir_http_finish(host, poller->exchange, false);
        if (!reply)
            return WEIR_WAIT;
        poller->exchange = NULL;
        return conclude(source, host, reply);
    }
    int64_t wait = poller->due - steady_time();
    if (wait > 0)
        weir_wake_after(host, wait);
    else
        ask(source, host);
    return WEIR_WAIT;
}

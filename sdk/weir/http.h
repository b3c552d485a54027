/* HTTP requests, which the host makes on its own loop. Certificates are verified and connections
 * reused. The retries, the rate limit and the circuit breaker are per stage.
 *
 * api.h has the rules on threads, ownership and errors that hold where nothing else is said.
 */
#ifndef WEIR_HTTP_H
#define WEIR_HTTP_H

#include "api.h"

struct weir_http_rules {
    int64_t retries;
    double rate;
    int64_t breaker;
    int64_t max_reply;
    const char *ca_file;
};

#define WEIR_HTTP_OPTION(at, member, kind, ...)                                                    \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind,                                               \
        .offset = (at) + offsetof(weir_http_rules, member), __VA_ARGS__                            \
    }

/* The options that fill the weir_http_rules at this offset in an instance. */
#define WEIR_HTTP_OPTIONS(at)                                                                      \
    WEIR_HTTP_OPTION(at, retries, INT, .fallback = "0", .max = 100,                                \
                     .help = "How often a request that fails, or gets 429 or 5xx, is repeated"),   \
        WEIR_HTTP_OPTION(at, rate, FLOAT, .max = 1e9, .help = "The most requests in a second"),    \
        WEIR_HTTP_OPTION(at, breaker, INT, .fallback = "20", .max = 1e9,                           \
                         .help = "Failures in a row after which a server is rested; 0 for never"), \
        WEIR_HTTP_OPTION(at, max_reply, SIZE, .fallback = "16MB", .min = 1,                        \
                         .help = "The largest reply"),                                             \
        WEIR_HTTP_OPTION(at, ca_file, PATH, .help = "Certificates to trust, not the system's")

typedef struct weir_header {
    weir_text name, value;
} weir_header;

struct weir_request {
    uint32_t size;
    const weir_http_rules *rules; /* the same for all of a stage's requests */
    const char *method;
    const char *url; /* http or https */
    const weir_header *headers;
    size_t header_count;
    weir_text body;  /* none if `data` is NULL */
    int64_t timeout; /* for all attempts and the pauses between them, but not for the rate limit */
};

struct weir_reply {
    const char *error; /* why there is no reply, or NULL */
    int32_t status;
    const weir_header *headers; /* with names in lower case */
    size_t header_count;
    weir_text body;    /* any bytes */
    int64_t throttled; /* milliseconds spent waiting for the rate limit */
    bool outage;       /* the error is on the way to the server, so it may pass */
};

/* Starts a request. It is copied, except for its `rules`, which must last as long as the instance.
 * When it has ended, well or not, the host completes `call`. If that is NULL, a source is woken
 * instead. The exchange is the host's, and what is not finished is cancelled before close(). Before
 * open() it fails the run and gives NULL; any other trouble is in the reply's `error`. */
static inline weir_exchange *weir_http_start(weir_host *host, const weir_request *request,
                                             weir_call *call) {
    return host->api->http_start(host, request, call);
}

/* The outcome, in scratch memory, which uses the exchange up. While it has not ended: NULL, or with
 * `block`, for callbacks that may block, it waits. A NULL exchange gives a reply with an
 * `error`. */
static inline const weir_reply *weir_http_finish(weir_host *host, weir_exchange *exchange,
                                                 bool block) {
    return host->api->http_finish(host, exchange, block);
}

#endif

/* One request as libcurl sees it: checked, copied, and sent as often as its owner likes. */
#ifndef HTTP_TRANSFER_H
#define HTTP_TRANSFER_H

#include <curl/curl.h>
#include <weir/http.h>

#include "base/arena.h"

struct transfer {
    struct arena arena;
    const weir_http_rules *rules;
    const char *method, *url;
    const char *server; /* "scheme://host:port": all of the URL that a message may show */
    struct curl_slist *headers;
    weir_text body;
    unsigned redirects;

    CURL *easy;
    weir_buffer received;
    size_t header_weight;
    bool too_large;
    char trouble[CURL_ERROR_SIZE];
    weir_reply reply;
};

/* Fills a zeroed transfer. False, with `reply.error`, if the request cannot be sent. */
bool transfer_init(struct transfer *transfer, const weir_request *request,
                   const weir_http_rules *rules);
void transfer_free(struct transfer *transfer);

/* Readies `easy` for an attempt of at most so many milliseconds. */
void transfer_prepare(struct transfer *transfer, void *owner, long timeout);
/* Fills `reply` from an attempt that has ended. False if it was redirected and is to go again. */
bool transfer_conclude(struct transfer *transfer, CURLcode result);

/* Makes the reply an error, and gives false. */
__attribute__((format(printf, 2, 3))) bool transfer_fail(struct transfer *transfer,
                                                         const char *format, ...);

#endif

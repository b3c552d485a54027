/* Sends bodies to one URL, one at a time, over a connection that it keeps. */
#ifndef HTTP_POSTER_H
#define HTTP_POSTER_H

#include <curl/curl.h>

#include "access.h"

struct poster {
    const struct access *access;
    struct link *link;
    const char *method, *content_type;
    int64_t timeout;

    /* Of the last reply. */
    long status;
    int pause;      /* the milliseconds that its Retry-After asks for */
    char said[200]; /* the start of its body, as one line of ASCII */

    /* The rest is the poster's own. */
    CURLM *multi;
    CURL *easy;
    char trouble[CURL_ERROR_SIZE];
};

/* Why libcurl cannot use this URL, or NULL. */
const char *poster_check_url(const char *url);

/* Set the first members beforehand. False if libcurl cannot start. */
bool poster_open(struct poster *poster);
/* Whether or not it was opened. */
void poster_close(struct poster *poster);

/* True if a reply came, whatever its status. Otherwise it has called link_lost() or link_fail(),
 * unless the link is closing. */
bool poster_send(struct poster *poster, const char *idempotency_key, weir_text body);

#endif

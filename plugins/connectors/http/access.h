/* The options with which the http source and sink reach a server, or let a client in. */
#ifndef HTTP_ACCESS_H
#define HTTP_ACCESS_H

#include "shared/credentials.h"
#include "shared/link.h"

struct access {
    const char *url, *token;
    weir_list headers;
    struct credentials credentials;
};

#define ACCESS_OPTIONS(instance)                                                                   \
    {.name = "token",                                                                              \
     .type = WEIR_OPTION_TEXT,                                                                     \
     .offset = offsetof(instance, access.token),                                                   \
     .flags = WEIR_SECRET,                                                                         \
     .help = "A bearer token, in place of user and password"},                                     \
        LOGIN_OPTIONS(offsetof(instance, access.credentials)),                                     \
        TLS_OPTIONS(offsetof(instance, access.credentials)), {                                     \
        .name = "headers", .type = WEIR_OPTION_TEXT, .offset = offsetof(instance, access.headers), \
        .flags = WEIR_GROUP | WEIR_SECRET, .help = "Headers for every request to `url`"            \
    }

weir_status access_check(const struct access *access, weir_host *host);
/* The URL without its path, which may be a secret as its query may; in scratch memory. */
const char *access_server(const struct access *access, weir_host *host);
bool access_has_header(const struct access *access, const char *name);

/* Whether the same request may well succeed later. */
static inline bool status_is_passing(long status) {
    return status == 408 || status == 425 || status == 429 || status >= 500;
}

/* The pause in milliseconds for a Retry-After, within reason. */
static inline int retry_pause(int64_t seconds) {
    return seconds < 0 ? 0 : (int)(seconds < 3600 ? seconds : 3600) * 1000;
}

#endif

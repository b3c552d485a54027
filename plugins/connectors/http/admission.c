/* Decides from a request's head whether its body is wanted. */
#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <strings.h>

#include "source.h"

const struct refusal too_large = {413, "the body is larger than max_body\n"},
                     too_busy = {429, "the pipeline is behind\n", "Retry-After", "1"},
                     stopping = {503, "the pipeline is stopping\n", "Retry-After", "1"};

static const struct refusal
    foreign_page = {403, "requests from this web page are not allowed; see origins\n"},
    preflight = {204, "", "Access-Control-Allow-Methods", "POST, PUT"},
    no_token = {401, "the token is missing or wrong\n", "WWW-Authenticate", "Bearer"},
    no_login = {401, "the user or password is missing or wrong\n", "WWW-Authenticate",
                "Basic realm=\"weir\""},
    wrong_path = {404, "nothing is taken at this path\n"},
    wrong_method = {405, "send records with POST or PUT\n", "Allow", "POST, PUT"},
    wrong_encoding = {415, "only gzip can be unpacked\n", "Accept-Encoding", "gzip"};

const char *admission_origin(const struct http_source *source, struct MHD_Connection *connection) {
    const char *origin = source->origins.count ? header_of(connection, "Origin") : NULL;
    for (size_t i = 0; origin && i < source->origins.count; i++) {
        const char *allowed = source->origins.items[i].text;
        if (strcmp(allowed, "*") == 0 || strcasecmp(allowed, origin) == 0)
            return origin;
    }
    return NULL;
}

bool admission_is_gzip(struct MHD_Connection *connection) {
    const char *encoding = header_of(connection, "Content-Encoding");
    return encoding && strcasecmp(encoding, "gzip") == 0;
}

/* How long it takes does not tell how much of the secret was right. */
static bool is_authorized(const char *wanted, const char *given) {
    size_t scheme = strcspn(wanted, " "), size = strlen(wanted);
    return given && strlen(given) == size && strncasecmp(given, wanted, scheme) == 0 &&
           gnutls_memcmp(given + scheme, wanted + scheme, size - scheme) == 0;
}

static const struct refusal *judge_body(struct http_source *source,
                                        struct MHD_Connection *connection) {
    const char *encoding = header_of(connection, "Content-Encoding");
    const char *length = header_of(connection, "Content-Length");
    if (encoding && strcasecmp(encoding, "identity") != 0 && !admission_is_gzip(connection))
        return &wrong_encoding;
    if (length && strtoull(length, NULL, 10) > (uint64_t)source->max_body)
        return &too_large;
    return spool_is_full(&source->spool) ? &too_busy : NULL;
}

const struct refusal *admission_judge(struct http_source *source, struct MHD_Connection *connection,
                                      const char *path, const char *method) {
    /* Any page that is open in a browser on this machine can post to loopback. */
    bool from_page = header_of(connection, "Origin");
    if (from_page && !admission_origin(source, connection))
        return &foreign_page;
    if (from_page && strcmp(method, "OPTIONS") == 0)
        return &preflight;
    if (source->authorization &&
        !is_authorized(source->authorization, header_of(connection, "Authorization")))
        return source->access.token ? &no_token : &no_login;
    if (source->path && strcmp(path, source->path) != 0)
        return &wrong_path;
    if (strcmp(method, "POST") != 0 && strcmp(method, "PUT") != 0)
        return &wrong_method;
    return judge_body(source, connection);
}

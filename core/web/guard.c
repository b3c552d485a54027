#include "web/guard.h"

#include <arpa/inet.h>
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <string.h>

static bool is_loopback4(const void *address) {
    return *(const unsigned char *)address == IN_LOOPBACKNET;
}

static bool is_loopback6(const struct in6_addr *address) {
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && is_loopback4(&address->s6_addr[12]));
}

bool is_loopback(const struct sockaddr_storage *address) {
    if (address->ss_family == AF_INET6)
        return is_loopback6(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return is_loopback4(&((const struct sockaddr_in *)address)->sin_addr);
}

bool is_local_host(const char *host, const char *own_name) {
    if (!host) /* HTTP/1.0, which no browser speaks */
        return true;
    char name[256], end;
    struct in6_addr six;
    if (sscanf(host, "[%255[^]]%c", name, &end) == 2)
        return end == ']' && inet_pton(AF_INET6, name, &six) == 1 && is_loopback6(&six);
    if (sscanf(host, "%255[^:]", name) != 1)
        return false;
    struct in_addr four;
    if (inet_pton(AF_INET, name, &four) == 1)
        return is_loopback4(&four);
    return strcasecmp(name, "localhost") == 0 || strcasecmp(name, own_name) == 0;
}

/* What follows the start, in whichever case it is written; NULL if it starts otherwise. */
static const char *after(const char *start, const char *text) {
    return strncasecmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

bool is_own_origin(const char *host, const char *origin, const char *site) {
    /* The browser's word, which no script can set, holds behind a proxy that rewrites Host. */
    if (!origin || (site && strcmp(site, "same-origin") == 0))
        return true;
    const char *authority = after("http://", origin);
    if (!authority)
        authority = after("https://", origin);
    return host && authority && strcasecmp(authority, host) == 0;
}

bool is_valid_token(const char *token) {
    for (const unsigned char *at = (const unsigned char *)token; *at; at++)
        if (*at <= ' ' || *at > '~')
            return false;
    return true;
}

bool bears_token(const char *authorization, const char *token) {
    const char *given = authorization ? after("Bearer ", authorization) : NULL;
    size_t size = strlen(token);
    return given && strlen(given) == size && gnutls_memcmp(given, token, size) == 0;
}

#include "access.h"

#include <strings.h>

static bool is_https(const char *url) {
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

/* The "USER:PASSWORD@HOST:PORT" of a URL that has a scheme. */
static weir_text authority_of(const char *url) {
    const char *start = strchr(url, '/') + strlen("//");
    return (weir_text){start, strcspn(start, "/?#")};
}

/* A password with a / in it would otherwise pass for a port, and be printed. */
static bool names_server(weir_text authority) {
    const char *end = authority.data + authority.size, *at = end;
    while (at > authority.data && !strchr(":@]", at[-1]))
        at--;
    if (at == authority.data || at[-1] != ':')
        return at < end || at[-1] == ']';
    return at + strspn(at, "0123456789") == end;
}

static weir_status check_url(const struct access *access, weir_host *host) {
    const char *url = access->url;
    if ((!is_https(url) && strncasecmp(url, "http://", strlen("http://")) != 0) ||
        !names_server(authority_of(url)) || strpbrk(url, " \t\r\n"))
        return weir_mistake(host, "url",
                            "write http://HOST[:PORT]/... or https://..., with no spaces");
    if (!is_https(url) && (access->credentials.ca_file || access->credentials.cert_file))
        return weir_mistake(host, "url", "certificates need a `url` that starts with https://");
    return WEIR_OK;
}

static weir_status check_login(const struct access *access, weir_host *host) {
    const char *user = access->credentials.user, *password = access->credentials.password;
    if (!user != !password)
        return weir_mistake(host, user ? "user" : "password", "give both `user` and `password`");
    if (user && strchr(user, ':'))
        return weir_mistake(host, "user", "HTTP allows no colon in a user's name");
    if (access->token && (!*access->token || strpbrk(access->token, " \t\r\n")))
        return weir_mistake(host, "token", "the token is empty, or holds a space or line break");
    if (!!access->token + !!user + access_has_header(access, "Authorization") > 1)
        return weir_mistake(host, user ? "user" : "token",
                            "give only one of `token`, `user` and an Authorization header");
    return WEIR_OK;
}

weir_status access_check(const struct access *access, weir_host *host) {
    for (size_t i = 0; i < access->headers.count; i++) {
        const char *name = access->headers.names[i];
        if (!*name || strpbrk(name, "\r\n\t :;") || strpbrk(access->headers.items[i].text, "\r\n"))
            return weir_mistake(host, "headers",
                                "a header is one word and a value with no line break");
    }
    if (access->credentials.key_file && !access->credentials.cert_file)
        return weir_mistake(host, "key_file", "`key_file` needs `cert_file`");
    if (access->url && check_url(access, host) != WEIR_OK)
        return WEIR_FATAL;
    return check_login(access, host);
}

const char *access_server(const struct access *access, weir_host *host) {
    weir_text authority = authority_of(access->url);
    size_t size = (size_t)(authority.data - access->url) + authority.size;
    char *server = memcpy(weir_scratch(host, size + 1), access->url, size);
    server[size] = '\0';
    return server;
}

bool access_has_header(const struct access *access, const char *name) {
    for (size_t i = 0; i < access->headers.count; i++)
        if (strcasecmp(access->headers.names[i], name) == 0)
            return true;
    return false;
}

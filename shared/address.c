#include "address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static weir_text join(char name[ADDRESS_NAME], const char *host, uint16_t port) {
    snprintf(name, ADDRESS_NAME, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
    return weir_str(name);
}

/* -1 if it is none. */
static int port_in(const char *text) {
    unsigned long port = strtoul(text, NULL, 10);
    return !*text || text[strspn(text, "0123456789")] || port > UINT16_MAX ? -1 : (int)port;
}

bool address_parse(struct address *address) {
    const char *text = address->text, *colon = strrchr(text, ':');
    weir_text name = colon ? (weir_text){text, (size_t)(colon - text)} : weir_str("127.0.0.1");
    bool bracketed = name.size >= 2 && name.data[0] == '[' && name.data[name.size - 1] == ']';
    if (bracketed)
        name = (weir_text){name.data + 1, name.size - 2};
    int port = port_in(colon ? colon + 1 : text);
    if (port < 0 || !name.size || name.size >= ADDRESS_HOST ||
        strcspn(name.data, bracketed ? "[]/@ " : "[]/@ :") != name.size)
        return false;
    snprintf(address->host, sizeof address->host, "%.*s", (int)name.size, name.data);
    snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    join(address->name, address->host, (uint16_t)port);
    return true;
}

weir_status address_configure(struct address *address, weir_host *host, const char *option) {
    if (address_parse(address) && strcmp(address->port, "0") != 0)
        return WEIR_OK;
    return weir_mistake(host, option,
                        "write \"PORT\", \"HOST:PORT\" or \"[IPV6]:PORT\", with a port from 1 "
                        "to 65535");
}

/* -1, with errno, on failure. */
static int listen_at(const struct addrinfo *place) {
    int descriptor = socket(place->ai_family, place->ai_socktype | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    /* A restart must not wait for old connections. With datagrams it would share the port. */
    int is_stream = place->ai_socktype == SOCK_STREAM;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &is_stream, sizeof is_stream);
    if (bind(descriptor, place->ai_addr, place->ai_addrlen) == 0 &&
        (!is_stream || listen(descriptor, SOMAXCONN) == 0))
        return descriptor;
    int error = errno;
    close(descriptor);
    errno = error;
    return -1;
}

const struct addrinfo *address_choose(const struct addrinfo *places) {
    for (const struct addrinfo *place = places; place; place = place->ai_next)
        if (place->ai_family == AF_INET)
            return place;
    return places;
}

int address_bind(const struct address *address, int type, const char **cause) {
    struct addrinfo wanted = {.ai_socktype = type}, *places;
    int error = getaddrinfo(address->host, address->port, &wanted, &places);
    if (error) {
        *cause = gai_strerror(error);
        return -1;
    }
    int descriptor = listen_at(address_choose(places));
    *cause = descriptor < 0 ? strerror(errno) : NULL;
    freeaddrinfo(places);
    return descriptor;
}

int address_listen(const struct address *address, weir_host *host, int type) {
    const char *cause;
    int descriptor = address_bind(address, type, &cause);
    if (descriptor < 0)
        weir_fail(host, "cannot listen on %s: %s", address->name, cause);
    else
        weir_log(host, WEIR_INFO, "listening on %s", address->name);
    return descriptor;
}

weir_text address_print(char name[ADDRESS_NAME], const struct sockaddr_storage *address) {
    const struct sockaddr_in *four = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)address;
    char host[INET6_ADDRSTRLEN];
    if (address->ss_family == AF_INET6)
        return join(name, inet_ntop(AF_INET6, &six->sin6_addr, host, sizeof host),
                    ntohs(six->sin6_port));
    return join(name, inet_ntop(AF_INET, &four->sin_addr, host, sizeof host),
                ntohs(four->sin_port));
}

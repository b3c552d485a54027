#include "sender.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    CONNECT_TIMEOUT = 10000
};

const weir_option sender_options[] = {
    WEIR_OPTION(struct sender, address, TEXT, .flags = WEIR_REQUIRED,
                .help = "\"[HOST:]PORT\" to send to"),
    OUTBOX_OPTIONS,
    {0},
};

weir_status sender_configure(struct sender *sender, weir_host *host, weir_setup *setup,
                             const struct courier *courier) {
    setup->loses = true;
    if (address_configure(&sender->address, host, "address") != WEIR_OK)
        return WEIR_FATAL;
    return outbox_configure(&sender->outbox, host, setup, courier);
}

weir_status sender_open(void *self, weir_host *host) {
    struct sender *sender = self;
    sender->outbox.most_messages = 32 * 1024;
    sender->outbox.most_bytes = 4 << 20;
    return outbox_open(&sender->outbox, host, sender->address.name);
}

void sender_close(void *self, weir_host *host) {
    struct sender *sender = self;
    outbox_close(&sender->outbox);
}

int sender_error(const struct sender *sender) {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(sender->socket, SOL_SOCKET, SO_ERROR, &error, &size);
    return error;
}

bool sender_lost(struct sender *sender, int error) {
    return link_lost(&sender->outbox.link, "%s", strerror(error));
}

/* Gives 0 or an errno. */
static int connect_to(struct sender *sender, const struct addrinfo *place) {
    sender->socket = socket(place->ai_family, place->ai_socktype | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (sender->socket < 0)
        return errno;
    if (connect(sender->socket, place->ai_addr, place->ai_addrlen) != 0 && errno != EINPROGRESS)
        return errno;
    int events = link_wait(&sender->outbox.link, sender->socket, POLLOUT, CONNECT_TIMEOUT);
    if (events > 0)
        return sender_error(sender);
    return events ? ECANCELED : ETIMEDOUT;
}

bool sender_connect(struct sender *sender, int type) {
    struct addrinfo wanted = {.ai_socktype = type}, *places;
    sender->socket = -1;
    int error = getaddrinfo(sender->address.host, sender->address.port, &wanted, &places);
    if (error)
        return link_lost(&sender->outbox.link, "%s", gai_strerror(error));
    /* Datagrams connect to anything, so the choice is the one that a listener makes. */
    const struct addrinfo *place = type == SOCK_DGRAM ? address_choose(places) : places;
    for (; place && (error = connect_to(sender, place)); place = place->ai_next)
        sender_disconnect(sender);
    freeaddrinfo(places);
    return !error || sender_lost(sender, error);
}

void sender_disconnect(void *self) {
    struct sender *sender = self;
    if (sender->socket >= 0)
        close(sender->socket);
    sender->socket = -1;
}

/* What the tcp and udp sinks share: an outbox, and a socket that its courier connects. */
#ifndef SOCKET_SENDER_H
#define SOCKET_SENDER_H

#include "shared/address.h"
#include "shared/outbox.h"

struct sender {
    struct outbox outbox;
    struct address address;
    int socket; /* non-blocking; -1 if the last attempt failed */
};

extern const weir_option sender_options[];
extern const weir_plugin tcp_sink, udp_sink;

weir_status sender_configure(struct sender *sender, weir_host *host, weir_setup *setup,
                             const struct courier *courier);
weir_status sender_open(void *self, weir_host *host);
void sender_close(void *self, weir_host *host);

/* For a courier. `type` is SOCK_STREAM or SOCK_DGRAM. */
bool sender_connect(struct sender *sender, int type);
void sender_disconnect(void *self);
/* Takes the error that the network has reported for the socket, or gives 0. */
int sender_error(const struct sender *sender);
/* link_lost() for an errno. */
bool sender_lost(struct sender *sender, int error);

#endif

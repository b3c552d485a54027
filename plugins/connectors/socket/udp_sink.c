/* Sends each record as a datagram. */
#include <errno.h>
#include <poll.h>

#include "sender.h"

struct udp_sink {
    struct sender sender;
    uint64_t next; /* messages before this number have gone, and are not repeated in this run */
    uint64_t last; /* the number of the latest that went */
};

static bool connect_socket(void *self, struct receipt *receipt) {
    return sender_connect(self, SOCK_DGRAM);
}

/* Gives 0 or an errno. sendmmsg() would swallow the error that says that nobody listens. */
static int send_parcel(struct udp_sink *sink, struct parcel *parcel) {
    struct sender *sender = &sink->sender;
    weir_text body = parcel->message.body;
    while (send(sender->socket, body.data, body.size, 0) < 0) {
        if (errno == EMSGSIZE) {
            outbox_refuse(&sender->outbox, parcel, "%zu bytes are too many for a datagram",
                          body.size);
            return 0;
        }
        if (errno != EAGAIN)
            return errno;
        if (link_wait(&sender->outbox.link, sender->socket, POLLOUT, -1) < 0)
            return ECANCELED;
    }
    sink->last = parcel->number;
    return 0;
}

static bool send_datagrams(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct udp_sink *sink = self;
    int error = 0;
    for (size_t i = 0; i < delivery->count && !error; i++)
        if (delivery->parcels[i].number >= sink->next)
            error = send_parcel(sink, &delivery->parcels[i]);
    if (!error)
        error = sender_error(&sink->sender);
    /* An error from the network is about the datagram before the call that reports it. */
    if (error)
        sink->next = sink->last;
    return !error || sender_lost(&sink->sender, error);
}

static const struct courier courier = {
    .connect = connect_socket,
    .send = send_datagrams,
    .disconnect = sender_disconnect,
    .at_once = true,
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    setup->caveat = "datagrams are not acknowledged, so any can be lost, repeated or reordered";
    return sender_configure(self, host, setup, &courier);
}

const weir_plugin udp_sink = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED,
    .name = "udp",
    .summary = "Sends each record as a UDP datagram",
    .options = sender_options,
    .self_size = sizeof(struct udp_sink),
    .configure = configure,
    .open = sender_open,
    .close = sender_close,
    .write = outbox_write,
};

/* Writes records to a TCP connection. */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "sender.h"
#include "shared/bytes.h"

enum {
    PIECE = 64 * 1024, /* bytes for one send() */
    LONGEST_PAUSE = 100
};

struct tcp_sink {
    struct sender sender;
    weir_buffer piece;
    bool begun; /* this connection has had its preamble */
};

static bool connect_stream(void *self, struct receipt *receipt) {
    struct tcp_sink *sink = self;
    sink->begun = false;
    if (!sender_connect(&sink->sender, SOCK_STREAM))
        return false;
    setsockopt(sink->sender.socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return true;
}

/* Waits, but first drops whatever the receiver has said, since one that is not read would stall.
 * This and the next two give 0 or an errno. */
static int pause_for(struct sender *sender, short events, int timeout) {
    if (recv(sender->socket, NULL, INT32_MAX, MSG_TRUNC) < 0 && errno != EAGAIN)
        return errno;
    int came = link_wait(&sender->outbox.link, sender->socket, events, timeout);
    if (came < 0)
        return ECANCELED;
    int error = came & POLLERR ? sender_error(sender) : 0;
    return !error && came & POLLHUP ? EPIPE : error;
}

static int write_piece(struct tcp_sink *sink) {
    weir_text rest = bytes_text(&sink->piece);
    int error = 0;
    while (rest.size && !error) {
        ssize_t sent = send(sink->sender.socket, rest.data, rest.size, MSG_NOSIGNAL);
        if (sent >= 0)
            rest = (weir_text){rest.data + sent, rest.size - (size_t)sent};
        else
            error = errno == EAGAIN ? pause_for(&sink->sender, POLLOUT, LONGEST_PAUSE) : errno;
    }
    sink->piece.size = 0;
    return error;
}

/* A write succeeds even if the receiver has gone. Only its machine's acknowledgement tells, and
 * there is no event for that. */
static int await_acknowledgement(struct sender *sender) {
    for (int pause = 0;; pause += pause < LONGEST_PAUSE) {
        int error = pause_for(sender, 0, pause), unacknowledged = 0;
        if (error)
            return error;
        if (ioctl(sender->socket, SIOCOUTQ, &unacknowledged) != 0)
            return errno;
        if (!unacknowledged)
            return 0;
    }
}

static bool send_stream(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct tcp_sink *sink = self;
    int error = 0;
    for (size_t i = 0; i < delivery->count && !error; i++) {
        const struct message *message = &delivery->parcels[i].message;
        if (!sink->begun)
            bytes_add(&sink->piece, message->preamble);
        sink->begun = true;
        bytes_add(&sink->piece, message->body);
        if (sink->piece.size >= PIECE || i + 1 == delivery->count)
            error = write_piece(sink);
    }
    if (!error)
        error = await_acknowledgement(&sink->sender);
    return !error || sender_lost(&sink->sender, error);
}

static const struct courier courier = {
    .connect = connect_stream,
    .send = send_stream,
    .disconnect = sender_disconnect,
    .streams = true,
    .at_once = true,
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    setup->caveat = "TCP does not say what the receiver has kept, so a broken connection can lose "
                    "or repeat records, and a crash repeats those since the last checkpoint";
    return sender_configure(self, host, setup, &courier);
}

static void close_sink(void *self, weir_host *host) {
    struct tcp_sink *sink = self;
    sender_close(&sink->sender, host);
    bytes_free(&sink->piece);
}

const weir_plugin tcp_sink = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED,
    .name = "tcp",
    .summary = "Writes records to a TCP connection",
    .options = sender_options,
    .self_size = sizeof(struct tcp_sink),
    .configure = configure,
    .open = sender_open,
    .close = close_sink,
    .write = outbox_write,
};

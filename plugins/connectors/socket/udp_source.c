/* Reads each datagram as a message. */
#include <inttypes.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "sender.h"
#include "shared/bytes.h"
#include "shared/spool.h"

enum {
    BURST = 32, /* datagrams for one system call */
    LARGEST_DATAGRAM = 64 * 1024,
    KERNEL_BUFFER = 8 << 20, /* net.core.rmem_max may allow less */
    LOOK_INTERVAL = 1000,
    FULL_PAUSE = 10,
    REPORT_INTERVAL = 10000
};

struct udp_source {
    struct spool spool;
    struct address listen;
    int socket;
    char (*datagrams)[LARGEST_DATAGRAM]; /* NULL until the socket is open */
    uint32_t reported_drops;
    int64_t next_report;
};

static const weir_option options[] = {
    LISTEN_OPTION(offsetof(struct udp_source, listen), WEIR_REQUIRED),
    ENVELOPE_OPTION(offsetof(struct spool, envelope), "sender_field", topic_field,
                    "A field to take the sender's \"HOST:PORT\""),
    SPOOL_OPTIONS,
    {0},
};

static void receive(struct udp_source *source) {
    struct sockaddr_storage senders[BURST];
    struct iovec rooms[BURST];
    struct mmsghdr heads[BURST];
    for (int i = 0; i < BURST; i++) {
        rooms[i] = (struct iovec){source->datagrams[i], LARGEST_DATAGRAM};
        heads[i].msg_hdr = (struct msghdr){.msg_name = &senders[i],
                                           .msg_namelen = sizeof senders[i],
                                           .msg_iov = &rooms[i],
                                           .msg_iovlen = 1};
    }
    int count = recvmmsg(source->socket, heads, BURST, 0, NULL);
    for (int i = 0; i < count; i++) {
        char sender[ADDRESS_NAME];
        struct message message = {.body = {source->datagrams[i], heads[i].msg_len}};
        if (source->spool.envelope.topic_field)
            message.topic = address_print(sender, &senders[i]);
        spool_add(&source->spool, &message);
    }
}

/* Only the kernel drops datagrams, so its count is the whole. */
static void report_drops(struct udp_source *source) {
    uint32_t facts[SK_MEMINFO_VARS];
    socklen_t size = sizeof facts;
    if (getsockopt(source->socket, SOL_SOCKET, SO_MEMINFO, facts, &size) != 0 ||
        facts[SK_MEMINFO_DROPS] == source->reported_drops)
        return;
    weir_log(source->spool.link.host, WEIR_WARNING,
             "dropped %" PRIu32 " datagrams that came faster than they could be taken; raise "
             "`max_backlog` or net.core.rmem_max",
             facts[SK_MEMINFO_DROPS] - source->reported_drops);
    source->reported_drops = facts[SK_MEMINFO_DROPS];
    source->next_report = steady_time() + REPORT_INTERVAL;
}

static void serve(void *self) {
    struct udp_source *source = self;
    struct link *link = &source->spool.link;
    for (int events = 0; events >= 0;) {
        events = spool_is_full(&source->spool)
                     ? link_wait(link, -1, 0, FULL_PAUSE)
                     : link_wait(link, source->socket, POLLIN, LOOK_INTERVAL);
        if (events > 0)
            receive(source);
        if (events < 0 || steady_time() >= source->next_report)
            report_drops(source);
    }
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct udp_source *source = self;
    setup->loses = true;
    setup->caveat = "datagrams are not acknowledged, so those that come too fast, just before a "
                    "crash or while weir is down are lost";
    if (address_configure(&source->listen, host, "listen") != WEIR_OK)
        return WEIR_FATAL;
    return spool_configure(&source->spool, host);
}

static weir_status open_source(void *self, weir_host *host) {
    struct udp_source *source = self;
    if (spool_open(&source->spool, host, source->listen.name, NULL) != WEIR_OK)
        return WEIR_FATAL;
    source->socket = address_listen(&source->listen, host, SOCK_DGRAM);
    if (source->socket < 0)
        return WEIR_FATAL;
    setsockopt(source->socket, SOL_SOCKET, SO_RCVBUF, &(int){KERNEL_BUFFER}, sizeof(int));
    source->datagrams = reallocate(NULL, BURST * sizeof *source->datagrams);
    link_start(&source->spool.link, serve, source);
    return WEIR_OK;
}

static void close_source(void *self, weir_host *host) {
    struct udp_source *source = self;
    spool_close(&source->spool);
    if (source->datagrams)
        close(source->socket);
    free(source->datagrams);
}

static const weir_plugin udp_source = {
    WEIR_DESCRIPTOR,
    SPOOL_SOURCE,
    .traits = SPOOL_TRAITS,
    .name = "udp",
    .summary = "Listens for UDP datagrams, and reads each as a message",
    .options = options,
    .self_size = sizeof(struct udp_source),
    .configure = configure,
    .open = open_source,
    .close = close_source,
};

WEIR_EXPORT(&udp_source, &udp_sink)

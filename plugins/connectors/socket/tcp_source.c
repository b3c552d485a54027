/* Reads each TCP connection as a stream, on a libuv loop that the link's thread runs. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>
#include <uv.h>

#include "sender.h"
#include "shared/bytes.h"
#include "shared/spool.h"

enum {
    ACCEPT_PAUSE = 10, /* milliseconds, while descriptors have run out */
    PROBE_AFTER = 60 /* seconds of silence, after which TCP asks whether the sender still exists */
};

struct connection {
    uv_poll_t watch;
    int socket;
    LIST_ENTRY(connection) others; /* while it waits */
    bool ended; /* it waits for its ticket to be stored, and otherwise for room in the spool */
    uint64_t stream, ticket;
    char sender[ADDRESS_NAME];
};

struct tcp_source {
    struct spool spool;
    struct address listen;
    int64_t max_connections;

    uv_loop_t loop;
    int socket; /* valid once there is a loop, or -1 */
    uv_async_t changed;
    uv_poll_t callers, closed;
    bool has_loop;
    LIST_HEAD(, connection) waiting;
    int64_t connection_count;
    char piece[SPOOL_PIECE];
};

static const weir_option options[] = {
    LISTEN_OPTION(offsetof(struct tcp_source, listen), WEIR_REQUIRED),
    WEIR_OPTION(struct tcp_source, max_connections, INT, .fallback = "512", .min = 1, .max = 1e6,
                .help = "Further senders wait until one has left"),
    SPOOL_OPTIONS,
    {0},
};

static void set_option(const struct connection *connection, int level, int name, int value) {
    setsockopt(connection->socket, level, name, &value, sizeof value);
}

/* With `reset`, closing the socket gives the sender an error, even if a crash is what closes it. */
static void choose_ending(const struct connection *connection, bool reset) {
    setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &(struct linger){reset},
               sizeof(struct linger));
}

/* Only a connection's handle has data. */
static void release(uv_handle_t *handle) {
    struct connection *connection = handle->data;
    if (connection)
        close(connection->socket);
    free(connection);
}

static void suspend(struct tcp_source *source, struct connection *connection, bool ended) {
    connection->ended = ended;
    uv_poll_stop(&connection->watch);
    LIST_INSERT_HEAD(&source->waiting, connection, others);
}

static void on_bytes(uv_poll_t *watch, int status, int events) {
    struct tcp_source *source = watch->loop->data;
    struct connection *connection = watch->data;
    /* After an error libuv reports no more, so what came before it is read now. */
    ssize_t size;
    do {
        size = read(connection->socket, source->piece, SPOOL_PIECE);
        if (size > 0)
            spool_add_bytes(&source->spool, connection->stream, connection->sender,
                            (weir_text){source->piece, (size_t)size});
    } while (size > 0 && status != 0);
    if (status != 0 || size == 0 || (size < 0 && errno != EAGAIN)) {
        bool broken = status != 0 || size < 0;
        connection->ticket = spool_end_stream(&source->spool, connection->stream, broken);
        suspend(source, connection, true);
    } else if (spool_is_full(&source->spool)) {
        suspend(source, connection, false);
    }
}

static void admit(struct tcp_source *source, int socket, const struct sockaddr_storage *sender) {
    struct connection *connection = reallocate(NULL, sizeof *connection);
    *connection = (struct connection){
        .watch.data = connection, .socket = socket, .stream = spool_new_stream(&source->spool)};
    address_print(connection->sender, sender);
    choose_ending(connection, true);
    set_option(connection, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(connection, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER);
    if (uv_poll_init(&source->loop, &connection->watch, socket) != 0) {
        release((uv_handle_t *)&connection->watch);
        return;
    }
    uv_poll_start(&connection->watch, UV_READABLE, on_bytes);
    if (++source->connection_count == source->max_connections)
        uv_poll_stop(&source->callers);
}

static void on_caller(uv_poll_t *callers, int status, int events) {
    struct tcp_source *source = callers->loop->data;
    struct sockaddr_storage sender = {0};
    int socket = accept4(source->socket, (struct sockaddr *)&sender, &(socklen_t){sizeof sender},
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        admit(source, socket, &sender);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        link_lost(&source->spool.link, "cannot accept a connection: %s", strerror(errno));
        link_wait(&source->spool.link, -1, 0, ACCEPT_PAUSE);
    }
}

static void hang_up(struct tcp_source *source, struct connection *connection) {
    choose_ending(connection, false);
    uv_close((uv_handle_t *)&connection->watch, release);
    if (source->connection_count-- == source->max_connections)
        uv_poll_start(&source->callers, UV_READABLE, on_caller);
}

/* A sender that has finished sees an orderly close only once all that it sent is stored. */
static void on_changed(uv_async_t *changed) {
    struct tcp_source *source = changed->loop->data;
    uint64_t stored = spool_stored(&source->spool);
    bool full = spool_is_full(&source->spool);
    struct connection *next = LIST_FIRST(&source->waiting);
    for (struct connection *connection; (connection = next);) {
        next = LIST_NEXT(connection, others);
        if (connection->ended ? connection->ticket > stored : full)
            continue;
        LIST_REMOVE(connection, others);
        if (connection->ended)
            hang_up(source, connection);
        else
            uv_poll_start(&connection->watch, UV_READABLE, on_bytes);
    }
}

static void wake_loop(void *self) {
    struct tcp_source *source = self;
    uv_async_send(&source->changed);
}

static void on_link_closed(uv_poll_t *closed, int status, int events) {
    uv_poll_stop(closed);
    uv_stop(closed->loop);
}

static void serve(void *self) {
    struct tcp_source *source = self;
    uv_poll_init(&source->loop, &source->closed, source->spool.link.closed);
    uv_poll_start(&source->closed, UV_READABLE, on_link_closed);
    uv_poll_init(&source->loop, &source->callers, source->socket);
    uv_poll_start(&source->callers, UV_READABLE, on_caller);
    uv_run(&source->loop, UV_RUN_DEFAULT);
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct tcp_source *source = self;
    setup->loses = true;
    setup->caveat = "TCP acknowledges bytes before they are stored, so those on their way at a "
                    "stop or crash are lost";
    if (address_configure(&source->listen, host, "listen") != WEIR_OK)
        return WEIR_FATAL;
    return spool_configure(&source->spool, host);
}

static weir_status open_source(void *self, weir_host *host) {
    struct tcp_source *source = self;
    int error = uv_loop_init(&source->loop);
    source->has_loop = !error;
    source->loop.data = source;
    source->socket = -1;
    if (!error)
        error = uv_async_init(&source->loop, &source->changed, on_changed);
    if (error)
        return weir_fail(host, "cannot make an event loop: %s", uv_strerror(error));
    if (spool_open(&source->spool, host, source->listen.name, wake_loop) != WEIR_OK)
        return WEIR_FATAL;
    source->socket = address_listen(&source->listen, host, SOCK_STREAM);
    if (source->socket < 0)
        return WEIR_FATAL;
    link_start(&source->spool.link, serve, source);
    return WEIR_OK;
}

static void close_handle(uv_handle_t *handle, void *unused) {
    if (!uv_is_closing(handle))
        uv_close(handle, release);
}

static void close_source(void *self, weir_host *host) {
    struct tcp_source *source = self;
    spool_close(&source->spool);
    if (!source->has_loop)
        return;
    uv_walk(&source->loop, close_handle, NULL);
    uv_run(&source->loop, UV_RUN_DEFAULT);
    uv_loop_close(&source->loop);
    if (source->socket >= 0)
        close(source->socket);
}

static const weir_plugin tcp_source = {
    WEIR_DESCRIPTOR,
    SPOOL_SOURCE,
    .traits = SPOOL_TRAITS,
    .name = "tcp",
    .summary = "Listens for TCP connections, and reads each as a stream",
    .options = options,
    .self_size = sizeof(struct tcp_source),
    .configure = configure,
    .open = open_source,
    .close = close_source,
};

WEIR_EXPORT(&tcp_source, &tcp_sink)

/* Reads each TCP connection as a stream, on a libuv loop that the link's thread runs. */
#include <stdlib.h>
#include <sys/queue.h>
#include <uv.h>

#include "sender.h"
#include "shared/bytes.h"
#include "shared/spool.h"

enum {
    PROBE_AFTER = 60 /* seconds of silence, after which TCP asks whether the sender still exists */
};

struct connection {
    uv_tcp_t handle;
    struct tcp_source *source;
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
    uv_tcp_t server;
    uv_async_t changed;
    uv_poll_t closed;
    bool has_loop;
    bool has_caller; /* libuv holds a connection that is yet to be accepted, and takes no other */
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

/* With `reset`, closing the socket gives the sender an error, even if a crash is what closes it. */
static void choose_ending(struct connection *connection, bool reset) {
    int descriptor;
    if (uv_fileno((uv_handle_t *)&connection->handle, &descriptor) == 0)
        setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){reset},
                   sizeof(struct linger));
}

static void free_connection(uv_handle_t *handle) {
    free(handle->data);
}

static void hang_up(struct connection *connection) {
    connection->source->connection_count--;
    uv_close((uv_handle_t *)&connection->handle, free_connection);
}

static void suspend(struct connection *connection, bool ended) {
    connection->ended = ended;
    uv_read_stop((uv_stream_t *)&connection->handle);
    LIST_INSERT_HEAD(&connection->source->waiting, connection, others);
}

static void lend_piece(uv_handle_t *handle, size_t wanted, uv_buf_t *buffer) {
    struct connection *connection = handle->data;
    *buffer = uv_buf_init(connection->source->piece, SPOOL_PIECE);
}

static void on_bytes(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    struct connection *connection = stream->data;
    struct spool *spool = &connection->source->spool;
    if (size < 0) {
        connection->ticket = spool_end_stream(spool, connection->stream, size != UV_EOF);
        suspend(connection, true);
    } else if (size > 0) {
        spool_add_bytes(spool, connection->stream, connection->sender,
                        (weir_text){buffer->base, (size_t)size});
        if (spool_is_full(spool))
            suspend(connection, false);
    }
}

static void admit_caller(struct tcp_source *source) {
    if (!source->has_caller || source->connection_count == source->max_connections)
        return;
    source->has_caller = false;
    source->connection_count++;
    struct connection *connection = reallocate(NULL, sizeof *connection);
    *connection = (struct connection){.handle.data = connection, .source = source};
    uv_tcp_init(&source->loop, &connection->handle);
    if (uv_accept((uv_stream_t *)&source->server, (uv_stream_t *)&connection->handle) != 0) {
        hang_up(connection);
        return;
    }
    struct sockaddr_storage sender = {0};
    uv_tcp_getpeername(&connection->handle, (struct sockaddr *)&sender, &(int){sizeof sender});
    address_print(connection->sender, &sender);
    connection->stream = spool_new_stream(&source->spool);
    choose_ending(connection, true);
    uv_tcp_keepalive(&connection->handle, true, PROBE_AFTER);
    uv_read_start((uv_stream_t *)&connection->handle, lend_piece, on_bytes);
}

static void on_caller(uv_stream_t *server, int status) {
    struct tcp_source *source = server->loop->data;
    if (status != 0)
        link_lost(&source->spool.link, "cannot accept a connection: %s", uv_strerror(status));
    source->has_caller = status == 0;
    admit_caller(source);
}

/* A sender that has finished sees an orderly close only once all that it sent is stored. */
static void on_changed(uv_async_t *changed) {
    struct tcp_source *source = changed->loop->data;
    uint64_t stored = spool_stored(&source->spool);
    bool full = spool_is_full(&source->spool);
    for (struct connection *next = LIST_FIRST(&source->waiting), *connection;
         (connection = next);) {
        next = LIST_NEXT(connection, others);
        if (!connection->ended && !full) {
            LIST_REMOVE(connection, others);
            uv_read_start((uv_stream_t *)&connection->handle, lend_piece, on_bytes);
        } else if (connection->ended && connection->ticket <= stored) {
            LIST_REMOVE(connection, others);
            choose_ending(connection, false);
            hang_up(connection);
        }
    }
    admit_caller(source);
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
    if (!error)
        error = uv_async_init(&source->loop, &source->changed, on_changed);
    if (error)
        return weir_fail(host, "cannot make an event loop: %s", uv_strerror(error));
    if (spool_open(&source->spool, host, source->listen.name, wake_loop) != WEIR_OK)
        return WEIR_FATAL;
    int descriptor = address_listen(&source->listen, host, SOCK_STREAM);
    if (descriptor < 0)
        return WEIR_FATAL;
    uv_tcp_init(&source->loop, &source->server);
    uv_tcp_open(&source->server, descriptor);
    uv_listen((uv_stream_t *)&source->server, SOMAXCONN, on_caller);
    link_start(&source->spool.link, serve, source);
    return WEIR_OK;
}

/* Only a connection's handle has data. */
static void close_handle(uv_handle_t *handle, void *unused) {
    if (!uv_is_closing(handle))
        uv_close(handle, free_connection);
}

static void close_source(void *self, weir_host *host) {
    struct tcp_source *source = self;
    spool_close(&source->spool);
    if (!source->has_loop)
        return;
    uv_walk(&source->loop, close_handle, NULL);
    uv_run(&source->loop, UV_RUN_DEFAULT);
    uv_loop_close(&source->loop);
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

/* Runs libmicrohttpd on the link's thread. */
#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "shared/bytes.h"
#include "source.h"

/* Times are milliseconds. */
enum {
    CONNECTION_MEMORY = 64 * 1024, /* which also limits a request's head */
    LONGEST_TURN = 1000,
    LINGER = 5000,
    FAREWELL = 2000,
    FAREWELL_TURN = 10
};

static const union MHD_ConnectionInfo *about(struct MHD_Connection *connection,
                                             enum MHD_ConnectionInfoType what) {
    return MHD_get_connection_info(connection, what);
}

/* Closing a socket with bytes unread resets it, and a client that sends its whole body before it
 * reads would never see why. So a copy of the descriptor keeps it open for a while. */
void listener_linger(struct MHD_Connection *connection) {
    bool *lingers = about(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    *lingers = true;
}

static void keep_socket(struct listener *listener, struct MHD_Connection *connection) {
    if (listener->lingering_count == MOST_LINGERING)
        return;
    int original = about(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    int copy = fcntl(original, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        listener->lingering[listener->lingering_count++] =
            (struct lingering){copy, steady_time() + LINGER};
}

static void drain_lingering(struct listener *listener, int64_t now) {
    for (size_t i = listener->lingering_count; i-- > 0;) {
        struct lingering *one = &listener->lingering[i];
        ssize_t size = recv(one->socket, NULL, INT32_MAX, MSG_TRUNC | MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno != EAGAIN) || now > one->deadline) {
            close(one->socket);
            *one = listener->lingering[--listener->lingering_count];
        }
    }
}

static void require_certificate(struct MHD_Connection *connection) {
    gnutls_session_t session = about(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
    gnutls_session_set_verify_cert(session, NULL, 0);
}

/* A connection's context says whether it is to linger. */
static void on_connection(void *self, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event) {
    struct http_source *source = self;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = memset(reallocate(NULL, sizeof(bool)), 0, sizeof(bool));
        if (source->access.credentials.ca_file)
            require_certificate(connection);
        return;
    }
    source->listener.has_vacancy = true;
    if (*(bool *)*context)
        keep_socket(&source->listener, connection);
    free(*context);
}

static void wake(void *self) {
    struct http_source *source = self;
    eventfd_write(source->listener.changed, 1);
}

/* Waits for something to do, up to `longest`, and does it. */
static void take_turn(struct http_source *source, int longest) {
    enum {
        DAEMON,
        CHANGED,
        CLOSED,
        LINGERING
    };
    struct listener *listener = &source->listener;
    struct pollfd watched[LINGERING + MOST_LINGERING] = {
        [DAEMON] = {MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                    POLLIN},
        [CHANGED] = {listener->changed, POLLIN},
        [CLOSED] = {listener->stopping ? -1 : source->spool.link.closed, POLLIN},
    };
    for (size_t i = 0; i < listener->lingering_count; i++)
        watched[LINGERING + i] = (struct pollfd){listener->lingering[i].socket, POLLIN};
    MHD_UNSIGNED_LONG_LONG due;
    if (MHD_get_timeout(listener->daemon, &due) == MHD_YES && due < (unsigned)longest)
        longest = (int)due;
    poll(watched, LINGERING + listener->lingering_count, listener->has_vacancy ? 0 : longest);
    listener->has_vacancy = false;

    if (watched[CHANGED].revents) {
        eventfd_read(listener->changed, &(eventfd_t){0});
        requests_resume(listener, spool_stored(&source->spool), false);
    }
    MHD_run(listener->daemon);
    drain_lingering(listener, steady_time());
}

static void serve(void *self) {
    struct http_source *source = self;
    struct listener *listener = &source->listener;
    while (!source->spool.link.closing)
        take_turn(source, LONGEST_TURN);
    /* A body that is stored but not answered would be sent again. */
    listener->stopping = true;
    for (int64_t end = steady_time() + FAREWELL; listener->unanswered && steady_time() < end;)
        take_turn(source, FAREWELL_TURN);
    requests_resume(listener, spool_stored(&source->spool), true);
    MHD_run(listener->daemon);
}

/* A file's text, in scratch memory. NULL if there is no path, or after weir_fail(). */
static char *read_pem(weir_host *host, const char *path) {
    gnutls_datum_t file;
    if (!path)
        return NULL;
    if (gnutls_load_file(path, &file) != 0) {
        weir_fail(host, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = memcpy(weir_scratch(host, file.size + 1), file.data, file.size);
    text[file.size] = '\0';
    gnutls_free(file.data);
    return text;
}

enum {
    TLS_SETTINGS = 5
};

/* Fills in libmicrohttpd's settings, which start as zeros. False after weir_fail(). */
static bool choose_tls(const struct credentials *files, weir_host *host,
                       struct MHD_OptionItem settings[TLS_SETTINGS]) {
    char *certificate = read_pem(host, files->cert_file);
    char *key = files->key_file ? read_pem(host, files->key_file) : certificate;
    char *authority = read_pem(host, files->ca_file);
    settings[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, certificate};
    settings[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, key};
    settings[2] =
        (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"};
    if (authority)
        settings[3] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_TRUST, 0, authority};
    return certificate && key && (authority || !files->ca_file);
}

static struct MHD_Daemon *start_daemon(struct http_source *source, int descriptor,
                                       const struct MHD_OptionItem *tls) {
    const struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, descriptor},
        {MHD_OPTION_CONNECTION_LIMIT, source->max_connections},
        {MHD_OPTION_CONNECTION_TIMEOUT, (source->timeout + 999) / 1000},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls->option ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, request_handle, source, MHD_OPTION_ARRAY,
                            settings, MHD_OPTION_ARRAY, tls, MHD_OPTION_NOTIFY_COMPLETED,
                            request_end, source, MHD_OPTION_NOTIFY_CONNECTION, on_connection,
                            source, MHD_OPTION_END);
}

weir_status listener_open(struct http_source *source, weir_host *host) {
    struct listener *listener = &source->listener;
    const struct credentials *files = &source->access.credentials;
    struct MHD_OptionItem tls[TLS_SETTINGS] = {0};
    STAILQ_INIT(&listener->waiting);
    listener->changed = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    listener->opened = listener->changed >= 0;
    if (!listener->opened)
        return weir_fail(host, "cannot make an eventfd: %s", strerror(errno));
    if ((files->cert_file && !choose_tls(files, host, tls)) ||
        spool_open(&source->spool, host, source->listen.name, wake) != WEIR_OK)
        return WEIR_FATAL;
    int descriptor = address_listen(&source->listen, host, SOCK_STREAM);
    if (descriptor < 0)
        return WEIR_FATAL;
    listener->daemon = start_daemon(source, descriptor, tls);
    if (!listener->daemon)
        return weir_fail(host, "cannot serve on %s%s", source->listen.name,
                         files->cert_file
                             ? ": check that the certificates and the key are PEM, and "
                               "that the key is that of `cert_file`"
                             : "");
    link_start(&source->spool.link, serve, source);
    return WEIR_OK;
}

void listener_close(struct http_source *source) {
    struct listener *listener = &source->listener;
    spool_close(&source->spool);
    if (listener->daemon)
        MHD_stop_daemon(listener->daemon);
    if (listener->opened)
        close(listener->changed);
    drain_lingering(listener, INT64_MAX);
    bytes_free(&listener->plain);
    bytes_free(&listener->headers);
}

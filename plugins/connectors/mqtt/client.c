#include "client.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    KEEP_ALIVE = 30,         /* seconds */
    CONNECT_TIMEOUT = 10000, /* milliseconds */
    USUAL_WINDOW = 20,       /* for a broker that cannot state its own */
};

bool is_mqtt_text(weir_text text) {
    return text.size <= UINT16_MAX &&
           mosquitto_validate_utf8(text.data, (int)text.size) == MOSQ_ERR_SUCCESS;
}

weir_status client_configure(struct client *client, weir_host *host, const char *headers_field) {
    struct url *server = &client->server;
    const struct credentials *credentials = &client->credentials;
    if (url_parse(server, host, client->url, "mqtt", "mqtts") != WEIR_OK ||
        credentials_check(credentials, host) != WEIR_OK)
        return WEIR_FATAL;
    if (!server->secure && (credentials->ca_file || credentials->cert_file))
        return weir_mistake(host, "url", "certificates need a url that starts with mqtts://");
    if (client->client_id && (!*client->client_id || !is_mqtt_text(weir_str(client->client_id))))
        return weir_mistake(host, "client_id", "client_id must be text, with no control character");
    if (headers_field && client->version != VERSION_5)
        return weir_mistake(host, "headers_field", "only version 5 of MQTT has headers");
    if (!server->port)
        server->port = server->secure ? 8883 : 1883;
    if (credentials->user) {
        server->user = credentials->user;
        server->password = credentials->password;
    }
    return WEIR_OK;
}

static void on_log(struct mosquitto *handle, void *data, int level, const char *text) {
    struct client *client = data;
    if (level == MOSQ_LOG_ERR && !*client->complaint)
        snprintf(client->complaint, sizeof client->complaint, "%s", text);
}

static void on_refusal(struct client *client, int code) {
    bool is_new = client->version == VERSION_5;
    const char *reason = is_new ? mosquitto_reason_string(code) : mosquitto_connack_string(code);
    if (is_new &&
        (code == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION || code == CONNACK_REFUSED_PROTOCOL_VERSION))
        link_fail(client->link, "the broker does not speak MQTT 5; set version = \"3.1.1\"");
    else if (is_new ? code >= MQTT_RC_CLIENTID_NOT_VALID && code <= MQTT_RC_NOT_AUTHORIZED
                    : code != CONNACK_REFUSED_SERVER_UNAVAILABLE)
        link_fail(client->link, "the broker refuses the login: %s", reason);
    else
        link_lost(client->link, "the broker refuses the connection: %s", reason);
}

static void on_connect(struct mosquitto *handle, void *data, int code, int flags,
                       const mosquitto_property *properties) {
    struct client *client = data;
    if (code) {
        on_refusal(client, code);
        return;
    }
    client->accepted = true;
    client->has_session = flags & 1;
    client->receive_maximum = client->version == VERSION_5 ? UINT16_MAX : USUAL_WINDOW;
    mosquitto_property_read_int16(properties, MQTT_PROP_RECEIVE_MAXIMUM, &client->receive_maximum,
                                  false);
}

static void on_disconnect(struct mosquitto *handle, void *data, int code) {
    if (code >= MQTT_RC_UNSPECIFIED)
        ((struct client *)data)->farewell = code;
}

/* Otherwise OpenSSL would ask on the terminal. */
static int give_no_passphrase(char *room, int size, int writing, void *data) {
    return 0;
}

static bool set_tls(struct client *client) {
    const struct credentials *files = &client->credentials;
    const char *paths[] = {files->ca_file, files->cert_file, files->key_file};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (paths[i] && access(paths[i], R_OK) != 0)
            return link_fail(client->link, "cannot read %s: %s", paths[i], strerror(errno));
    mosquitto_int_option(client->handle, MOSQ_OPT_TLS_USE_OS_CERTS, !files->ca_file);
    /* The library insists on a file or a folder of authorities; this one holds none. */
    int result =
        mosquitto_tls_set(client->handle, files->ca_file, files->ca_file ? NULL : "/dev/null",
                          files->cert_file, files->key_file, give_no_passphrase);
    return !result || link_fail(client->link, "cannot set up TLS: %s", mosquitto_strerror(result));
}

static void start_library(void) {
    mosquitto_lib_init();
}

bool client_create(struct client *client, bool keeps_session) {
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);
    client->accepted = false;
    client->farewell = 0;
    *client->complaint = '\0';
    struct mosquitto *handle = client->handle = mosquitto_new(
        client->client_id ? client->client_id : client->own_id, !keeps_session, client);
    if (!handle)
        return link_fail(client->link, "cannot make a client: %s", strerror(errno));
    /* This makes the library queue what it would write at once, acknowledgements included. */
    mosquitto_threaded_set(handle, true);
    mosquitto_int_option(handle, MOSQ_OPT_PROTOCOL_VERSION,
                         client->version == VERSION_5 ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311);
    mosquitto_int_option(handle, MOSQ_OPT_TCP_NODELAY, 1);
    mosquitto_log_callback_set(handle, on_log);
    mosquitto_connect_v5_callback_set(handle, on_connect);
    mosquitto_disconnect_callback_set(handle, on_disconnect);
    if (mosquitto_username_pw_set(handle, client->server.user, client->server.password))
        return link_fail(client->link, "the user's name must be text, with no control character");
    return !client->server.secure || set_tls(client);
}

void client_destroy(struct client *client) {
    mosquitto_destroy(client->handle);
    client->handle = NULL;
}

static bool blames_certificate(const char *complaint) {
    static const char *const signs[] = {"certificate", "verification", "unknown ca", " key "};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(complaint, signs[i]))
            return true;
    return false;
}

bool client_check(struct client *client, int result) {
    struct link *link = client->link;
    if (result == MOSQ_ERR_SUCCESS && mosquitto_socket(client->handle) >= 0)
        return !link->failed;
    if (client->farewell)
        return link_lost(link, "the broker closed the connection: %s",
                         mosquitto_reason_string(client->farewell));
    if (!client->accepted && *client->complaint)
        return (blames_certificate(client->complaint) ? link_fail : link_lost)(link, "%s",
                                                                               client->complaint);
    if (result == MOSQ_ERR_KEEPALIVE)
        return link_lost(link, "the broker does not answer");
    return link_lost(link, "%s", mosquitto_strerror(result ? result : MOSQ_ERR_CONN_LOST));
}

int client_wait(struct client *client, int timeout) {
    short events = POLLIN | POLLRDHUP | (mosquitto_want_write(client->handle) ? POLLOUT : 0);
    return link_wait(client->link, mosquitto_socket(client->handle), events, timeout);
}

bool client_read(struct client *client) {
    return client_check(client, mosquitto_loop_read(client->handle, 1));
}

/* The library writes each packet by itself, and the cork gathers them into full segments. */
static void set_cork(struct client *client, int corked) {
    setsockopt(mosquitto_socket(client->handle), IPPROTO_TCP, TCP_CORK, &corked, sizeof corked);
}

bool client_write(struct client *client) {
    if (!client_check(client, mosquitto_loop_misc(client->handle)))
        return false;
    if (!mosquitto_want_write(client->handle))
        return true;
    set_cork(client, true);
    if (!client_check(client, mosquitto_loop_write(client->handle, 1)))
        return false;
    set_cork(client, false);
    return true;
}

void client_leave(struct client *client) {
    if (client->handle && client->accepted &&
        mosquitto_disconnect(client->handle) == MOSQ_ERR_SUCCESS)
        mosquitto_loop_write(client->handle, 1);
}

/* Gives an errno, or 0 if something listens there. */
static int knock(struct link *link, const struct addrinfo *place) {
    int probe = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return errno;
    int error = connect(probe, place->ai_addr, place->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
        error = ETIMEDOUT;
        if (link_wait(link, probe, POLLOUT, CONNECT_TIMEOUT) > 0)
            getsockopt(probe, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    close(probe);
    return error;
}

/* The library's only connect() for MQTT 5 blocks, for minutes if the host is gone, so it is called
 * only when it will succeed. */
static bool is_reachable(struct client *client) {
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", client->server.port);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM}, *places;
    int error = getaddrinfo(client->server.host, port, &wanted, &places);
    if (error)
        return link_lost(client->link, "%s", gai_strerror(error));
    for (const struct addrinfo *place = places; place; place = place->ai_next)
        if (!(error = knock(client->link, place)))
            break;
    freeaddrinfo(places);
    return !error || link_lost(client->link, "%s", strerror(error));
}

bool client_connect(struct client *client, const mosquitto_property *properties) {
    if (!is_reachable(client) ||
        !client_check(client,
                      mosquitto_connect_bind_v5(client->handle, client->server.host,
                                                client->server.port, KEEP_ALIVE, NULL, properties)))
        return false;
    for (int64_t deadline = steady_time() + CONNECT_TIMEOUT; !client->accepted;) {
        if (!client_write(client))
            return false;
        int64_t left = deadline - steady_time();
        int events = left > 0 ? client_wait(client, (int)left) : 0;
        if (events <= 0)
            return link_lost(client->link, "the broker does not answer");
        if (!client_read(client))
            return false;
        /* In a TLS handshake the library takes a closed socket for a slow one. */
        if (!client->accepted && events & (POLLRDHUP | POLLERR))
            return client_check(client, MOSQ_ERR_CONN_LOST);
    }
    /* With a callback, the library formats a line for every packet. */
    mosquitto_log_callback_set(client->handle, NULL);
    return true;
}

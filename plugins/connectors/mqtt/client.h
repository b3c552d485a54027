/* What both ends share: their options and the connection.
 *
 * The link's thread drives the library, which reads only in client_read() and writes only in
 * client_write(). A function that gives false has told the link why, unless the link is closing.
 */
#ifndef MQTT_CLIENT_H
#define MQTT_CLIENT_H

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include "shared/credentials.h"
#include "shared/link.h"
#include "shared/url.h"

enum {
    VERSION_5,
    VERSION_3,
};

/* Every broker must take an id of this many letters and digits. */
enum {
    ID_SIZE = 23
};

struct client {
    const char *url, *client_id; /* options */
    int64_t qos, version;
    struct credentials credentials;

    struct url server;
    struct link *link;
    void *owner;
    char own_id[ID_SIZE + 1]; /* if there is no `client_id` */

    /* These last as long as a connection. */
    struct mosquitto *handle; /* its callbacks get this struct */
    bool accepted, has_session;
    uint16_t receive_maximum; /* how many unanswered messages the broker takes */
    int farewell;             /* the reason that the broker gave for closing, or 0 */
    char complaint[256];      /* the library's first */
};

#define CLIENT_OPTION(at, member, kind, ...)                                                       \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind,                                               \
        .offset = (at) + offsetof(struct client, member), __VA_ARGS__                              \
    }

#define CLIENT_OPTIONS(at)                                                                         \
    CLIENT_OPTION(at, url, TEXT, .fallback = "mqtt://127.0.0.1:1883",                              \
                  .help = "The broker, as mqtt://HOST:PORT or mqtts://HOST:PORT"),                 \
        CLIENT_OPTION(at, qos, INT, .fallback = "1", .min = 0, .max = 2,                           \
                      .help = "The quality of service; with 0, messages can be lost"),             \
        CLIENT_OPTION(at, client_id, TEXT,                                                         \
                      .help = "Its name at the broker (default: random, kept with the state)"),    \
        CLIENT_OPTION(at, version, CHOICE, .choices = "5|3.1.1", .fallback = "5",                  \
                      .help = "The version of MQTT"),                                              \
        LOGIN_OPTIONS((at) + offsetof(struct client, credentials)),                                \
        TLS_OPTIONS((at) + offsetof(struct client, credentials))

/* Whether MQTT can carry this as a string: UTF-8 with no control character, under 64 kB. */
bool is_mqtt_text(weir_text text);

weir_status client_configure(struct client *client, weir_host *host, const char *headers_field);

/* Makes the handle, on which the owner then sets its callbacks. */
bool client_create(struct client *client, bool keeps_session);
/* `properties` may be NULL. */
bool client_connect(struct client *client, const mosquitto_property *properties);
/* Follows every client_create(). It sends nothing more. */
void client_destroy(struct client *client);
/* Sends what waits and takes leave, as far as that is possible at once. */
void client_leave(struct client *client);

/* Whether a call into the library went well, and the connection is still there. */
bool client_check(struct client *client, int result);
/* Waits up to `timeout` milliseconds for the socket. Gives what link_wait() does. */
int client_wait(struct client *client, int timeout);
/* Reads what has come, or some of it, and runs its callbacks. */
bool client_read(struct client *client);
/* Writes what it can of all that waits, with a ping if one is due. */
bool client_write(struct client *client);

#endif

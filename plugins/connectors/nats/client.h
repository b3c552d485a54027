/* What both ends share: their options, the connection and the stream.
 *
 * The library never reconnects by itself, since it would go on without knowing what was lost. A
 * function that gives false has told the link why, unless the link is closing.
 */
#ifndef NATS_CLIENT_H
#define NATS_CLIENT_H

#include <nats/nats.h>

#include "shared/credentials.h"
#include "shared/link.h"

struct client {
    weir_list url; /* options */
    const char *stream, *subject, *token, *credentials_file;
    struct credentials credentials;

    struct link *link;
    natsOptions *settings;
    int hang_ups; /* in a row, during the login */
    natsConnection *connection;
    jsCtx *jetstream;
    jsStreamInfo *info; /* of the stream, as it was on connecting */
};

#define CLIENT_OPTION(at, member, kind, ...)                                                       \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind,                                               \
        .offset = (at) + offsetof(struct client, member), __VA_ARGS__                              \
    }

#define CLIENT_OPTIONS(at, flags_of_place, subject_help)                                           \
    CLIENT_OPTION(at, url, TEXT, .flags = WEIR_LIST, .fallback = "nats://127.0.0.1:4222",          \
                  .help = "The server, as nats://HOST:PORT or tls://HOST:PORT, or several"),       \
        CLIENT_OPTION(at, stream, TEXT, .flags = (flags_of_place),                                 \
                      .help = "The stream, created if missing (default: the subject's)"),          \
        CLIENT_OPTION(at, subject, TEXT, .flags = (flags_of_place), .help = (subject_help)),       \
        LOGIN_OPTIONS((at) + offsetof(struct client, credentials)),                                \
        CLIENT_OPTION(at, token, TEXT, .flags = WEIR_SECRET, .help = "A token to log in with"),    \
        CLIENT_OPTION(at, credentials_file, PATH, .help = "A .creds file to log in with"),         \
        TLS_OPTIONS((at) + offsetof(struct client, credentials))

weir_status client_configure(const struct client *client, weir_host *host);
/* In open(). The link need not be open yet. */
weir_status client_open(struct client *client, weir_host *host, struct link *link);
/* In close(), after the link has closed. */
void client_close(struct client *client);

/* Connects, and finds or creates the stream. */
bool client_connect(struct client *client);
/* Follows every client_connect(). */
void client_disconnect(struct client *client);

/* Whether a call into the library went well. `code` is JetStream's, or 0. */
bool client_check(struct client *client, natsStatus status, jsErrCode code);
/* Whether the connection is still there, and the server has forbidden nothing. */
bool client_is_well(struct client *client);

/* Subscribes to `subject`, with no limit on what may wait there. */
bool client_listen(struct client *client, const char *subject, natsSubscription **subscription);
/* Waits for the next message. A server that stays silent for long is lost. */
bool client_receive(struct client *client, natsSubscription *subscription, natsMsg **message);

static inline const char *stream_name(const struct client *client) {
    return client->info->Config->Name;
}

/* Whether the stream keeps messages that have been read, so that they can be read again. */
static inline bool stream_keeps_messages(const struct client *client) {
    return client->info->Config->Retention == js_LimitsPolicy;
}

/* Whether the stream stores what is published to a subject, or to some that match a pattern. */
bool stream_takes(const struct client *client, const char *pattern);

#endif

#include "client.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "shared/nats_reason.h"
#include "shared/url.h"
#include "subject.h"

/* In milliseconds. The library's calls cannot be interrupted, so the first also bounds a stop. */
enum {
    CALL_TIMEOUT = 3000,
    LONGEST_SILENCE = 5000,
    GLANCE = 50,
};

enum {
    LONGEST_NAME = 255,
    MOST_HANG_UPS = 3,
};

static const char unfit_for_name[] = " \t\r\n\f.*>/\\\"";

static weir_status check_place(const struct client *client, weir_host *host) {
    const char *stream = client->stream, *subject = client->subject;
    if (!stream && !subject)
        return weir_mistake(host, "stream", "give a stream, a subject or both");
    if (stream && (strpbrk(stream, unfit_for_name) || subject_fault(weir_str(stream)) ||
                   strlen(stream) > LONGEST_NAME))
        return weir_mistake(host, "stream",
                            "a stream's name has 1 to %d bytes, with no space and none of "
                            ". * > / \\ \"",
                            LONGEST_NAME);
    const char *fault = subject ? pattern_fault(weir_str(subject)) : NULL;
    /* The library puts it into JSON as it is. */
    if (subject && strpbrk(subject, "\\\""))
        fault = "has a quote or a backslash";
    return fault ? weir_mistake(host, "subject", "the subject %s", fault) : WEIR_OK;
}

weir_status client_configure(const struct client *client, weir_host *host) {
    if (!client->url.count)
        return weir_mistake(host, "url", "url names no server");
    for (size_t i = 0; i < client->url.count; i++) {
        struct url url;
        if (url_parse(&url, host, client->url.items[i].text, "nats", "tls") != WEIR_OK)
            return WEIR_FATAL;
    }
    if (!!client->credentials.user + !!client->token + !!client->credentials_file > 1)
        return weir_mistake(host, client->token ? "token" : "credentials_file",
                            "give only one of user, token and credentials_file");
    if (credentials_check(&client->credentials, host) != WEIR_OK)
        return WEIR_FATAL;
    return check_place(client, host);
}

/* Without a handler the library prints. client_is_well() asks for the error instead. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
                         natsStatus status, void *data) {
}

static natsStatus set_servers(const struct client *client, weir_host *host) {
    const struct credentials *files = &client->credentials;
    bool secure = files->ca_file || files->cert_file;
    const char **urls = weir_scratch(host, client->url.count * sizeof *urls);
    for (size_t i = 0; i < client->url.count; i++) {
        urls[i] = client->url.items[i].text;
        secure |= strncmp(urls[i], "tls:", 4) == 0;
    }
    natsStatus status = natsOptions_SetServers(client->settings, urls, (int)client->url.count);
    if (status == NATS_OK)
        status = natsOptions_SetSecure(client->settings, secure);
    if (status == NATS_OK && files->ca_file)
        status = natsOptions_LoadCATrustedCertificates(client->settings, files->ca_file);
    if (status == NATS_OK && files->cert_file)
        status =
            natsOptions_LoadCertificatesChain(client->settings, files->cert_file, files->key_file);
    return status;
}

static natsStatus set_login(const struct client *client) {
    if (client->credentials_file)
        return natsOptions_SetUserCredentialsFromFiles(client->settings, client->credentials_file,
                                                       NULL);
    if (client->token)
        return natsOptions_SetToken(client->settings, client->token);
    return natsOptions_SetUserInfo(client->settings, client->credentials.user,
                                   client->credentials.password);
}

weir_status client_open(struct client *client, weir_host *host, struct link *link) {
    client->link = link;
    if (client->credentials_file && access(client->credentials_file, R_OK) != 0)
        return weir_fail(host, "cannot read %s: %s", client->credentials_file, strerror(errno));
    natsStatus status = natsOptions_Create(&client->settings);
    if (status == NATS_OK)
        status = set_servers(client, host);
    if (status == NATS_OK)
        status = set_login(client);
    if (status != NATS_OK)
        return weir_fail(host, "%s", reason_of_nats(status));
    natsOptions_SetName(client->settings, "weir");
    natsOptions_SetAllowReconnect(client->settings, false);
    natsOptions_SetTimeout(client->settings, CALL_TIMEOUT);
    natsOptions_SetWriteDeadline(client->settings, CALL_TIMEOUT);
    natsOptions_SetErrorHandler(client->settings, ignore_error, NULL);
    return WEIR_OK;
}

void client_close(struct client *client) {
    natsOptions_Destroy(client->settings);
}

bool client_is_well(struct client *client) {
    const char *text;
    /* The text is not ours to read while the library's thread may write it. */
    if (natsConnection_GetLastError(client->connection, &text) == NATS_NOT_PERMITTED) {
        natsConnection_Close(client->connection);
        return link_fail(client->link, "%s", text);
    }
    if (natsConnection_IsClosed(client->connection))
        return link_lost(client->link, "the connection was closed");
    return true;
}

static bool is_lasting(natsStatus status, jsErrCode code, const char *reason) {
    switch (status) {
    case NATS_CONNECTION_AUTH_FAILED:
    case NATS_SECURE_CONNECTION_WANTED:
    case NATS_INVALID_ARG:
        return true;
    case NATS_SSL_ERROR:
    case NATS_IO_ERROR: /* a handshake also fails when the server goes away during it */
        return strstr(reason, "cert") || strstr(reason, "unknown ca");
    default:
        return code == JSNotEnabledForAccountErr || code == JSStreamInvalidConfig ||
               code == JSStreamSubjectOverlapErr || code == JSConsumerFilterNotSubsetErr;
    }
}

bool client_check(struct client *client, natsStatus status, jsErrCode code) {
    if (status == NATS_OK)
        return true;
    if (client->connection && !client_is_well(client))
        return false;
    if (status == NATS_NO_RESPONDERS)
        return link_lost(client->link, "JetStream is not enabled, or the stream is not there");
    if (status == NATS_NO_SERVER)
        return link_lost(client->link, "cannot connect");
    const char *reason = reason_of_nats(status);
    return is_lasting(status, code, reason) ? link_fail(client->link, "%s", reason)
                                            : link_lost(client->link, "%s", reason);
}

/* With only a name, it takes the subject of that name and those below. With only a subject, it is
 * named after that. */
static bool create_stream(struct client *client) {
    char name[LONGEST_NAME + 1], below[sizeof name + 2];
    snprintf(name, sizeof name, "%s", client->stream ? client->stream : client->subject);
    for (char *unfit = name; (unfit = strpbrk(unfit, unfit_for_name));)
        *unfit = '_';
    snprintf(below, sizeof below, "%s.>", name);

    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name;
    config.Subjects = (const char *[]){client->subject ? client->subject : name, below};
    config.SubjectsLen = client->subject ? 1 : 2;
    jsErrCode code = 0;
    natsStatus status = js_AddStream(&client->info, client->jetstream, &config, NULL, &code);
    if (status == NATS_OK)
        weir_log(client->link->host, WEIR_INFO, "created the stream %s", name);
    return client_check(client, status, code);
}

static bool find_stream_by_name(struct client *client, const char *name) {
    jsErrCode code = 0;
    natsStatus status = js_GetStreamInfo(&client->info, client->jetstream, name, NULL, &code);
    return status == NATS_NOT_FOUND ? create_stream(client) : client_check(client, status, code);
}

static bool find_stream_by_subject(struct client *client) {
    jsOptions options = {.Stream.Info.SubjectsFilter = client->subject};
    jsStreamNamesList *names = NULL;
    jsErrCode code = 0;
    natsStatus status = js_StreamNames(&names, client->jetstream, &options, &code);
    if (status != NATS_OK)
        return status == NATS_NOT_FOUND ? create_stream(client)
                                        : client_check(client, status, code);
    bool found = names->Count == 1
                     ? find_stream_by_name(client, names->List[0])
                     : link_fail(client->link, "both %s and %s take the subject %s; set stream",
                                 names->List[0], names->List[1], client->subject);
    jsStreamNamesList_Destroy(names);
    return found;
}

bool stream_takes(const struct client *client, const char *pattern) {
    const jsStreamConfig *config = client->info->Config;
    for (int i = 0; i < config->SubjectsLen; i++)
        if (patterns_overlap(config->Subjects[i], pattern))
            return true;
    return false;
}

/* When a server rejects our certificate, all that the library reports is an empty reply. So is it
 * when the server stops just then, but not time after time. */
static bool note_hang_up(struct client *client) {
    if (++client->hang_ups < MOST_HANG_UPS)
        return link_lost(client->link, "the server hung up during the login");
    return link_fail(client->link, "the server hangs up during every login, as it does if it wants "
                                   "a client certificate that cert_file does not give");
}

static bool log_in(struct client *client) {
    natsStatus status = natsConnection_Connect(&client->connection, client->settings);
    if (status == NATS_PROTOCOL_ERROR && strstr(reason_of_nats(status), "'PONG', got ''"))
        return note_hang_up(client);
    if (status == NATS_OK || status == NATS_NO_SERVER)
        client->hang_ups = 0;
    jsOptions options = {.Wait = CALL_TIMEOUT};
    if (status == NATS_OK)
        status = natsConnection_JetStream(&client->jetstream, client->connection, &options);
    return client_check(client, status, 0);
}

bool client_connect(struct client *client) {
    if (!log_in(client) || client->link->closing)
        return false;
    if (!(client->stream ? find_stream_by_name(client, client->stream)
                         : find_stream_by_subject(client)))
        return false;
    /* A stream that is fed by other streams holds subjects that it does not list. */
    bool copies = client->info->Config->Mirror || client->info->Config->SourcesLen;
    if (client->subject && !copies && !stream_takes(client, client->subject))
        return link_fail(client->link,
                         "the stream %s does not take the subject %s; add that to its "
                         "subjects, or name another stream",
                         stream_name(client), client->subject);
    return true;
}

void client_disconnect(struct client *client) {
    jsStreamInfo_Destroy(client->info);
    jsCtx_Destroy(client->jetstream);
    natsConnection_Destroy(client->connection);
    client->info = NULL;
    client->jetstream = NULL;
    client->connection = NULL;
}

bool client_listen(struct client *client, const char *subject, natsSubscription **subscription) {
    natsStatus status = natsConnection_SubscribeSync(subscription, client->connection, subject);
    if (status == NATS_OK)
        status = natsSubscription_SetPendingLimits(*subscription, -1, -1);
    return client_check(client, status, 0);
}

bool client_receive(struct client *client, natsSubscription *subscription, natsMsg **message) {
    for (int waited = 0; waited < LONGEST_SILENCE; waited += GLANCE) {
        if (client->link->closing)
            return false;
        natsStatus status = natsSubscription_NextMsg(message, subscription, GLANCE);
        if (status != NATS_TIMEOUT)
            return client_check(client, status, 0);
        if (!client_is_well(client))
            return false;
    }
    return link_lost(client->link, "no word from the stream %s for %d s", stream_name(client),
                     LONGEST_SILENCE / 1000);
}

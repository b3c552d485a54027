/* Takes the bodies that are posted to it, or fetches a URL. */
#include "source.h"

#include <gnutls/gnutls.h>
#include <stdio.h>
#include <strings.h>

#define OPTION(...) WEIR_OPTION(struct http_source, __VA_ARGS__)

static const weir_option options[] = {
    LISTEN_OPTION(offsetof(struct http_source, listen), 0),
    {.name = "url",
     .type = WEIR_OPTION_TEXT,
     .offset = offsetof(struct http_source, access.url),
     .flags = WEIR_SECRET | WEIR_DEFINES_STATE,
     .help = "What to fetch, in place of listening"},
    OPTION(interval, DURATION, .min = 1,
           .help = "How often to fetch it (default: once, or every 30s with `follow`)"),
    OPTION(max_reply, SIZE, .fallback = "16MB", .min = 1, .max = 1 << 30,
           .help = "The largest body to fetch"),
    OPTION(max_body, SIZE, .fallback = "16MB", .min = 1, .max = 1 << 30,
           .help = "The largest body to take, packed or unpacked"),
    OPTION(timeout, DURATION, .fallback = "30s", .min = 1, .max = 86400000,
           .help = "How long a client may be silent, or a fetch may take"),
    ACCESS_OPTIONS(struct http_source),
    OPTION(path, TEXT, .help = "The only path at which to take requests (default: any)"),
    OPTION(origins, TEXT, .flags = WEIR_LIST,
           .help = "Web pages that may post, such as \"https://example.org\", or \"*\""),
    ENVELOPE_OPTION(offsetof(struct spool, envelope), "path_field", topic_field,
                    "A field to take the request's path"),
    ENVELOPE_OPTION(offsetof(struct spool, envelope), "headers_field", headers_field,
                    "A field to take its headers, less Authorization and Cookie"),
    OPTION(max_connections, INT, .fallback = "512", .min = 1, .max = 1e6,
           .help = "Further clients wait until one has left"),
    OPTION(max_buffered, SIZE, .min = 1,
           .help =
               "The most bytes in all bodies that are still coming (default: 4 times max_body)"),
    SPOOL_OPTIONS,
    {0},
};

/* `names` ends with NULL. */
static weir_status refuse_options(weir_host *host, const char *const *names, const char *owner) {
    for (; *names; names++)
        if (weir_given(host, *names))
            return weir_mistake(host, *names, "`%s` is for a source with `%s`", *names, owner);
    return WEIR_OK;
}

static weir_status configure_listener(struct http_source *source, weir_host *host,
                                      weir_setup *setup) {
    if (refuse_options(host, (const char *[]){"interval", "max_reply", "headers", NULL}, "url") !=
            WEIR_OK ||
        address_configure(&source->listen, host, "listen") != WEIR_OK)
        return WEIR_FATAL;
    if (source->access.credentials.ca_file && !source->access.credentials.cert_file)
        return weir_mistake(host, "ca_file", "to check clients' certificates, set `cert_file` too");
    if (source->path && *source->path != '/')
        return weir_mistake(host, "path", "a path starts with \"/\"");
    if (!source->max_buffered)
        source->max_buffered = 4 * source->max_body;
    if (source->max_buffered < source->max_body)
        return weir_mistake(host, "max_buffered", "`max_buffered` must be at least `max_body`");
    setup->caveat = "a client whose answer is lost may send a body again that was stored";
    return spool_configure(&source->spool, host);
}

static void suggest_format(const char *url, weir_setup *setup) {
    const char *ending = url + strcspn(url, "?#") - strlen(".csv");
    bool tabs = strncasecmp(ending, ".tsv", strlen(".tsv")) == 0;
    if (tabs || strncasecmp(ending, ".csv", strlen(".csv")) == 0) {
        setup->format = "csv";
        setup->extension = tabs ? "tsv" : "csv";
    }
}

static weir_status configure_poller(struct http_source *source, weir_host *host,
                                    weir_setup *setup) {
    static const char *const others[] = {
        "cert_file",       "path",         "origins",     "path_field", "headers_field",
        "max_connections", "max_buffered", "max_backlog", "max_body",   NULL};
    suggest_format(source->access.url, setup);
    if (weir_given(host, "follow") ? weir_about(host)->endless : source->interval > 0) {
        /* Records would flow before the first reply, and miss every row. */
        if (weir_given(host, "key"))
            return weir_mistake(host, source->interval ? "interval" : "follow",
                                "to fetch a table again and again, set `refresh` instead");
        source->interval = source->interval ? source->interval : 30000;
        setup->wall_time = "what a URL holds depends on when it is fetched";
    } else {
        source->interval = 0;
        setup->traits &= ~(uint32_t)WEIR_ENDLESS;
    }
    return refuse_options(host, others, "listen");
}

static char *joined(weir_host *host, const char *first, char between, const char *second) {
    size_t size = strlen(first) + strlen(second) + 2;
    char *text = weir_scratch(host, size);
    snprintf(text, size, "%s%c%s", first, between, second);
    return text;
}

static weir_status make_authorization(struct http_source *source, weir_host *host) {
    const struct credentials *login = &source->access.credentials;
    if (source->access.token)
        source->authorization = joined(host, "Bearer", ' ', source->access.token);
    if (!login->user)
        return WEIR_OK;
    char *pair = joined(host, login->user, ':', login->password);
    gnutls_datum_t plain = {(unsigned char *)pair, (unsigned)strlen(pair)}, coded;
    if (gnutls_base64_encode2(&plain, &coded) != 0)
        return weir_fail(host, "out of memory");
    source->authorization = joined(host, "Basic", ' ', (char *)coded.data);
    gnutls_free(coded.data);
    return WEIR_OK;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct http_source *source = self;
    if (!source->access.url == !source->listen.text)
        return weir_mistake(host, "url",
                            "give either `listen`, to take requests, or `url`, to fetch one");
    if (access_check(&source->access, host) != WEIR_OK ||
        make_authorization(source, host) != WEIR_OK)
        return WEIR_FATAL;
    return (source->access.url ? configure_poller : configure_listener)(source, host, setup);
}

static weir_status open_source(void *self, weir_host *host) {
    struct http_source *source = self;
    return (source->access.url ? poller_open : listener_open)(source, host);
}

static weir_status read_source(void *self, weir_host *host) {
    struct http_source *source = self;
    return source->access.url ? poller_read(source, host) : spool_read(self, host);
}

static weir_status drain(void *self, weir_host *host) {
    const struct http_source *source = self;
    return source->access.url ? WEIR_WAIT : spool_drain(self, host);
}

static void close_source(void *self, weir_host *host) {
    struct http_source *source = self;
    (source->access.url ? poller_close : listener_close)(source);
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct http_source *source = self;
    const struct source_state *saved = state;
    return source->access.url ? weir_int((int64_t)saved->digest) : spool_save(self, host, state);
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    const struct http_source *source = self;
    if (!source->access.url)
        return spool_load(self, host, state, saved);
    ((struct source_state *)state)->digest = (uint64_t)weir_number(host, saved).integer;
    return WEIR_OK;
}

static weir_status prepare(void *self, weir_host *host, bool last, weir_value *token) {
    const struct http_source *source = self;
    return source->access.url ? WEIR_OK : spool_prepare(self, host, last, token);
}

static weir_status commit(void *self, weir_host *host, weir_value token) {
    const struct http_source *source = self;
    return source->access.url ? WEIR_OK : spool_commit(self, host, token);
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = SPOOL_TRAITS,
    .name = "http",
    .summary = "Takes the bodies that are posted to it, or fetches a URL once or at intervals",
    .options = options,
    .self_size = sizeof(struct http_source),
    .state = {sizeof(struct source_state), save, load, spool_drop},
    .configure = configure,
    .open = open_source,
    .close = close_source,
    .read = read_source,
    .drain = drain,
    .prepare = prepare,
    .commit = commit,
};

WEIR_EXPORT(&plugin)

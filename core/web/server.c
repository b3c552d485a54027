#include "web/server.h"

#include <microhttpd.h>
#include <unistd.h>

#include "base/embedded.h"
#include "shared/address.h"
#include "web/guard.h"

enum {
    MOST_CONNECTIONS = 128,
    MOST_CONNECTIONS_PER_CLIENT = 64,
    SILENT_SECONDS = 15
};

/* The files of core/web/page. */
extern const struct embedded_file page_files[];

struct web_server {
    struct web_setup setup; /* with its own copy of the token */
    struct address address;
    char *url;
    struct MHD_Daemon *daemon;
};

struct header {
    const char *name, *value;
};

static const struct header standing_headers[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

static const struct refusal {
    unsigned status;
    const char *reason;
    struct header header;
} foreign_host = {403, "without a token, weir answers only to localhost or a loopback address"},
  foreign_page = {403, "requests from another site's page are not allowed"},
  wrong_method = {405, "only GET and HEAD are allowed", {"Allow", "GET, HEAD"}},
  no_token = {401, "the token is missing or wrong", {"WWW-Authenticate", "Bearer"}},
  has_body = {413, "a request may have no body"};

static const char *header_of(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const char *parameter_of(const struct question *question, const char *name) {
    return MHD_lookup_connection_value(question->data, MHD_GET_ARGUMENT_KIND, name);
}

static const struct embedded_file *page_file_at(const char *path) {
    if (path[0] != '/')
        return NULL;
    for (const struct embedded_file *file = page_files; file->path; file++)
        if (strcmp(file->path, path[1] ? path + 1 : "index.html") == 0)
            return file;
    return NULL;
}

static const char *type_of(const struct embedded_file *file) {
    const char *ending = strrchr(file->path, '.');
    return strcmp(ending, ".js") == 0    ? "text/javascript; charset=utf-8"
           : strcmp(ending, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(ending, ".svg") == 0 ? "image/svg+xml"
                                         : "text/html; charset=utf-8";
}

/* The page's files tell nothing of a pipeline, and it takes them to ask the user for the token. */
static bool is_public(const char *path) {
    return strcmp(path, "/healthz") == 0 || strcmp(path, "/readyz") == 0 || page_file_at(path);
}

/* NULL if the request may be answered. */
static const struct refusal *judge(const struct web_server *server,
                                   struct MHD_Connection *connection, const char *method,
                                   const char *path) {
    const char *token = server->setup.token, *host = header_of(connection, "Host");
    const char *length = header_of(connection, "Content-Length");
    /* With a token any name will do: a site that points its own at us does not have the token. */
    if (!token && !is_local_host(host, server->address.host))
        return &foreign_host;
    if (!is_own_origin(host, header_of(connection, "Origin"),
                       header_of(connection, "Sec-Fetch-Site")))
        return &foreign_page;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return &wrong_method;
    if (token && !is_public(path) && !bears_token(header_of(connection, "Authorization"), token))
        return &no_token;
    if ((length && strcmp(length, "0") != 0) || header_of(connection, "Transfer-Encoding"))
        return &has_body;
    return NULL;
}

/* Frees the answer's body. The further header may have no name. */
static enum MHD_Result respond(struct MHD_Connection *connection, struct answer answer,
                               struct header further) {
    struct MHD_Response *response = allocated(MHD_create_response_from_buffer_with_free_callback(
        answer.body.size, answer.body.data, free));
    bool is_whole =
        MHD_add_response_header(response, "Content-Type", answer.type) &&
        (!further.name || MHD_add_response_header(response, further.name, further.value));
    for (size_t i = 0; is_whole && i < COUNT_OF(standing_headers); i++)
        is_whole =
            MHD_add_response_header(response, standing_headers[i].name, standing_headers[i].value);
    enum MHD_Result result =
        is_whole ? MHD_queue_response(connection, answer.status, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, const struct refusal *refusal) {
    struct answer answer = {refusal->status, "application/json"};
    buffer_printf(&answer.body, "{\"error\":\"%s\"}\n", refusal->reason);
    return respond(connection, answer, refusal->header);
}

static struct answer answer_to(const struct web_server *server, const struct question *question) {
    const struct embedded_file *file = page_file_at(question->path);
    if (!file)
        return server->setup.answer(server->setup.data, question);
    struct answer answer = {MHD_HTTP_OK, type_of(file)};
    buffer_add(&answer.body, weir_str(file->text));
    return answer;
}

/* Called after the headers, when a response closes the connection, and again at the request's end,
 * when it does not. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **admitted) {
    const struct web_server *server = data;
    if (*admitted) {
        struct question question = {path, parameter_of, connection};
        return respond(connection, answer_to(server, &question), (struct header){0});
    }
    const struct refusal *refusal = judge(server, connection, method, path);
    if (refusal)
        return refuse(connection, refusal);
    *admitted = connection;
    return MHD_YES;
}

/* Takes the listening socket if it succeeds. */
static bool serve(struct web_server *server, int listener, struct problem *problem) {
    struct sockaddr_storage bound = {0};
    getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    if (!server->setup.token && !is_loopback(&bound))
        return FAIL(problem,
                    "other machines could reach the page at %s, so it needs a token: set "
                    "WEIR_UI_TOKEN, or give only a port",
                    server->address.name);
    char name[ADDRESS_NAME];
    server->url = formatted("http://%s/", address_print(name, &bound).data);
    /* With a thread for each connection, a slow answer holds up no health check. */
    server->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
                         0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, listener,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                         MHD_OPTION_PER_IP_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS_PER_CLIENT,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SILENT_SECONDS, MHD_OPTION_END);
    return server->daemon || FAIL(problem, "cannot start a web server on %s", name);
}

static bool listen_and_serve(struct web_server *server, struct problem *problem) {
    if (!address_parse(&server->address))
        return FAIL(problem, "\"%s\" is no address: write PORT, HOST:PORT or [IPV6]:PORT",
                    server->address.text);
    if (server->setup.token && !is_valid_token(server->setup.token))
        return FAIL(problem, "WEIR_UI_TOKEN must be printable ASCII, without spaces");
    const char *cause;
    int listener = address_bind(&server->address, SOCK_STREAM, &cause);
    if (listener < 0)
        return FAIL(problem, "cannot listen on %s: %s", server->address.name, cause);
    if (serve(server, listener, problem))
        return true;
    close(listener);
    return false;
}

static void stop(struct web_server *server) {
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free((char *)server->setup.token);
    free(server->url);
    free(server);
}

static struct web_server *start(const struct web_setup *setup, struct problem *problem) {
    struct web_server *server = NEW(struct web_server);
    server->setup = *setup;
    server->setup.token = setup->token && *setup->token ? allocated(strdup(setup->token)) : NULL;
    server->address.text = setup->address;
    if (listen_and_serve(server, problem))
        return server;
    stop(server);
    return NULL;
}

static const char *url(const struct web_server *server) {
    return server->url;
}

WEIR_VISIBLE const struct web_module weir_web_module = {start, url, stop};

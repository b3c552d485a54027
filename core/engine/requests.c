#include "engine/requests.h"

#include "http/client.h"
#include "plugin/native.h"

/* A stage's. Apart from `client`, it is under the account's lock. */
struct requests {
    struct account *account;
    const struct http_module *module;
    struct http_client *client; /* for the loop's thread */
    pthread_cond_t replied;
    weir_exchange *unfinished;
};

/* It lies in its own arena. */
struct weir_exchange {
    struct arena arena;
    struct requests *requests;
    weir_exchange *previous, *next;
    weir_host *host;
    weir_call *call;
    weir_request request;
    const weir_reply *reply;
};

static const struct http_module *load_module(struct context *context) {
    const struct http_module *module =
        native_module(HTTP_MODULE_FILE, HTTP_MODULE_SYMBOL, &context->refusal);
    if (!module)
        context_fail(context, "cannot load the HTTP client, of the package weir-http: %s",
                     context->refusal.text);
    return module;
}

static const char *copy_string(struct arena *arena, const char *string) {
    return string ? arena_string(arena, weir_str(string)) : NULL;
}

static const weir_header *copy_headers(struct arena *arena, const weir_header *headers,
                                       size_t count) {
    weir_header *copies = ARENA_NEW(arena, weir_header, count);
    for (size_t i = 0; i < count; i++)
        copies[i] =
            (weir_header){arena_text(arena, headers[i].name), arena_text(arena, headers[i].value)};
    return copies;
}

static const weir_reply *copy_reply(struct arena *arena, const weir_reply *reply) {
    weir_reply *copy = ARENA_NEW(arena, weir_reply, 1);
    *copy = *reply;
    copy->error = copy_string(arena, reply->error);
    copy->headers = copy_headers(arena, reply->headers, reply->header_count);
    copy->body = arena_text(arena, reply->body);
    return copy;
}

static void take_reply(void *data, const weir_reply *reply) {
    weir_exchange *exchange = data;
    struct requests *requests = exchange->requests;
    weir_host *host = exchange->host;
    weir_call *call = exchange->call;
    reply = copy_reply(&exchange->arena, reply);
    pthread_mutex_lock(&requests->account->lock);
    exchange->reply = reply;
    pthread_cond_broadcast(&requests->replied);
    pthread_mutex_unlock(&requests->account->lock);
    if (call)
        weir_complete(host, call);
    else if (instance_of(host)->plugin->kind == WEIR_SOURCE)
        weir_wake(host);
}

static void send_request(uv_loop_t *loop, void *data) {
    weir_exchange *exchange = data;
    struct requests *requests = exchange->requests;
    if (!requests->client) {
        weir_http_rules rules = *exchange->request.rules;
        rules.rate /= requests->account->stage->facts.shard_count;
        requests->client = requests->module->open(loop, &rules);
    }
    requests->module->send(requests->client, &exchange->request, take_reply, exchange);
}

static weir_exchange *exchange_new(weir_host *host, const weir_request *theirs, weir_call *call) {
    struct arena arena = {0};
    weir_exchange *exchange = ARENA_NEW(&arena, weir_exchange, 1);
    weir_request *request = &exchange->request;
    memcpy(request, theirs, LESSER(theirs->size, sizeof *request));
    request->method = copy_string(&arena, request->method);
    request->url = copy_string(&arena, request->url);
    request->headers = copy_headers(&arena, request->headers, request->header_count);
    if (request->body.data)
        request->body = arena_text(&arena, request->body);
    exchange->arena = arena;
    exchange->host = host;
    exchange->call = call;
    return exchange;
}

static weir_exchange *start(weir_host *host, const weir_request *request, weir_call *call) {
    struct context *context = context_of(host);
    if (!context->step) {
        context_fail(context, "requests can be made only from open() on");
        return NULL;
    }
    struct account *account = context->step->account;
    weir_exchange *exchange = exchange_new(host, request, call);
    pthread_mutex_lock(&account->lock);
    if (!account->requests) {
        account->requests = NEW(struct requests);
        *account->requests = (struct requests){account, load_module(context)};
        pthread_cond_init(&account->requests->replied, NULL);
    }
    struct requests *requests = exchange->requests = account->requests;
    if ((exchange->next = requests->unfinished))
        exchange->next->previous = exchange;
    requests->unfinished = exchange;
    pthread_mutex_unlock(&account->lock);
    if (requests->module)
        loop_post(account->engine->setup.loop, send_request, exchange);
    else
        take_reply(exchange, &(weir_reply){"there is no HTTP client"});
    return exchange;
}

static void exchange_free(weir_exchange *exchange) {
    *(exchange->previous ? &exchange->previous->next : &exchange->requests->unfinished) =
        exchange->next;
    if (exchange->next)
        exchange->next->previous = exchange->previous;
    struct arena arena = exchange->arena;
    arena_free(&arena);
}

static const weir_reply *finish(weir_host *host, weir_exchange *exchange, bool block) {
    static const weir_reply never_made = {"the request was never made"};
    if (!exchange)
        return &never_made;
    struct requests *requests = exchange->requests;
    pthread_mutex_lock(&requests->account->lock);
    while (block && !exchange->reply)
        pthread_cond_wait(&requests->replied, &requests->account->lock);
    const weir_reply *reply = exchange->reply;
    if (reply) {
        reply = copy_reply(context_of(host)->scratch, reply);
        exchange_free(exchange);
    }
    pthread_mutex_unlock(&requests->account->lock);
    return reply;
}

bool requests_are_out(struct account *account) {
    pthread_mutex_lock(&account->lock);
    bool out = account->requests && account->requests->unfinished;
    pthread_mutex_unlock(&account->lock);
    return out;
}

static void close_client(uv_loop_t *loop, void *data) {
    struct requests *requests = data;
    if (requests->client)
        requests->module->close(requests->client);
    requests->client = NULL;
}

void requests_cancel(struct account *account) {
    if (account->requests)
        loop_call(account->engine->setup.loop, close_client, account->requests);
}

void requests_free(struct account *account) {
    requests_cancel(account);
    while (account->requests && account->requests->unfinished)
        exchange_free(account->requests->unfinished);
    free(account->requests);
}

void requests_offer(weir_api *api) {
    api->http_start = start;
    api->http_finish = finish;
}

/* Calls a web service for each record, and copies in the fields of its JSON reply. */
#include <strings.h>

#include "cache.h"
#include "merge.h"
#include "scratch_text.h"
#include "url.h"

enum method {
    GET,
    POST,
    PUT,
    PATCH,
    DELETE
};

static const char *const method_names[] = {"GET", "POST", "PUT", "PATCH", "DELETE"};

struct http {
    const char *url;
    int64_t method;
    weir_list headers, body;
    const char *field;
    struct merge merge;
    int64_t timeout;
    weir_list fallback;
    weir_http_rules rules;
    int64_t cache, cache_size;

    struct url_template address;
    weir_request request; /* what all requests share */
    const weir_shape *body_shape;
    weir_field *reply_field, **fallback_fields;
    struct cache replies;
};

/* One record's wait: for a request of its own, or else as a follower. */
struct wait {
    weir_exchange *exchange;
    struct cached *entry; /* to settle, if there is a cache */
    struct follower follower;
};

static const weir_option options[] = {
    WEIR_OPTION(struct http, url, TEXT, .flags = WEIR_REQUIRED | WEIR_SECRET,
                .help = "The address; {field} in its path or query stands for the escaped value"),
    WEIR_OPTION(struct http, method, CHOICE, .choices = "GET|POST|PUT|PATCH|DELETE",
                .fallback = "GET", .help = "POST, PUT and PATCH send the record as JSON"),
    WEIR_OPTION(struct http, headers, TEXT, .flags = WEIR_GROUP | WEIR_SECRET,
                .help = "Headers for every request"),
    WEIR_OPTION(struct http, body, FIELD, .flags = WEIR_LIST,
                .help = "The fields to send, in place of the whole record"),
    WEIR_OPTION(struct http, field, TEXT,
                .help = "A field to take the whole reply, which may then be any JSON or text"),
    MERGE_OPTIONS(struct http, "the reply"),
    WEIR_OPTION(struct http, timeout, DURATION, .fallback = "5s", .min = 1,
                .help = "How long a call may take, with all its retries"),
    WEIR_OPTION(struct http, fallback, VALUE, .flags = WEIR_GROUP,
                .help = "Fields to set when a call fails; without them the record is an error"),
    WEIR_HTTP_OPTIONS(offsetof(struct http, rules)),
    WEIR_OPTION(struct http, cache, DURATION, .help = "How long a reply serves equal requests"),
    WEIR_OPTION(struct http, cache_size, SIZE, .fallback = "16MB", .min = 1,
                .help = "The most memory for such replies"),
    {0},
};

static bool sends_body(const struct http *http) {
    return http->method != GET && http->method != DELETE;
}

static void add_json_header(weir_request *request, weir_header *headers, const char *name) {
    for (size_t i = 0; i < request->header_count; i++)
        if (strcasecmp(headers[i].name.data, name) == 0)
            return;
    headers[request->header_count++] = (weir_header){weir_str(name), weir_str("application/json")};
}

static weir_status configure_request(struct http *http, weir_host *host) {
    weir_header *headers = weir_scratch(host, (http->headers.count + 2) * sizeof *headers);
    for (size_t i = 0; i < http->headers.count; i++) {
        const char *name = http->headers.names[i], *value = http->headers.items[i].text;
        if (!*name || strpbrk(name, "\r\n\t :") || strpbrk(value, "\r\n"))
            return weir_mistake(host, "headers",
                                "a header is one word and a value with no line break");
        headers[i] = (weir_header){weir_str(name), weir_str(value)};
    }
    http->request = (weir_request){
        .size = sizeof http->request,
        .rules = &http->rules,
        .method = method_names[http->method],
        .headers = headers,
        .header_count = http->headers.count,
        .timeout = http->timeout,
    };
    if (!http->field)
        add_json_header(&http->request, headers, "Accept");
    if (sends_body(http))
        add_json_header(&http->request, headers, "Content-Type");
    return WEIR_OK;
}

static void configure_fields(struct http *http, weir_host *host) {
    weir_text *names = weir_scratch(host, http->body.count * sizeof *names);
    for (size_t i = 0; i < http->body.count; i++)
        names[i] = weir_str(http->body.items[i].field->name);
    http->body_shape = weir_shape_of(host, names, http->body.count);
    if (http->field)
        http->reply_field = weir_field_named(host, http->field, WEIR_OPTIONAL);
    http->fallback_fields = weir_scratch(host, http->fallback.count * sizeof(weir_field *));
    for (size_t i = 0; i < http->fallback.count; i++)
        http->fallback_fields[i] = weir_field_named(host, http->fallback.names[i], WEIR_OPTIONAL);
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct http *http = self;
    const char *mistake = url_compile(&http->address, host, http->url);
    if (mistake)
        return weir_mistake(host, "url", "%s", mistake);
    if (http->body.count && !sends_body(http))
        return weir_mistake(host, "body", "\"body\" needs the method POST, PUT or PATCH");
    if (http->field && (http->merge.ignore.count || http->merge.map.count))
        return weir_mistake(host, "field", "\"field\" takes the whole reply: drop ignore and map");
    configure_fields(http, host);
    http->replies = (struct cache){http->cache, http->cache_size};
    setup->wall_time = "a service's replies and timeouts can differ from run to run";
    weir_status status = configure_request(http, host);
    return status == WEIR_OK ? merge_configure(&http->merge, host) : status;
}

static void close_http(void *self, weir_host *host) {
    struct http *http = self;
    cache_free(&http->replies);
}

static struct outcome failure(const char *why) {
    return (struct outcome){true, weir_str(why)};
}

/* Reads a reply as the stage wants it. An empty one is null. */
static struct outcome interpret(const struct http *http, weir_host *host, weir_text body,
                                weir_value *value) {
    *value = weir_null();
    bool is_json = !body.size || weir_json_parse(host, body, value) == body.size;
    if (!http->field && body.size && (!is_json || value->type != WEIR_RECORD))
        return failure("the reply is not a JSON object; \"field\" takes any other reply");
    if (!is_json && !weir_is_utf8(host, body))
        return failure("the reply is not UTF-8");
    if (!is_json)
        *value = weir_string(body);
    return (struct outcome){false, body};
}

static void fall_back(const struct http *http, weir_host *host, const weir_row *row,
                      weir_text why) {
    if (!weir_given(host, "fallback")) {
        weir_reject(host, row, "%.*s", (int)why.size, why.data);
        return;
    }
    const weir_record *record = row->record;
    for (size_t i = 0; i < http->fallback.count; i++)
        record = weir_set(host, record, http->fallback_fields[i], *http->fallback.items[i].value);
    weir_emit(host, row, record);
}

/* Sends the row on, one way or the other, and gives the outcome as it finally stands. */
static struct outcome conclude(const struct http *http, weir_host *host, const weir_row *row,
                               struct outcome outcome) {
    weir_value reply = weir_null();
    if (!outcome.failed)
        outcome = interpret(http, host, outcome.text, &reply);
    if (outcome.failed)
        fall_back(http, host, row, outcome.text);
    else if (http->field)
        weir_emit(host, row, weir_set(host, row->record, http->reply_field, reply));
    else if (reply.type == WEIR_RECORD)
        weir_emit(host, row, merged(&http->merge, host, row->record, reply.record));
    else
        weir_emit(host, row, row->record);
    return outcome;
}

static weir_text body_of(const struct http *http, weir_host *host, const weir_record *record) {
    if (!http->body.count)
        return weir_to_text(host, weir_nested(record));
    weir_record *chosen = weir_record_new(host, http->body_shape);
    for (size_t i = 0; i < http->body.count; i++) {
        weir_value value = weir_get(host, http->body.items[i].field, record);
        chosen->values[i] = weir_is_null(value) ? weir_null() : value;
    }
    return weir_to_text(host, weir_nested(chosen));
}

/* All in which the stage's requests can differ. */
static weir_text identity_of(weir_host *host, const weir_request *request) {
    if (!request->body.data)
        return weir_str(request->url);
    return weir_str(
        scratch_printf(host, "%s %.*s", request->url, (int)request->body.size, request->body.data));
}

static void call(struct http *http, weir_host *host, const weir_row *row) {
    const char *why = NULL;
    weir_request request = http->request;
    request.url = url_fill(&http->address, host, row->record, &why);
    if (!request.url) {
        fall_back(http, host, row, weir_str(why));
        return;
    }
    if (sends_body(http))
        request.body = body_of(http, host, row->record);

    bool is_new = true;
    struct cached *entry = NULL;
    if (http->cache)
        entry = cache_enter(&http->replies, host, identity_of(host, &request), &is_new);
    if (!is_new && cached_is_settled(entry)) {
        conclude(http, host, row, cached_outcome(host, entry));
        return;
    }
    struct wait *wait = weir_scratch(host, sizeof *wait);
    weir_call *deferred = weir_defer(host, wait);
    *wait = (struct wait){.entry = entry, .follower.call = deferred};
    if (is_new)
        wait->exchange = weir_http_start(host, &request, deferred);
    else
        cached_follow(entry, &wait->follower);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        call(self, host, &rows[i]);
    return WEIR_OK;
}

static struct outcome outcome_of(weir_host *host, const weir_reply *reply) {
    if (reply->error)
        return failure(reply->error);
    if (reply->status < 200 || reply->status > 299)
        return failure(scratch_printf(host, "the service answered with status %d", reply->status));
    return (struct outcome){false, reply->body};
}

static weir_status resume(void *self, weir_host *host, const weir_row *row, void *data) {
    struct http *http = self;
    struct wait *wait = data;
    if (!wait->exchange) {
        conclude(http, host, row, follower_finish(host, &wait->follower));
        return WEIR_OK;
    }
    const weir_reply *reply = weir_http_finish(host, wait->exchange, false);
    struct outcome outcome = conclude(http, host, row, outcome_of(host, reply));
    if (wait->entry)
        cache_settle(&http->replies, host, wait->entry, outcome);
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_WAITS | WEIR_DIVISIBLE,
    .name = "http",
    .summary = "Calls a web service for each record, and copies in the fields of its JSON reply",
    .options = options,
    .self_size = sizeof(struct http),
    .configure = configure,
    .close = close_http,
    .process = process,
    .resume = resume,
};

WEIR_EXPORT(&plugin)

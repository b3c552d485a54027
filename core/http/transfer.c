#include "http/transfer.h"

#include <strings.h>

#include "base/buffer.h"

enum {
    MOST_REDIRECTS = 10,
    /* Short lines weigh more than their size, since libcurl's work grows with their number. */
    MOST_HEADER_WEIGHT = 256 * 1024,
    LEAST_LINE_WEIGHT = 256
};

bool transfer_fail(struct transfer *transfer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    transfer->reply = (weir_reply){.error = arena_vprintf(&transfer->arena, format, arguments)};
    va_end(arguments);
    return false;
}

static bool is_token(const char *string, size_t size) {
    return size && size == strspn(string, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                          "0123456789!#$%&'*+-.^_`|~");
}

static bool method_is(const struct transfer *transfer, const char *method) {
    return strcmp(transfer->method, method) == 0;
}

static bool aim(struct transfer *transfer, const char *url) {
    CURLU *parsed = allocated(curl_url());
    char *scheme = NULL, *host = NULL, *port = NULL;
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0);
    curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    bool good = !code && host && port && (!strcmp(scheme, "http") || !strcmp(scheme, "https"));
    if (good) {
        transfer->url = arena_string(&transfer->arena, weir_str(url));
        transfer->server = arena_printf(&transfer->arena, "%s://%s:%s", scheme, host, port);
    } else {
        transfer_fail(transfer, "%s is not a valid http or https URL%s%s",
                      transfer->redirects ? "the target of a redirect" : "the address",
                      code ? ": " : "", code ? curl_url_strerror(code) : "");
    }
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return good;
}

static void add_line(struct transfer *transfer, const char *line) {
    transfer->headers = allocated(curl_slist_append(transfer->headers, line));
}

static bool add_header(struct transfer *transfer, weir_header header) {
    const char *name = arena_string(&transfer->arena, header.name);
    const char *value = arena_string(&transfer->arena, header.value);
    if (!is_token(name, header.name.size))
        return transfer_fail(transfer, "a header's name may hold only letters, digits and signs "
                                       "such as \"-\"");
    if (strcspn(value, "\r\n") != header.value.size)
        return transfer_fail(transfer, "the header %s holds a line break or a NUL", name);
    value += strspn(value, " \t");
    /* "Name;" is how libcurl spells an empty header. */
    add_line(transfer, arena_printf(&transfer->arena, "%s%s%s", name, *value ? ": " : ";", value));
    return true;
}

bool transfer_init(struct transfer *transfer, const weir_request *request,
                   const weir_http_rules *rules) {
    transfer->rules = rules;
    transfer->method = arena_string(&transfer->arena, weir_str(request->method));
    if (!is_token(transfer->method, strlen(transfer->method)))
        return transfer_fail(transfer, "the method must be one word, such as GET");
    for (size_t i = 0; i < request->header_count; i++)
        if (!add_header(transfer, request->headers[i]))
            return false;
    add_line(transfer, "Expect:"); /* or a large body would wait a second for leave to go */
    if (request->body.data)
        transfer->body = arena_text(&transfer->arena, request->body);
    else if (method_is(transfer, "POST") || method_is(transfer, "PUT") ||
             method_is(transfer, "PATCH"))
        transfer->body = weir_str(""); /* servers want a length with these */
    return aim(transfer, request->url);
}

void transfer_free(struct transfer *transfer) {
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    free(transfer->received.data);
    arena_free(&transfer->arena);
}

/* Sees the body after decompression, so the limit holds for what a small reply swells to. */
static size_t on_body(char *bytes, size_t one, size_t size, void *data) {
    struct transfer *transfer = data;
    transfer->too_large = transfer->received.size + size > (uint64_t)transfer->rules->max_reply;
    if (transfer->too_large)
        return CURL_WRITEFUNC_ERROR;
    buffer_add(&transfer->received, (weir_text){bytes, size});
    return size;
}

static size_t on_header(char *bytes, size_t one, size_t size, void *data) {
    struct transfer *transfer = data;
    transfer->header_weight += GREATER(size, (size_t)LEAST_LINE_WEIGHT);
    return transfer->header_weight > MOST_HEADER_WEIGHT ? CURL_WRITEFUNC_ERROR : size;
}

static void choose_trust(CURL *easy, const char *ca_file) {
    char *bundle = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &bundle);
    if (ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
    /* With a folder of certificates as well, libcurl would parse the file for each connection. */
    if (ca_file || bundle)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

void transfer_prepare(struct transfer *transfer, void *owner, long timeout) {
    curl_easy_cleanup(transfer->easy);
    CURL *easy = transfer->easy = allocated(curl_easy_init());
    transfer->received.size = transfer->header_weight = 0;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, owner);
    curl_easy_setopt(easy, CURLOPT_URL, transfer->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, transfer->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    if (method_is(transfer, "HEAD")) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (transfer->body.data) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, transfer->body.data);
    }
    curl_easy_setopt(easy, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, timeout);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* never wait for a stuck name look-up */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->trouble);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    choose_trust(easy, transfer->rules->ca_file);
}

static bool line_names(const char *line, const char *name) {
    return strcspn(line, ":;") == strlen(name) && strncasecmp(line, name, strlen(name)) == 0;
}

/* Any other header may be a credential, which only the server that it was written for may see. */
static void keep_harmless_headers(struct transfer *transfer) {
    struct curl_slist *all = transfer->headers;
    transfer->headers = NULL;
    for (const struct curl_slist *line = all; line; line = line->next)
        if (line_names(line->data, "Accept") || line_names(line->data, "Content-Type") ||
            line_names(line->data, "User-Agent") || line_names(line->data, "Expect"))
            add_line(transfer, line->data);
    curl_slist_free_all(all);
}

/* libcurl can follow redirects itself, but then sends a header such as X-Api-Key to any host. */
static bool follow(struct transfer *transfer, long status, const char *target) {
    const char *from = transfer->server;
    if (++transfer->redirects > MOST_REDIRECTS)
        return transfer_fail(transfer, "%s: more than %d redirects", from, MOST_REDIRECTS);
    if (!aim(transfer, target))
        return false;
    if (strcmp(from, transfer->server) != 0)
        keep_harmless_headers(transfer);
    if (status == 303 ? !method_is(transfer, "HEAD")
                      : status < 303 && method_is(transfer, "POST")) {
        transfer->method = "GET";
        transfer->body = (weir_text){0};
    }
    return true;
}

static struct curl_header *header_after(CURL *easy, struct curl_header *header) {
    return curl_easy_nextheader(easy, CURLH_HEADER, -1, header);
}

static void collect_headers(struct transfer *transfer) {
    size_t most = transfer->header_weight / LEAST_LINE_WEIGHT, count = 0;
    weir_header *headers = ARENA_NEW(&transfer->arena, weir_header, most);
    for (struct curl_header *header = NULL;
         count < most && (header = header_after(transfer->easy, header));) {
        char *name = arena_string(&transfer->arena, weir_str(header->name));
        for (char *letter = name; *letter; letter++)
            if (*letter >= 'A' && *letter <= 'Z')
                *letter += 'a' - 'A';
        headers[count++] =
            (weir_header){weir_str(name), arena_text(&transfer->arena, weir_str(header->value))};
    }
    transfer->reply.headers = headers;
    transfer->reply.header_count = count;
}

static const char *explain(const struct transfer *transfer, CURLcode result) {
    if (transfer->too_large)
        return "the reply is larger than max_reply";
    if (transfer->header_weight > MOST_HEADER_WEIGHT)
        return "the reply has too many headers";
    if (result == CURLE_OPERATION_TIMEDOUT)
        return "no reply within the timeout";
    return *transfer->trouble ? transfer->trouble : curl_easy_strerror(result);
}

bool transfer_conclude(struct transfer *transfer, CURLcode result) {
    if (result != CURLE_OK) {
        transfer_fail(transfer, "%s: %s", transfer->server, explain(transfer, result));
        return true;
    }
    long status = 0;
    char *target = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_REDIRECT_URL, &target);
    if (target && ((status >= 301 && status <= 303) || status == 307 || status == 308))
        return !follow(transfer, status, target);
    transfer->reply =
        (weir_reply){.status = (int32_t)status, .body = buffer_text(&transfer->received)};
    collect_headers(transfer);
    return true;
}

#include "poster.h"

#include <stdio.h>

#include "shared/bytes.h"

enum {
    MOST_REDIRECTS = 5,
    CONNECT_TIMEOUT = 10000,
    UPLOAD_BUFFER = 512 * 1024
};

/* Writes "SCHEME://HOST:PORT" if the URL is valid. */
static CURLUcode read_origin(const char *url, char *origin, size_t size) {
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL;
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    if (!code && !(code = curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0)) &&
        !(code = curl_url_get(parsed, CURLUPART_HOST, &host, 0)) &&
        !(code = curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT)))
        snprintf(origin, size, "%s://%s:%s", scheme, host, port);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return code;
}

const char *poster_check_url(const char *url) {
    CURLUcode code = read_origin(url, NULL, 0);
    return code ? curl_url_strerror(code) : NULL;
}

static size_t on_reply(char *bytes, size_t one, size_t size, void *data) {
    struct poster *poster = data;
    size_t used = strlen(poster->said);
    for (size_t i = 0; i < size && used + 1 < sizeof poster->said; i++)
        poster->said[used++] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : ' ');
    poster->said[used] = '\0';
    return size;
}

static void set_credentials(CURL *easy, const struct access *access) {
    const struct credentials *credentials = &access->credentials;
    curl_easy_setopt(easy, CURLOPT_HTTPAUTH, access->token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, access->token);
    curl_easy_setopt(easy, CURLOPT_USERNAME, credentials->user);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, credentials->password);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, credentials->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, credentials->key_file);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would ask on the terminal */
    if (credentials->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, credentials->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
}

bool poster_open(struct poster *poster) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return false;
    poster->multi = curl_multi_init();
    CURL *easy = poster->easy = curl_easy_init();
    if (!poster->multi || !easy)
        return false;
    set_credentials(easy, poster->access);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, poster->method);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)poster->timeout);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* never wait for a stuck name look-up */
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, poster->trouble);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, poster);
    return true;
}

void poster_close(struct poster *poster) {
    curl_easy_cleanup(poster->easy);
    if (poster->multi)
        curl_multi_cleanup(poster->multi);
}

static void add_header(struct curl_slist **lines, const char *name, const char *value) {
    weir_buffer line = {0};
    bytes_add(&line, weir_str(name));
    bytes_add(&line, weir_str(*value ? ": " : ";")); /* libcurl's spelling of an empty header */
    bytes_add(&line, (weir_text){value, strlen(value) + 1});
    *lines = curl_slist_append(*lines, line.data);
    bytes_free(&line);
}

static struct curl_slist *make_headers(const struct poster *poster, const char *idempotency_key) {
    const weir_list *given = &poster->access->headers;
    /* Or a large body would wait for leave to go. */
    struct curl_slist *lines = curl_slist_append(NULL, "Expect:");
    for (size_t i = 0; i < given->count; i++)
        add_header(&lines, given->names[i], given->items[i].text);
    if (!access_has_header(poster->access, "Content-Type"))
        add_header(&lines, "Content-Type", poster->content_type);
    add_header(&lines, "Idempotency-Key", idempotency_key);
    return lines;
}

/* As curl_easy_perform(), but it gives up when the link closes. */
static CURLcode perform(struct poster *poster) {
    struct curl_waitfd closed = {poster->link->closed, CURL_WAIT_POLLIN};
    int running = 0, left;
    *poster->said = '\0';
    curl_multi_add_handle(poster->multi, poster->easy);
    while (curl_multi_perform(poster->multi, &running) == CURLM_OK && running &&
           !poster->link->closing)
        curl_multi_poll(poster->multi, &closed, 1, 1000, NULL);
    const CURLMsg *done = curl_multi_info_read(poster->multi, &left);
    CURLcode result = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(poster->multi, poster->easy);
    curl_easy_getinfo(poster->easy, CURLINFO_RESPONSE_CODE, &poster->status);
    return result;
}

/* Only a redirect that keeps the body, and stays on the server that the credentials are for. */
static bool follow(const struct poster *poster) {
    char *target = NULL, here[512], there[sizeof here];
    curl_easy_getinfo(poster->easy, CURLINFO_REDIRECT_URL, &target);
    return (poster->status == 307 || poster->status == 308) && target &&
           !read_origin(poster->access->url, here, sizeof here) &&
           !read_origin(target, there, sizeof there) && strcmp(here, there) == 0 &&
           curl_easy_setopt(poster->easy, CURLOPT_URL, target) == CURLE_OK;
}

static bool report(const struct poster *poster, CURLcode result) {
    const char *why = *poster->trouble ? poster->trouble : curl_easy_strerror(result);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE ||
        result == CURLE_SSL_CERTPROBLEM || result == CURLE_BAD_FUNCTION_ARGUMENT)
        return link_fail(poster->link, "%s", why);
    return link_lost(poster->link, "%s", why);
}

bool poster_send(struct poster *poster, const char *idempotency_key, weir_text body) {
    struct curl_slist *headers = make_headers(poster, idempotency_key);
    curl_easy_setopt(poster->easy, CURLOPT_URL, poster->access->url);
    curl_easy_setopt(poster->easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(poster->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(poster->easy, CURLOPT_POSTFIELDS, body.data);
    CURLcode result = perform(poster);
    for (int i = 0; i < MOST_REDIRECTS && result == CURLE_OK && follow(poster); i++)
        result = perform(poster);
    curl_slist_free_all(headers);

    curl_off_t seconds = 0;
    curl_easy_getinfo(poster->easy, CURLINFO_RETRY_AFTER, &seconds);
    poster->pause = retry_pause(seconds);
    /* A server that refuses a body may well hang up before it has read it. */
    return result == CURLE_OK || poster->status >= 400 || report(poster, result);
}

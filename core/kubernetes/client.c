#include "kubernetes/client.h"

#include "base/text.h"
#include "io/disk.h"

enum {
    LONGEST_SILENCE = 5 /* in seconds */
};

static const struct {
    const char *word, *type, *query;
} methods[] = {
    [METHOD_GET] = {"GET", NULL, ""},
    [METHOD_CREATE] = {"POST", "json", ""},
    [METHOD_REPLACE] = {"PUT", "json", ""},
    [METHOD_MERGE] = {"PATCH", "merge-patch+json", ""},
    [METHOD_APPLY] = {"PATCH", "apply-patch+yaml", "?force=true&fieldManager=" MANAGER},
    [METHOD_DELETE] = {"DELETE", NULL, ""},
};

static const char *read_word(struct arena *arena, const char *path, struct problem *problem) {
    weir_buffer contents = {0};
    bool was_read = disk_read_file(path, &contents, problem);
    const char *word = arena_string(arena, text_trimmed(buffer_text(&contents)));
    free(contents.data);
    return was_read ? word : NULL;
}

bool client_open(struct client *client, const char *host, const char *port, const char *account,
                 struct problem *problem) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *client = (struct client){.easy = allocated(curl_easy_init())};
    struct arena *arena = &client->arena;
    client->server =
        arena_printf(arena, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    client->token_file = path_from(arena, account, "token");
    client->ca_file = path_from(arena, account, "ca.crt");
    const char *home = read_word(arena, path_from(arena, account, "namespace"), problem);
    client->home = value_string(home ? home : "");
    return home && read_word(arena, client->token_file, problem);
}

void client_close(struct client *client) {
    curl_easy_cleanup(client->easy);
    curl_global_cleanup();
    arena_free(&client->arena);
}

static size_t on_bytes(char *bytes, size_t one, size_t size, void *received) {
    buffer_add(received, (weir_text){bytes, size});
    return size;
}

/* The kubelet renews the token, so it is read each time. */
struct curl_slist *client_aim(const struct client *client, CURL *easy, const char *path,
                              weir_buffer *received) {
    struct arena arena = {0};
    const char *token = read_word(&arena, client->token_file, &(struct problem){""});
    struct curl_slist *headers = allocated(curl_slist_append(
        NULL, arena_printf(&arena, "Authorization: Bearer %s", token ? token : "")));
    curl_easy_setopt(easy, CURLOPT_URL, arena_printf(&arena, "%s%s", client->server, path));
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, MANAGER "/" PACKAGE_VERSION);
    curl_easy_setopt(easy, CURLOPT_CAINFO, client->ca_file);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    /* A connection each, so that one that hangs takes no other with it. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)LONGEST_SILENCE);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)LONGEST_SILENCE);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)LONGEST_SILENCE);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, received);
    arena_free(&arena);
    return headers;
}

static const char *error_in(struct arena *arena, const struct response *response) {
    if (response->status / 100 == 2)
        return is_there(response->body) ? NULL : "the API server's answer is not JSON";
    weir_value message = AT(response->body, "message");
    return is_there(message)
               ? string_in(arena, message)
               : arena_printf(arena, "the API server gave status %ld", response->status);
}

struct response client_call(struct client *client, struct arena *arena, enum method method,
                            const char *path, weir_value body) {
    CURL *easy = client->easy;
    weir_buffer received = {0};
    char reason[CURL_ERROR_SIZE] = "";
    struct curl_slist *headers = client_aim(
        client, easy, arena_printf(arena, "%s%s", path, methods[method].query), &received);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, methods[method].word);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, reason);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)LONGEST_SILENCE);
    if (methods[method].type) {
        allocated(curl_slist_append(
            headers, arena_printf(arena, "Content-Type: application/%s", methods[method].type)));
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, tree_print(arena, body).data);
    }
    struct response response = {0};
    CURLcode code = curl_easy_perform(easy);
    if (code == CURLE_OK) {
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &response.status);
        tree_parse(arena, buffer_text(&received), &response.body);
        response.error = error_in(arena, &response);
    } else {
        response.error = arena_printf(arena, "%s: %s", client->server,
                                      *reason ? reason : curl_easy_strerror(code));
    }
    curl_easy_reset(easy);
    curl_slist_free_all(headers);
    free(received.data);
    return response;
}

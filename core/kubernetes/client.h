/* The Kubernetes API, reached with a pod's service account. For one thread. */
#ifndef KUBERNETES_CLIENT_H
#define KUBERNETES_CLIENT_H

#include <curl/curl.h>

#include "base/problem.h"
#include "kubernetes/objects.h"

enum {
    HTTP_OK = 200,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
};

struct client {
    struct arena arena;
    const char *server, *token_file, *ca_file;
    weir_value home; /* the account's namespace */
    CURL *easy;
};

/* `account` is a folder with `token`, `ca.crt` and `namespace`. Follow it with client_close(),
 * whatever it returns. */
bool client_open(struct client *client, const char *host, const char *port, const char *account,
                 struct problem *problem);
void client_close(struct client *client);

enum method {
    METHOD_GET,
    METHOD_CREATE,
    METHOD_REPLACE,
    METHOD_MERGE,
    METHOD_APPLY,
    METHOD_DELETE,
};

struct response {
    long status; /* 0 if there is no answer */
    weir_value body;
    const char *error; /* NULL on success */
};

/* Waits for the answer, a few seconds at most if the server is silent. */
struct response client_call(struct client *client, struct arena *arena, enum method method,
                            const char *path, weir_value body);

/* Readies a transfer that adds its answer to `received`. Free the headers once it has ended. */
struct curl_slist *client_aim(const struct client *client, CURL *easy, const char *path,
                              weir_buffer *received);

#endif

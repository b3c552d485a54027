/* The HTTP client behind weir/http.h. It is a module of its own, so that a pipeline that makes no
 * request never loads libcurl. It lies among the stock plugins, and must not be unloaded.
 *
 * Everything here runs on the loop's thread.
 */
#ifndef HTTP_CLIENT_H
#define HTTP_CLIENT_H

#include <uv.h>
#include <weir/http.h>

#define HTTP_MODULE_FILE "http-client.module"
#define HTTP_MODULE_SYMBOL "weir_http_module" /* a const struct http_module */

/* One stage's connections, rate limit and circuit breakers. */
struct http_client;

/* The reply is borrowed until this returns. It may send, but not close the client. */
typedef void http_callback(void *data, const weir_reply *reply);

struct http_module {
    /* The rules are copied. */
    struct http_client *(*open)(uv_loop_t *loop, const weir_http_rules *rules);
    /* The request is copied, and its `rules` are not read. Whatever becomes of it, `done` runs
     * once, and never before this returns. */
    void (*send)(struct http_client *client, const weir_request *request, http_callback *done,
                 void *data);
    /* Ends unfinished requests with an error; their callbacks run now, and must not send. The
     * client is freed on the loop's next turn. */
    void (*close)(struct http_client *client);
};

#endif

/* libcurl's multi interface, driven by a libuv loop. */
#ifndef HTTP_MULTI_H
#define HTTP_MULTI_H

#include <curl/curl.h>
#include <uv.h>

struct multi;

/* `owner` is the handle's CURLOPT_PRIVATE. The handle has already been removed. */
typedef void multi_callback(void *owner, CURLcode result);

struct multi *multi_open(uv_loop_t *loop, multi_callback *ended);
/* All handles must have been removed. */
void multi_close(struct multi *multi);

void multi_add(struct multi *multi, CURL *easy);
void multi_remove(struct multi *multi, CURL *easy);

#endif

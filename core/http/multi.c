#include "http/multi.h"

#include "base/memory.h"

enum {
    SPARE_CONNECTIONS = 16
};

struct multi {
    CURLM *curl;
    uv_timer_t timer;
    multi_callback *ended;
    long running, most_running;
};

struct watch {
    uv_poll_t poll;
    struct multi *multi;
    curl_socket_t socket;
    int events;
};

static void free_owner(uv_handle_t *handle) {
    free(handle->data);
}

static void act(struct multi *multi, curl_socket_t socket, int events) {
    int left;
    curl_multi_socket_action(multi->curl, socket, events, &left);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi->curl, &left));) {
        CURLcode result = message->data.result;
        char *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        multi_remove(multi, message->easy_handle);
        multi->ended(owner, result);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    const struct watch *watch = poll->data;
    if (status < 0) {
        /* libuv has stopped watching, but libcurl must read on until it meets the error itself. */
        events = watch->events;
        uv_poll_start(poll, events, on_ready);
    }
    act(watch->multi, watch->socket,
        (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
            (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *data, void *assigned) {
    struct multi *multi = data;
    struct watch *watch = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)&watch->poll, free_owner);
        return 0;
    }
    if (!watch) {
        watch = NEW(struct watch);
        *watch = (struct watch){.poll.data = watch, .multi = multi, .socket = socket};
        if (uv_poll_init_socket(multi->timer.loop, &watch->poll, socket)) {
            free(watch);
            return 0; /* this request will time out; -1 would end them all */
        }
        curl_multi_assign(multi->curl, socket, watch);
    }
    watch->events =
        (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    uv_poll_start(&watch->poll, watch->events, on_ready);
    return 0;
}

static void on_timer(uv_timer_t *timer) {
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *curl, long delay, void *data) {
    struct multi *multi = data;
    if (delay < 0) {
        uv_timer_stop(&multi->timer);
        return 0;
    }
    /* libcurl asks only once for each deadline, so the timer must not fire before it. The loop's
     * clock is read once a turn and drops fractions of a millisecond. */
    uv_update_time(multi->timer.loop);
    uv_timer_start(&multi->timer, on_timer, delay ? (uint64_t)delay + 2 : 0, 0);
    return 0;
}

struct multi *multi_open(uv_loop_t *loop, multi_callback *ended) {
    struct multi *multi = NEW(struct multi);
    *multi = (struct multi){allocated(curl_multi_init()), .timer.data = multi, .ended = ended};
    uv_timer_init(loop, &multi->timer);
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERDATA, multi);
    return multi;
}

void multi_close(struct multi *multi) {
    curl_multi_cleanup(multi->curl);
    uv_close((uv_handle_t *)&multi->timer, free_owner);
}

void multi_add(struct multi *multi, CURL *easy) {
    /* Left to itself, libcurl closes idle connections whenever few requests are running. */
    if (++multi->running > multi->most_running) {
        multi->most_running = multi->running;
        curl_multi_setopt(multi->curl, CURLMOPT_MAXCONNECTS, multi->running + SPARE_CONNECTIONS);
    }
    curl_multi_add_handle(multi->curl, easy);
}

void multi_remove(struct multi *multi, CURL *easy) {
    multi->running--;
    curl_multi_remove_handle(multi->curl, easy);
}

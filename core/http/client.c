/* When a request goes out, and when it is given up: breaker, rate limit, retries and timeout. */
#include "http/client.h"

#include <math.h>
#include <sys/queue.h>

#include "http/breaker.h"
#include "http/multi.h"
#include "http/transfer.h"

/* Times are milliseconds. */
#define FIRST_PAUSE 100.0
#define LONGEST_PAUSE 10000.0
#define LONGEST_ATTEMPT 2e9 /* libcurl's limit is INT_MAX */
/* Timers run this late, and a rate of thousands a second must be allowed to make up for it. */
#define PACE_SLACK 2.0

struct job {
    struct http_client *client;
    LIST_ENTRY(job) unfinished;
    STAILQ_ENTRY(job) queued;
    uv_timer_t timer;
    struct transfer transfer;
    http_callback *done;
    void *data;
    const char *server; /* as it was before any redirect */
    bool running;
    int64_t retries;
    double began, deadline, queued_at, throttled;
};

struct http_client {
    weir_http_rules rules;
    struct multi *multi;
    struct breakers breakers;
    LIST_HEAD(, job) jobs;
    STAILQ_HEAD(, job) queue; /* those that wait for the rate limit */
    uv_timer_t pace;
    double next_turn;
    unsigned seed;
};

static double clock_now(void) {
    return (double)uv_hrtime() / 1e6;
}

static void free_owner(uv_handle_t *handle) {
    free(handle->data);
}

static void wake_after(uv_timer_t *timer, uv_timer_cb callback, double delay) {
    uv_update_time(timer->loop);
    uv_timer_start(timer, callback, (uint64_t)ceil(fmin(delay, LONGEST_ATTEMPT)), 0);
}

static void finish(struct job *job) {
    LIST_REMOVE(job, unfinished);
    job->transfer.reply.throttled = (int64_t)job->throttled;
    job->done(job->data, &job->transfer.reply);
    transfer_free(&job->transfer);
    uv_close((uv_handle_t *)&job->timer, free_owner);
}

static void attempt(struct job *job) {
    double left = fmin(fmax(ceil(job->deadline - clock_now()), 1), LONGEST_ATTEMPT);
    transfer_prepare(&job->transfer, job, (long)left);
    job->running = true;
    multi_add(job->client->multi, job->transfer.easy);
}

static void serve_queue(uv_timer_t *pace) {
    struct http_client *client = pace->data;
    double now = clock_now();
    for (struct job *job; (job = STAILQ_FIRST(&client->queue)) && client->next_turn <= now;) {
        STAILQ_REMOVE_HEAD(&client->queue, queued);
        client->next_turn = fmax(client->next_turn, now - PACE_SLACK) + 1000 / client->rules.rate;
        job->throttled += now - job->queued_at;
        job->deadline += now - job->queued_at;
        attempt(job);
    }
    if (!STAILQ_EMPTY(&client->queue))
        wake_after(pace, serve_queue, client->next_turn - now);
}

static void attempt_in_turn(struct job *job) {
    struct http_client *client = job->client;
    if (client->rules.rate > 0) {
        job->queued_at = clock_now();
        STAILQ_INSERT_TAIL(&client->queue, job, queued);
        serve_queue(&client->pace);
    } else {
        attempt(job);
    }
}

static void on_pause_over(uv_timer_t *timer) {
    attempt_in_turn(timer->data);
}

static void on_refused(uv_timer_t *timer) {
    finish(timer->data);
}

/* Whether the way to the server failed, as against a fault that every attempt would meet. */
static bool is_outage(CURLcode result) {
    switch (result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return true;
    default:
        return false;
    }
}

/* It doubles, and is partly random so that requests that failed together do not return together. */
static double next_pause(struct job *job) {
    double pause = fmin(ldexp(FIRST_PAUSE, (int)job->retries), LONGEST_PAUSE);
    curl_off_t asked = 0;
    curl_easy_getinfo(job->transfer.easy, CURLINFO_RETRY_AFTER, &asked);
    return fmax(pause * (1 + (double)rand_r(&job->client->seed) / RAND_MAX) / 2,
                (double)asked * 1000 + 1);
}

static void on_attempt_ended(void *owner, CURLcode result) {
    struct job *job = owner;
    struct http_client *client = job->client;
    job->running = false;
    if (!transfer_conclude(&job->transfer, result)) {
        attempt(job);
        return;
    }
    int32_t status = job->transfer.reply.status;
    job->transfer.reply.outage = is_outage(result);
    double now = clock_now(), pause = next_pause(job);
    if ((is_outage(result) || status == 429 || status >= 500) &&
        job->retries < client->rules.retries && now + pause < job->deadline) {
        job->retries++;
        wake_after(&job->timer, on_pause_over, pause);
        return;
    }
    /* 502 to 504 are how a proxy says that the service is down. A 500 may be one record's fault. */
    bool down = is_outage(result) || (status >= 502 && status <= 504);
    breaker_report(&client->breakers, job->server, job->began, now, !down);
    finish(job);
}

static bool admit(struct job *job) {
    job->server = job->transfer.server;
    return breaker_admits(&job->client->breakers, job->server, job->began, job->deadline) ||
           transfer_fail(&job->transfer, "%s: not called, since it keeps failing (see breaker)",
                         job->server);
}

static void client_send(struct http_client *client, const weir_request *request,
                        http_callback *done, void *data) {
    struct job *job = NEW(struct job);
    *job = (struct job){client, .timer.data = job, .done = done, .data = data};
    job->began = clock_now();
    job->deadline = job->began + (double)request->timeout;
    uv_timer_init(client->pace.loop, &job->timer);
    LIST_INSERT_HEAD(&client->jobs, job, unfinished);
    if (transfer_init(&job->transfer, request, &client->rules) && admit(job))
        attempt_in_turn(job);
    else
        wake_after(&job->timer, on_refused, 0);
}

static struct http_client *client_open(uv_loop_t *loop, const weir_http_rules *rules) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct http_client *client = NEW(struct http_client);
    client->rules = *rules;
    if (rules->ca_file)
        client->rules.ca_file = allocated(strdup(rules->ca_file));
    client->multi = multi_open(loop, on_attempt_ended);
    client->breakers.limit = rules->breaker;
    client->seed = (unsigned)uv_hrtime();
    STAILQ_INIT(&client->queue);
    uv_timer_init(loop, &client->pace);
    client->pace.data = client;
    return client;
}

static void client_close(struct http_client *client) {
    for (struct job *job; (job = LIST_FIRST(&client->jobs));) {
        if (job->running)
            multi_remove(client->multi, job->transfer.easy);
        transfer_fail(&job->transfer, "the request was cancelled");
        finish(job);
    }
    multi_close(client->multi);
    breakers_free(&client->breakers);
    free((char *)client->rules.ca_file);
    uv_close((uv_handle_t *)&client->pace, free_owner);
}

WEIR_VISIBLE const struct http_module weir_http_module = {client_open, client_send, client_close};

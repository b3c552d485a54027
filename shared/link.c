#include "link.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    FIRST_BACKOFF = 100,
    LONGEST_BACKOFF = 5000,
    REPORT_INTERVAL = 60000,
    LONGEST_REASON = 1024,
};

/* A password may hold any character, so all up to the last @ goes. */
static void name_server(struct link *link, const char *server) {
    const char *scheme_end = strstr(server, "://");
    if (!scheme_end) {
        (void)snprintf(link->server, sizeof link->server, "%s", server);
        return;
    }
    const char *start = scheme_end + strlen("://"), *at_sign = strrchr(start, '@');
    const char *host = at_sign ? at_sign + 1 : start, *query = strchr(start, '?');
    int shown = query && query < host ? 0 : (int)strcspn(host, "?#");
    (void)snprintf(link->server, sizeof link->server, "%.*s%.*s", (int)(start - server), server,
                   shown, host);
}

weir_status link_open(struct link *link, weir_host *host, const char *server) {
    link->closed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (link->closed < 0)
        return weir_fail(host, "cannot make a descriptor: %s", strerror(errno));
    link->host = host;
    link->backoff = FIRST_BACKOFF;
    pthread_mutex_init(&link->lock, NULL);
    name_server(link, server);
    return WEIR_OK;
}

static void *keep_session(void *data) {
    struct link *link = data;
    for (;;) {
        link->session(link->data);
        pthread_mutex_lock(&link->lock);
        int pause = (int)link->backoff;
        link->backoff = 2 * pause < LONGEST_BACKOFF ? 2 * pause : LONGEST_BACKOFF;
        pthread_mutex_unlock(&link->lock);
        if (link->failed || link_wait(link, -1, 0, pause) < 0)
            return NULL;
    }
}

void link_start(struct link *link, void (*session)(void *data), void *data) {
    link->session = session;
    link->data = data;
    int error = pthread_create(&link->thread, NULL, keep_session, link);
    if (error) {
        link->session = NULL;
        link_fail(link, "cannot start a thread: %s", strerror(error));
    }
}

void link_interrupt(struct link *link) {
    if (link->host && !atomic_exchange(&link->closing, true))
        eventfd_write(link->closed, 1);
}

void link_join(struct link *link) {
    link_interrupt(link);
    if (link->session)
        pthread_join(link->thread, NULL);
    link->session = NULL;
}

void link_close(struct link *link) {
    link_join(link);
    if (link->host)
        close(link->closed);
    link->host = NULL;
}

void link_up(struct link *link) {
    pthread_mutex_lock(&link->lock);
    if (atomic_exchange(&link->down, false) && link->announced)
        weir_log(link->host, WEIR_INFO, "%s is back", link->server);
    link->announced = false;
    link->backoff = FIRST_BACKOFF;
    pthread_mutex_unlock(&link->lock);
}

/* Libraries end some messages in a line break. */
__attribute__((format(printf, 2, 0))) static void
write_reason(char reason[LONGEST_REASON], const char *format, va_list arguments) {
    (void)vsnprintf(reason, LONGEST_REASON, format, arguments);
    reason[strcspn(reason, "\r\n")] = '\0';
}

bool link_lost(struct link *link, const char *format, ...) {
    if (link->closing || link->failed)
        return false;
    char reason[LONGEST_REASON];
    va_list arguments;
    va_start(arguments, format);
    write_reason(reason, format, arguments);
    va_end(arguments);
    int64_t now = steady_time();
    pthread_mutex_lock(&link->lock);
    /* A new outage is told at once, unless the server comes and goes all the time. */
    int64_t silence = link->announced ? REPORT_INTERVAL : FIRST_BACKOFF * 10;
    link->down = true;
    if (!link->reported || now - link->reported >= silence) {
        weir_log(link->host, WEIR_WARNING, "%s: %s; trying again", link->server, reason);
        link->reported = now;
        link->announced = true;
    }
    pthread_mutex_unlock(&link->lock);
    return false;
}

bool link_fail(struct link *link, const char *format, ...) {
    char reason[LONGEST_REASON];
    va_list arguments;
    va_start(arguments, format);
    write_reason(reason, format, arguments);
    va_end(arguments);
    if (!atomic_exchange(&link->failed, true) && !link->closing)
        weir_halt(link->host, "%s: %s", link->server, reason);
    return false;
}

int link_wait(struct link *link, int descriptor, short events, int timeout) {
    struct pollfd watched[] = {{link->closed, POLLIN}, {descriptor, events}};
    while (poll(watched, 2, timeout) < 0 && errno == EINTR)
        continue;
    return watched[0].revents ? -1 : watched[1].revents;
}

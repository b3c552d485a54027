/* A connector's tie to its server: a thread that connects again, with back-off, when it is lost.
 * Any thread may call these functions, from link_open() to link_close(). */
#ifndef SHARED_LINK_H
#define SHARED_LINK_H

#include <pthread.h>
#include <stdatomic.h>
#include <weir.h>

#include "steady_time.h"

struct link {
    weir_host *host; /* NULL while it is not open */
    char server[256];
    int closed; /* a descriptor that becomes readable when the link is to end */
    atomic_bool closing, failed, down;

    /* The rest is the link's own. */
    void (*session)(void *data);
    void *data;
    pthread_t thread;
    pthread_mutex_t lock;
    int64_t backoff, reported;
    bool announced; /* the present outage */
};

/* In open(). `server` names it in messages, less any user, password and query if it is a URL. */
weir_status link_open(struct link *link, weir_host *host, const char *server);
/* Runs `session` on a thread, and again after a pause whenever it returns, until the link closes or
 * fails. It should connect, call link_up(), and work until link_lost() or `closing`. A library that
 * reconnects by itself needs no session. */
void link_start(struct link *link, void (*session)(void *data), void *data);
/* Tells the session to end, and does not wait. */
void link_interrupt(struct link *link);
/* The same, and waits for it. */
void link_join(struct link *link);
/* In close(), whether or not it was opened. Joins it too. */
void link_close(struct link *link);

/* The server works. */
void link_up(struct link *link);
/* The server is away. Logs that with its name, at most once a minute. Gives false. */
WEIR_PRINTF(2) bool link_lost(struct link *link, const char *format, ...);
/* Trying again is no use, as with a wrong password, so the run fails. Gives false. */
WEIR_PRINTF(2) bool link_fail(struct link *link, const char *format, ...);

/* Waits up to `timeout` milliseconds, or -1 for ever, for poll() events on a descriptor, which may
 * be -1. Gives those that came, 0 after the timeout, or -1 once the link is closing. */
int link_wait(struct link *link, int descriptor, short events, int timeout);

#endif

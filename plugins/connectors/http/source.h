/* The http source's instance, and its parts. It either listens or polls. */
#ifndef HTTP_SOURCE_H
#define HTTP_SOURCE_H

#include <microhttpd.h>
#include <sys/queue.h>

#include "access.h"
#include "shared/address.h"
#include "shared/spool.h"

enum {
    MOST_LINGERING = 32
};

/* An answer other than 200. */
struct refusal {
    unsigned status;
    const char *reason;
    const char *header, *value; /* may be NULL */
};

/* The socket of a connection that was refused before its body was read. */
struct lingering {
    int socket;
    int64_t deadline;
};

/* Once it runs, it belongs to the link's thread. */
struct listener {
    struct MHD_Daemon *daemon;
    int changed; /* an eventfd; valid once `opened` */
    bool opened, stopping;
    bool has_vacancy; /* a connection has closed, so the next turn may admit one that waits */
    STAILQ_HEAD(, request) waiting; /* suspended until their bodies are stored, in that order */
    size_t unanswered;              /* requests whose bodies are in the spool */
    size_t buffered;                /* the bytes of all bodies that are still coming */
    weir_buffer plain, headers;     /* of the request that is going into the spool */
    struct lingering lingering[MOST_LINGERING];
    size_t lingering_count;
};

struct poller {
    weir_http_rules rules;
    weir_exchange *exchange; /* NULL between requests */
    int64_t began, due;      /* on steady_time() */
    int64_t pause;           /* after the last failure; 0 if the last request worked */
    bool has_worked;
    weir_buffer etag, modified; /* of the last body */
};

struct http_source {
    struct spool spool; /* of which a poller uses only the link */
    struct access access;
    struct address listen;
    const char *path;
    weir_list origins;
    int64_t max_body, max_buffered, max_connections, timeout;
    int64_t max_reply;
    int64_t interval; /* 0 to fetch once */

    const char *authorization; /* the header's value, or NULL */
    struct listener listener;
    struct poller poller;
};

struct source_state {
    struct spool_state spool;
    uint64_t digest; /* of the last body that was polled; 0 for none */
};

/* listener.c */
weir_status listener_open(struct http_source *source, weir_host *host);
void listener_close(struct http_source *source);
/* The connection is being refused while its client may still be sending. */
void listener_linger(struct MHD_Connection *connection);

/* request.c: libmicrohttpd's callbacks, with the source as `self`. */
enum MHD_Result request_handle(void *self, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *bytes,
                               size_t *size, void **data);
void request_end(void *self, struct MHD_Connection *connection, void **data,
                 enum MHD_RequestTerminationCode why);
/* Resumes the waiting requests with tickets up to `stored`; with `all`, the others to be refused.
 */
void requests_resume(struct listener *listener, uint64_t stored, bool all);

/* admission.c */
extern const struct refusal too_large, too_busy, stopping;

static inline const char *header_of(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* What a request's head alone is answered with, or NULL if its body is wanted. */
const struct refusal *admission_judge(struct http_source *source, struct MHD_Connection *connection,
                                      const char *path, const char *method);
/* The request's Origin, if it has one that is allowed. */
const char *admission_origin(const struct http_source *source, struct MHD_Connection *connection);
bool admission_is_gzip(struct MHD_Connection *connection);

/* poller.c */
weir_status poller_open(struct http_source *source, weir_host *host);
weir_status poller_read(struct http_source *source, weir_host *host);
void poller_close(struct http_source *source);

#endif

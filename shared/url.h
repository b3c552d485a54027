/* A broker's URL: SCHEME://[USER[:PASSWORD]@]HOST[:PORT], with an IPv6 host in brackets. */
#ifndef SHARED_URL_H
#define SHARED_URL_H

#include <weir.h>

/* Its text is in scratch memory. */
struct url {
    bool secure;
    const char *user, *password; /* with %XX decoded; NULL if not given */
    const char *host;
    uint16_t port; /* 0 if not given */
};

/* In configure(): reads the option `url`, whose scheme is one of these two. With none it is the
 * plain one. A mistake does not quote it, since it may hold a password. */
weir_status url_parse(struct url *url, weir_host *host, const char *text, const char *plain,
                      const char *secure);

#endif

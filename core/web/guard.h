/* Who may ask. Without a token the server is on loopback, where the danger is another site's page
 * in the user's browser; with one, the danger is anybody who lacks it. */
#ifndef WEB_GUARD_H
#define WEB_GUARD_H

#include <stdbool.h>
#include <sys/socket.h>

bool is_loopback(const struct sockaddr_storage *address);

/* Whether a Host header names this machine in a way that no other site's DNS can: as localhost, a
 * loopback address or `own_name`. Any port will do, as a tunnel has its own. It may be NULL. */
bool is_local_host(const char *host, const char *own_name);

/* Whether a request with these Host, Origin and Sec-Fetch-Site headers comes from our own page or
 * from no page. Each may be NULL. */
bool is_own_origin(const char *host, const char *origin, const char *site);

/* Whether a token can stand in a header. */
bool is_valid_token(const char *token);

/* Whether an Authorization header, or NULL, holds the token. Compares in constant time. */
bool bears_token(const char *authorization, const char *token);

#endif

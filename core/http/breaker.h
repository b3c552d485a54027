/* Circuit breakers, one for each server. After a run of failures a server is rested: requests are
 * refused at once, but for a probe now and then. Times are milliseconds on any steady clock. */
#ifndef HTTP_BREAKER_H
#define HTTP_BREAKER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* Set `limit` and zero the rest. */
struct breakers {
    int64_t limit; /* failures in a row; 0 for never */
    VECTOR(struct breaker) servers;
};

/* False if the server is being rested. A request may be its probe, and is over by `deadline`. */
bool breaker_admits(struct breakers *breakers, const char *server, double now, double deadline);
/* The end of an admitted request, after all its attempts. */
void breaker_report(struct breakers *breakers, const char *server, double began, double now,
                    bool alive);
void breakers_free(struct breakers *breakers);

#endif

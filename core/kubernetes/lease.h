/* The Lease by which only one controller acts. */
#ifndef KUBERNETES_LEASE_H
#define KUBERNETES_LEASE_H

#include "kubernetes/client.h"

/* Set the first two, and zero the rest. Its times are those of the steady clock, so the clocks of
 * different machines need not agree. */
struct lease {
    struct client *client;
    const char *identity;
    bool is_held;
    int64_t tried, renewed;
    uint64_t sighting; /* a digest of the Lease as it was last seen */
    int64_t sighted;   /* when that last changed */
};

/* Takes or renews it when it is time, and says whether this controller may act. Call it often. */
bool lease_hold(struct lease *lease);
/* Lets another take it at once. */
void lease_release(struct lease *lease);

#endif

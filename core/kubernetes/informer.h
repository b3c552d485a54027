/* A copy of the watched objects, kept current by listing and watching them. */
#ifndef KUBERNETES_INFORMER_H
#define KUBERNETES_INFORMER_H

#include "kubernetes/client.h"

struct informer;

/* Of one namespace, or of all if `space` is not there. */
struct informer *informer_new(struct client *client, weir_value space);
void informer_free(struct informer *informer);

/* Takes in what comes within so many milliseconds, and says whether anything has changed. */
bool informer_wait(struct informer *informer, int wait);
/* False while some resource is not being watched. The world lasts until the next wait. */
bool informer_world(const struct informer *informer, struct world *world);

#endif

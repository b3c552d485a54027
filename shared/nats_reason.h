/* The failures of nats.c in words, for the connector and the cluster. */
#ifndef SHARED_NATS_REASON_H
#define SHARED_NATS_REASON_H

#include <nats/nats.h>
#include <string.h>

/* Why this thread's last call gave `status`, less the place in the library's source. It is never
 * empty, and lasts until the thread's next call. */
static inline const char *reason_of_nats(natsStatus status) {
    natsStatus last;
    const char *text = nats_GetLastError(&last);
    const char *after_place = text ? strstr(text, "): ") : NULL;
    if (after_place)
        text = after_place + strlen("): ");
    return text && *text && last == status ? text : natsStatus_GetText(status);
}

#endif

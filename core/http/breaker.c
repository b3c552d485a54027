#include "http/breaker.h"

#include <string.h>

enum {
    FIRST_REST = 1000,
    LONGEST_REST = 16000,
    MOST_SERVERS = 256 /* beyond that, the one unused for longest is forgotten */
};

struct breaker {
    char *server;
    double used;
    int64_t failures;
    double changed; /* when the server last answered, or was last rested or probed */
    double rest;    /* 0 unless it is being rested */
    double next_probe;
};

static struct breaker *breaker_of(struct breakers *breakers, const char *server, double now) {
    struct breaker *place = breakers->servers.items;
    for (size_t i = 0; i < breakers->servers.count; i++) {
        struct breaker *breaker = &breakers->servers.items[i];
        if (strcmp(breaker->server, server) == 0) {
            breaker->used = now;
            return breaker;
        }
        if (breaker->used < place->used)
            place = breaker;
    }
    if (breakers->servers.count < MOST_SERVERS)
        place = &VECTOR_PUSH(breakers->servers);
    else
        free(place->server);
    *place = (struct breaker){allocated(strdup(server)), now};
    return place;
}

bool breaker_admits(struct breakers *breakers, const char *server, double now, double deadline) {
    struct breaker *breaker = breaker_of(breakers, server, now);
    if (breaker->rest == 0)
        return true;
    if (now < breaker->next_probe)
        return false;
    breaker->changed = now;
    breaker->next_probe = LESSER(deadline + breaker->rest, now + 2 * LONGEST_REST);
    return true;
}

void breaker_report(struct breakers *breakers, const char *server, double began, double now,
                    bool alive) {
    struct breaker *breaker = breaker_of(breakers, server, now);
    if (alive) {
        *breaker = (struct breaker){breaker->server, now, .changed = now};
        return;
    }
    /* Requests that hang time out together, long after their neighbours were answered. That is no
     * run of failures, so only those count that began since the last news. */
    if (began < breaker->changed || !breakers->limit || ++breaker->failures < breakers->limit)
        return;
    breaker->rest = breaker->rest == 0 ? FIRST_REST : LESSER(2 * breaker->rest, LONGEST_REST);
    breaker->changed = now;
    breaker->next_probe = now + breaker->rest;
}

void breakers_free(struct breakers *breakers) {
    for (size_t i = 0; i < breakers->servers.count; i++)
        free(breakers->servers.items[i].server);
    free(breakers->servers.items);
}

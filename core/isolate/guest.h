/* The process in which an isolated plugin runs; wire.h has the protocol. */
#ifndef ISOLATE_GUEST_H
#define ISOLATE_GUEST_H

#include "isolate/wire.h"
#include "plugin/instance.h"

/* The state of one key, during one call. */
struct visit {
    weir_value key; /* text, or null */
    void *state;
    bool live, changed;
};

struct guest {
    weir_api api; /* first */
    int input, output;
    struct arena arena; /* for the setup */
    struct scope scope;
    struct ports ports;
    struct context *context;
    struct instance *instance;
    void *first_state; /* one address for each call's own key, which open() may have kept */
    void *shared;

    /* Of the present call. */
    weir_value call;
    const weir_row *rows;
    size_t row_count;
    VECTOR(struct visit) visits; /* the call's own key, and those from weir_select() */
    size_t current;              /* among them */
    struct packer effects;
};

/* Serves calls on the standard streams until they end. `api` is the host's own. */
int guest_main(const weir_api *api);

/* Replaces the functions that need the engine. */
void guest_offer(weir_api *api);
/* Sends a question, and gives its answer in scratch memory. */
weir_value guest_ask(struct guest *guest, weir_value question);
/* Makes a key current that the call has not had before, with its state as it was saved. */
void guest_visit(struct guest *guest, weir_value key, weir_value saved);
void guest_drop_state(struct guest *guest, struct visit *visit);

#endif

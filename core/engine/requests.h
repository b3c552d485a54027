/* The functions of weir/http.h: they carry requests to the loop's thread, and replies back. */
#ifndef ENGINE_REQUESTS_H
#define ENGINE_REQUESTS_H

#include "engine/engine.h"

void requests_offer(weir_api *api);
/* Whether the stage has yet to take a reply. */
bool requests_are_out(struct account *account);

/* Ends a stage's requests. No call is completed and no source woken after this. */
void requests_cancel(struct account *account);
void requests_free(struct account *account);

#endif

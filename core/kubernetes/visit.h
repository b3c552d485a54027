/* The controller's business with JetStream. It sets the process's environment. */
#ifndef KUBERNETES_VISIT_H
#define KUBERNETES_VISIT_H

#include "kubernetes/tree.h"

/* The request is {name, pauses, destroys, discards}; with no name, it only tries the login. That is
 * login_of()'s, with {base64} for each Secret. Unless it discards, it destroys only what is
 * drained. Gives {census, destroyed} or {error}. */
weir_value visit(struct arena *arena, weir_value request, weir_value login);

/* Whether nothing waits in a pipeline's buffers, and nothing will. */
static inline bool is_drained(weir_value census) {
    return !is_there(census) || is_true(AT(census, "drained")) || is_true(AT(census, "over"));
}

#endif

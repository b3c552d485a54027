/* The socket in a state folder, through which `weir top` and `weir tap` ask what the page does.
 *
 * A client sends one line: a JSON object with `path` and the parameters. It gets the answer's body,
 * and the connection closes. Only the socket's owner may connect.
 */
#ifndef ADMIN_CONTROL_H
#define ADMIN_CONTROL_H

#include "admin/tenant.h"

#define CONTROL_FILE "control"

struct control;

/* The folder must be locked. NULL, after a warning, if it can have no socket. */
struct control *control_start(struct tenant *tenant, const char *folder);
void control_stop(struct control *control);

/* The answer of the pipeline that runs in a state folder; WEIR_ABSENT if none does. */
weir_value control_ask(struct arena *arena, const char *folder, weir_value question);

#endif

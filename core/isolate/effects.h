/* In weir: doing what a guest has asked for, through the stand-in's own host. */
#ifndef ISOLATE_EFFECTS_H
#define ISOLATE_EFFECTS_H

#include <weir.h>

#include "isolate/wire.h"

/* The current key's, as the plugin saved it; WEIR_ABSENT if there is none. */
weir_value effects_state(weir_host *host);

/* `rows` are those of the call. */
void effects_apply(weir_host *host, const weir_value *effects, size_t count, const weir_row *rows,
                   size_t row_count);
void effects_answer(weir_host *host, weir_value question, struct packer *packer);

#endif

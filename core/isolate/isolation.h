/* `isolate = true`: a descriptor that stands in for a native transform, which runs elsewhere. */
#ifndef ISOLATE_ISOLATION_H
#define ISOLATE_ISOLATION_H

#include <weir.h>

#include "isolate/wire.h"

#define NEEDS_ALL_KEYS "it needs the state of all keys at once, with WEIR_SINGLE"

struct context;
struct setting;

/* Why a native plugin cannot be isolated; NULL if it can. */
const char *isolation_obstacle(const weir_plugin *plugin);

/* `plugin`, or its stand-in if the settings ask for that. NULL, with the context failed, if it
 * cannot be isolated. */
const weir_plugin *isolation_apply(struct context *context, const weir_plugin *plugin,
                                   const struct setting *settings);

/* The rest is for an instance of a stand-in. Its `self` begins with the real plugin's. */

const weir_plugin *isolation_real(weir_host *host);
/* What follows that. */
void *isolation_own(weir_host *host);
struct arena *isolation_scratch(weir_host *host);
void isolation_pack_setup(weir_host *host, struct packer *packer);
/* Takes note of an EFFECT_FIELD. */
void isolation_note_field(weir_host *host, weir_value effect);

#endif

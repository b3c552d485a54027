/* The functions of weir/state.h. */
#ifndef ENGINE_KEYED_H
#define ENGINE_KEYED_H

#include <weir/api.h>

void keyed_offer(weir_api *api);

#endif

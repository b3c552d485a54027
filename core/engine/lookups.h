/* The functions of weir/table.h that read rows. */
#ifndef ENGINE_LOOKUPS_H
#define ENGINE_LOOKUPS_H

#include <weir/api.h>

void lookups_offer(weir_api *api);

#endif

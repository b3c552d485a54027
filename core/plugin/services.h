/* The part of the host's table that needs no running pipeline: facts, failures, records, memory. */
#ifndef PLUGIN_SERVICES_H
#define PLUGIN_SERVICES_H

#include <weir/api.h>

void services_offer(weir_api *api);

#endif

/* Functions written with Numaflow's SDKs, as four kinds of plugin. */
#ifndef NUMAFLOW_NUMAFLOW_H
#define NUMAFLOW_NUMAFLOW_H

#include <weir.h>

extern const weir_plugin numaflow_source, numaflow_map, numaflow_reduce, numaflow_sink;

#endif

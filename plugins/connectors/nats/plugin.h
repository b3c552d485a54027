#ifndef NATS_PLUGIN_H
#define NATS_PLUGIN_H

#include <weir.h>

extern const weir_plugin nats_source, nats_sink;

#endif

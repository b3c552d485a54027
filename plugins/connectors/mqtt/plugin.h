#ifndef MQTT_PLUGIN_H
#define MQTT_PLUGIN_H

#include <weir.h>

extern const weir_plugin mqtt_source, mqtt_sink;

#endif

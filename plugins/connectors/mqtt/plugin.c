#include "plugin.h"

WEIR_EXPORT(&mqtt_source, &mqtt_sink)

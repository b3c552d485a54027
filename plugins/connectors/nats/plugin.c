#include "plugin.h"

WEIR_EXPORT(&nats_source, &nats_sink)

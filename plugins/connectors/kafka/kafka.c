#include "kafka.h"

WEIR_EXPORT(&kafka_source, &kafka_sink)

/* The two ends of the `kafka` connector. */
#ifndef KAFKA_KAFKA_H
#define KAFKA_KAFKA_H

#include <weir.h>

extern const weir_plugin kafka_source, kafka_sink;

#endif

/* The callbacks and options of a stand-in, which passes each call to a guest in a pool. */
#ifndef ISOLATE_STAND_IN_H
#define ISOLATE_STAND_IN_H

#include <weir.h>

extern const weir_plugin stand_in;

#endif

/* The weir plugin SDK. It is headers only: a plugin links nothing of weir's.
 *
 *     cc -shared -fPIC $(pkg-config --cflags weir) -o NAME.so NAME.c
 */
#ifndef WEIR_H
#define WEIR_H

#include "weir/value.h" /* values, records and rows */

#include "weir/option.h" /* declaring options */

#include "weir/plugin.h" /* what a plugin gives the host */

#include "weir/stage.h" /* emitting, failing, ports, the log */

#include "weir/record.h" /* reading and building records */

#include "weir/state.h" /* keyed state and timers */

#include "weir/stream.h" /* for sources and sinks */

#include "weir/call.h" /* waiting without blocking */

#include "weir/http.h" /* requests */

#include "weir/table.h" /* side inputs */

#endif

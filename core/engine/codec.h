/* The format of a transform, which writes rows and reads them back. Its context is the transform's
 * partner. What it emits or rejects is handed to the transform, and goes nowhere by itself. */
#ifndef ENGINE_CODEC_H
#define ENGINE_CODEC_H

#include <weir.h>

void codec_offer(weir_api *api);

#endif
